# Each file is one Check program.
suites = [
  'arithmetic',
  'batches',
  'data',
  'memory',
  'model_file',
  'options',
  'output',
  'read',
  'read_arrays',
  'read_text',
  'read_values',
]

check = dependency('check', required: get_option('tests'), disabler: true)
support = static_library('support', 'main.c', dependencies: [harmonium_internal, check])

foreach name : suites
  program = executable('test_' + name, 'test_' + name + '.c',
    link_with: support,
    dependencies: [harmonium_internal, check],
  )
  test(name, program, suite: 'unit', protocol: 'tap', timeout: 600)
endforeach
