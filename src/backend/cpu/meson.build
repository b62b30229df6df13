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

# Sanitized tests spend most of their time in this set. It runs twice as fast when vector.h inlines
# and unrolls it as usual, which repays the longer build. The checks stay.
if get_option('b_sanitize') != 'none' and 'avx2' in instruction_sets
  instruction_sets += {'avx2': avx2 + ['-O2', '-U__SANITIZE_ADDRESS__']}
endif

foreach name, flags : instruction_sets
  library_parts += static_library(name, name + '.c',
    c_args: flags + spared + arithmetic_flags,
    include_directories: private_headers,
    gnu_symbol_visibility: 'hidden',
  )
endforeach
