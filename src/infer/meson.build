library_sources += files('engine.c', 'rows.c')
