test('converter-random', executable('converter-random', 'converter-random.c', 'oracle.c',
  dependencies: test_support_dep), timeout: 240)
