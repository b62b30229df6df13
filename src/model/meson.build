library_sources += files('file.c', 'import.c', 'model.c', 'safetensors.c', 'schema.c', 'stack.c')
