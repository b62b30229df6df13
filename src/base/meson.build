library_sources += files('error.c', 'options.c', 'output.c')
