library_sources += files('data.c')
