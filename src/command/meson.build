command_sources = files(
  'arguments.c', 'console.c', 'files.c', 'help.c', 'main.c', 'matrix.c',
  'bench.c', 'info.c', 'train.c', 'transform.c',
)
