library_sources += files('backpropagation.c', 'dense.c', 'network.c')
