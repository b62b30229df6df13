library_sources += files('dense.c')
