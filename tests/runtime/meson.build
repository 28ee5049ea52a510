test('converter-random', executable('converter-random', 'converter-random.c', 'oracle.c',
  dependencies: test_support_dep), timeout: 240)
foreach name : ['cuts', 'preprocess', 'preprocess-output']
  test(name, executable('test-' + name, 'test-@0@.c'.format(name), '../support/picture.c',
    dependencies: test_support_dep), timeout: 240)
endforeach
test('converter', executable('converter', 'converter.c', dependencies: test_support_dep))
test('tensor', executable('tensor', 'tensor.c', 'oracle.c',
  dependencies: [test_support_dep, kernels_dep]))
test('secrets', executable('secrets', 'secrets.c', dependencies: test_support_dep))
test('result-edit', executable('test-result-edit', 'test-result-edit.c',
  dependencies: test_support_dep))
