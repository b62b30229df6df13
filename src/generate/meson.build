library_sources += files('fill.c', 'sample.c')
