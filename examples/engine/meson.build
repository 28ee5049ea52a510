# An engine that is built on its own, against an installed gst-npu.
project('npu-engine-toy', 'c', default_options: ['c_std=gnu11'])

npu_dep = dependency('npu')

shared_module('npu-engine-toy', 'toy.c',
  dependencies: npu_dep,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: npu_dep.get_variable('enginedir'),
)

conformance_env = environment()
conformance_env.prepend('NPU_MODULE_PATH', meson.current_build_dir())
test('conformance', find_program(npu_dep.get_variable('conformance')),
  args: ['toy', '--models', meson.current_source_dir(), '--extension', 'toy'],
  env: conformance_env,
)
