library_sources += files('engine.c', 'gaussian.c', 'rows.c')
