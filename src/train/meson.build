library_sources += files('advance.c', 'checkpoint.c', 'defaults.c', 'diagnosis.c', 'divergence.c',
  'measure.c', 'replicas.c', 'schedule.c', 'start.c', 'trainer.c')
