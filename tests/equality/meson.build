test('equality', executable('equality', 'equality.c', dependencies: harmonium_internal),
  suite: 'unit',
  protocol: 'tap',
  timeout: 900,
)
