library_sources += files('examples.c', 'measure.c', 'start.c', 'trainer.c', 'tuner.c')
