spy_engine = shared_module('npu-engine-spy', 'spy-engine.c', dependencies: npu_dep)
old_engine = shared_module('npu-engine-old', 'spy-engine.c', dependencies: npu_dep,
  c_args: '-DSPY_ABI_VERSION=0')
model_helpers = static_library('model-test-helpers', 'helpers.c', dependencies: test_support_dep,
  c_args: '-DSPY_FOLDER="@0@"'.format(meson.current_build_dir()))

model_tests = ['batch', 'buffer', 'jobs', 'process']
if 'onnxruntime' in engines
  model_tests += ['infer', 'model', 'onnx']
endif
if 'emulator' in engines
  model_tests += ['emulator']
endif
foreach name : model_tests
  test(name, executable('test-' + name, 'test-@0@.c'.format(name), link_with: model_helpers,
      dependencies: test_support_dep),
    env: dev_env, depends: [loadables, spy_engine, old_engine], suite: 'model', timeout: 240)
endforeach

foreach name : ['emulator', 'onnxruntime']
  if name in engines
    test('conformance-' + name, conformance,
      args: [name, '--models', meson.current_build_dir() / '..' / 'fixtures'],
      env: dev_env, depends: loadables, suite: 'model')
  endif
endforeach

if get_option('onnxruntime-headers') != ''
  test('ort-header', executable('ort-header', 'ort-header.c', dependencies: test_support_dep,
    c_args: ['-isystem', get_option('onnxruntime-headers')]), suite: ['model', 'slow'])
endif
