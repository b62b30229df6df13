kernel_table = custom_target('kernels',
  input: [
    'arithmetic.h', 'update.h', 'tempering.h', 'launch.h', 'cell.cl',
    'gather.cl', 'pairs.cl', 'portable.cl', 'reduce.cl', 'tiled.cl', 'tiled_small.cl', 'tree.cl', 'units.cl',
    'chains.cl',
    'dense.h', 'dense.cl', 'finish.cl', 'tensor_dense.cl',
    'visible.h', 'gaussian.h', 'visible.cl',
    'ptx.cl', 'tensor.cl', 'tensor_pairs.cl', 'tensor_product.cl',
    'hopper.cl', 'hopper_product.cl', 'hopper_sweeps.cl', 'sides.cl',
    'resident.cl', 'resident_learn.cl', 'resident_owner.cl', 'resident_sample.cl',
  ],
  output: 'kernels.c',
  command: [find_program('../tools/embed.py'), '@OUTPUT@', '@INPUT@'],
)
