library_sources += files('model.c')
