library_sources += files(
  'array.c',
  'builder.c',
  'bulk.c',
  'data.c',
  'idx.c',
  'lines.c',
  'memory.c',
  'npy.c',
  'read.c',
  'store.c',
  'stream.c',
  'text.c',
)
