command_sources = files(
  'arguments.c', 'checkpoints.c', 'console.c', 'curves.c', 'files.c', 'help.c', 'main.c', 'matrix.c', 'picture.c',
  'decode.c', 'export.c', 'import.c', 'layers.c', 'plot.c',
  'classes.c', 'figures.c', 'finetune.c', 'labels.c', 'predict.c', 'training.c',
  'rows.c', 'visible.c',
  'eval.c', 'fill.c', 'sample.c', 'score.c',
  'bench.c', 'devices.c', 'info.c', 'train.c', 'transform.c', 'verify.c',
)
