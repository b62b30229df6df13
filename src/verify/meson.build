library_sources += files('stages.c', 'transcript.c', 'verify.c')
