library_sources += files('advance.c', 'checkpoint.c', 'defaults.c', 'diagnosis.c', 'divergence.c',
  'learner.c', 'measure.c', 'replicas.c', 'resume.c', 'schedule.c', 'shared.c', 'stack.c', 'start.c',
  'state.c', 'trainer.c')
