fixtures_dir = meson.project_build_root() / 'tests' / 'fixtures'
foreach suffix, arguments : {
  'openvino-onnx': ['openvino'],
  'openvino-tflite': ['openvino', '--extension', 'tflite'],
  'openvino-ir': ['openvino', '--extension', 'xml'],
  'litert': ['litert', '--extension', 'tflite'],
  # The simulator takes only fixed shapes, and is too slow for the tests of hundreds of requests.
  'qnn': ['onnxruntime', '--device', 'qnn', '--option', 'cache=false',
    '-p', '/description', '-p', '/free-output', '-p', '/quantised', '-p', '/errors'],
}
  if arguments[0] in engines and (suffix != 'qnn' or host_machine.cpu_family() == 'x86_64')
    test('conformance-' + suffix, conformance, args: arguments + ['--models', fixtures_dir],
      env: dev_env, depends: loadables, suite: suffix == 'qnn' ? ['engines', 'slow'] : 'engines',
      timeout: 240)
  endif
endforeach

test_delegate = shared_module('test-delegate', 'delegate.c')
loadables += test_delegate
if 'litert' in engines
  test('conformance-delegate', conformance,
    args: ['litert', '--extension', 'tflite', '--models', fixtures_dir,
      '--option', 'delegate=' + test_delegate.full_path()],
    env: dev_env, depends: loadables, suite: 'engines', timeout: 240)
endif

if 'openvino' in engines and 'litert' in engines
  test('makers', executable('test-makers', 'test-makers.c', dependencies: test_support_dep),
    env: dev_env, depends: loadables, suite: 'engines', timeout: 240)
endif

if get_option('openvino-headers') != ''
  test('openvino-header', executable('openvino-header', 'openvino-header.c',
    dependencies: test_support_dep, c_args: ['-isystem', get_option('openvino-headers')]),
    suite: ['engines', 'slow'])
endif

# Built here only for the compiler's warnings and the linter: its test builds it on its own.
shared_module('npu-engine-toy', '../../examples/engine/toy.c', dependencies: npu_dep)
