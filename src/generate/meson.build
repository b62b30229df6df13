library_sources += files('descend.c', 'fill.c', 'sample.c')
