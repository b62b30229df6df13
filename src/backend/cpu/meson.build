library_sources += files('cpu.c', 'machine.c', 'neon.c', 'pool.c', 'portable.c')

# Only these files may use instructions that some x86-64 CPUs lack.
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mbmi', '-mbmi2', '-mprfchw']
  avx512 = avx2 + ['-mavx512bw', '-mavx512dq', '-mavx512vnni']
  foreach name, flags : {'avx2': avx2, 'avx512': avx512}
    library_parts += static_library(name, name + '.c',
      c_args: flags + arithmetic_flags,
      include_directories: private_headers,
      gnu_symbol_visibility: 'hidden',
    )
  endforeach
endif
