library_sources += files('data.c', 'memory.c')
