library_sources += files('chains.c', 'stack.c', 'stages.c', 'transcript.c', 'verify.c')
