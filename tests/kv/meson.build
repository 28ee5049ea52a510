if 'onnxruntime' not in engines
  subdir_done()
endif

kv_reference = static_library('kv-test-reference', 'reference.c', dependencies: test_support_dep)
foreach name : ['dump', 'steps', 'stories']
  test('kv-' + name, executable('test-' + name, 'test-@0@.c'.format(name),
      link_with: [kv_reference, model_helpers], dependencies: [test_support_dep, json_dep]),
    env: dev_env, depends: loadables, suite: 'kv', timeout: 240)
endforeach
