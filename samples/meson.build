# Samples see only the public header.
executable('features', 'features.c', dependencies: harmonium_dep)
bars_and_stripes = executable('bars_and_stripes', 'bars_and_stripes.c',
  include_directories: public_headers,
  link_with: libharmonium,
)
