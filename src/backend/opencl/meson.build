library_sources += kernel_table
library_sources += files(
  'batches.c',
  'blocks.c',
  'cache.c',
  'context.c',
  'devices.c',
  'errors.c',
  'matrices.c',
  'players.c',
  'portable.c',
  'programs.c',
  'resident.c',
  'sweeps.c',
  'tape.c',
  'teams.c',
  'tensor.c',
  'tilings.c',
)
