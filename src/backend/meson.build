library_sources += files('backend.c', 'chains.c', 'host.c', 'matrices.c', 'pooling.c', 'ranks.c', 'rbm.c', 'reference.c', 'sampling.c', 'select.c', 'selftest.c')
subdir('cpu')
subdir('opencl')
