library_sources += files('arrays.c', 'export.c', 'file.c', 'import.c', 'model.c', 'network.c', 'safetensors.c', 'schema.c', 'stack.c')
