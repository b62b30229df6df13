library_sources += files('advance.c', 'divergence.c', 'schedule.c', 'start.c', 'trainer.c')
