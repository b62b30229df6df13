library_sources += files('file.c', 'model.c', 'safetensors.c')
