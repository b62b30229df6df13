library_sources += files('chains.c', 'stages.c', 'transcript.c', 'verify.c')
