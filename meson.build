project('harmonium', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'buildtype=release', 'warning_level=2'],
)

cc = meson.get_compiler('c')

add_project_arguments(
  '-ffp-contract=off', # a contracted multiply-add would change the model's bytes
  '-fno-trapping-math', # changes no value, and lets loops that compare floats be vectorised
  '-D_GNU_SOURCE',
  '-DHM_VERSION="@0@"'.format(meson.project_version()),
  '-DCL_TARGET_OPENCL_VERSION=120',
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla', '-Wformat=2',
  language: 'c',
)

public_headers = include_directories('include')
private_headers = include_directories('include', 'src', 'cl')

csv = cc.find_library('csv', has_headers: 'csv.h')
jansson = dependency('jansson')
library_dependencies = [
  csv,
  cc.find_library('m'),
  dependency('minizip', include_type: 'system'),
  dependency('OpenCL'),
  dependency('threads'),
  dependency('zlib'),
  jansson,
]

subdir('cl')
subdir('src')
subdir('src/command')

# Declared here so that it lands at the top of the build folder.
harmonium = executable('harmonium', command_sources,
  include_directories: public_headers,
  link_with: libharmonium,
  dependencies: [jansson, dependency('libpng', include_type: 'system')],
  install: true,
)

subdir('samples')
subdir('tests')
