heads_lib = static_library('npu-test-heads', 'heads.c', dependencies: test_support_dep)
foreach name : ['decoder', 'kinds', 'recorded', 'result', 'stored']
  test('decode-' + name, executable('test-' + name, 'test-@0@.c'.format(name),
    link_with: heads_lib, dependencies: [test_support_dep, json_dep]), timeout: 240)
endforeach
