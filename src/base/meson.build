library_sources += files('elementary.c', 'error.c', 'options.c', 'output.c')
