library_sources += files('cpu.c', 'machine.c')

# Only these files may use instructions that some CPUs lack.
instruction_sets = {'portable': [], 'neon': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mbmi', '-mbmi2', '-mprfchw']
  instruction_sets += {'avx2': avx2, 'avx512': avx2 + ['-mavx512bw', '-mavx512dq', '-mavx512vnni']}
endif

# These checks double the sanitized kernels' time, and AddressSanitizer sees a bad access anyway.
spared = get_option('b_sanitize') == 'none' ? [] : [
  '-fno-sanitize=alignment,null,object-size,pointer-overflow',
  '-fno-sanitize-address-use-after-scope',
]

# Sanitized tests spend most of their time in this set: see vector.h.
if get_option('b_sanitize') != 'none' and 'avx2' in instruction_sets
  instruction_sets += {'avx2': avx2 + ['-O2']}
endif

foreach name, flags : instruction_sets
  library_parts += static_library(name, name + '.c',
    c_args: flags + spared + arithmetic_flags,
    include_directories: private_headers,
    gnu_symbol_visibility: 'hidden',
  )
endforeach
