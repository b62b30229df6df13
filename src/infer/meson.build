library_sources += files('codes.c', 'engine.c', 'gaussian.c', 'pass.c', 'rows.c')
