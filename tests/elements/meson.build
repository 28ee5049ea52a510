harness_dep = dependency('gstreamer-check-1.0', required: get_option('tests'),
  include_type: 'system')
if not harness_dep.found() or not pango_dep.found()
  subdir_done()
endif

rig_deps = [test_support_dep, npu_gst_dep, harness_dep, json_dep, analytics_dep]
rig_lib = static_library('npu-test-rig', 'rig.c', dependencies: rig_deps)

foreach name : [
  'batches',
  'chain',
  'memory',
  'neighbours',
  'nnstreamer',
  'outputs',
  'regions',
  'requests',
  'tensors',
  'track',
] + (analytics_dep.found() ? ['analytics'] : [])
  test('elements-' + name,
    executable('test-' + name, 'test-@0@.c'.format(name), link_with: rig_lib,
      dependencies: rig_deps),
    env: dev_env,
    depends: loadables,
    timeout: 300,
  )
endforeach
