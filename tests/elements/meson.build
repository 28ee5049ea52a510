harness_dep = dependency('gstreamer-check-1.0', required: get_option('tests'),
  include_type: 'system')
if not harness_dep.found() or not pango_dep.found()
  subdir_done()
endif

rig_deps = [test_support_dep, npu_gst_dep, harness_dep, json_dep, analytics_dep]
rig_lib = static_library('npu-test-rig', 'rig.c', 'stream.c', 'subjects.c', 'tsan-bridge.c',
  '../../gst/plugin/timing.c', '../../gst/video/turn.c',
  dependencies: rig_deps)

stream_tests = ['answers', 'dumps', 'failures', 'live', 'state', 'streams']
element_tests = {}
foreach name : [
  'answers',
  'batches',
  'chain',
  'dumps',
  'failures',
  'live',
  'memory',
  'neighbours',
  'nnstreamer',
  'orientation',
  'outputs',
  'overlay',
  'pictures',
  'regions',
  'requests',
  'state',
  'streams',
  'tensors',
  'track',
  'zones',
] + (analytics_dep.found() ? ['analytics'] : [])
  element_tests += {name: executable('test-' + name, 'test-@0@.c'.format(name),
    link_with: rig_lib, dependencies: rig_deps)}
  test('elements-' + name, element_tests[name], env: dev_env, depends: loadables,
    suite: name in stream_tests ? ['elements', 'streams'] : 'elements', timeout: 600)
endforeach

# Every chain again under each policy that leaves frames out.
foreach policy : ['drop-oldest', 'pass']
  foreach name : ['failures', 'streams']
    test('elements-@0@-@1@'.format(name, policy), find_program('env'),
      args: ['NPU_TEST_PERCENT=3', 'NPU_TEST_POLICY=' + policy, element_tests[name]],
      env: dev_env, depends: loadables, suite: ['policies', 'slow'], timeout: 600)
  endforeach
endforeach

# What the sanitizers' quick runs need, and a share of the same on one core.
stream_programs = []
foreach name : stream_tests
  stream_programs += element_tests[name]
  test('one-core-' + name, find_program('one-core.sh'), args: element_tests[name], env: dev_env,
    depends: loadables, suite: ['one-core', 'slow'], timeout: 600)
endforeach
alias_target('soak', executable('npu-soak', 'soak.c', link_with: rig_lib, dependencies: rig_deps),
  loadables)
alias_target('stream-tests', stream_programs, loadables)
