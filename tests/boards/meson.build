# Stand-ins for the makers' libraries, under their real names. They are never installed, and only
# tests/cli/test_boards.py puts this folder on the library path.
standin_deps = [glib_deps, m_dep, threads_dep]
standin_lib = static_library('standin', 'standin.c', include_directories: npu_inc,
  dependencies: standin_deps, pic: true)
foreach library, source : {'rknnrt': 'rknn-standin.c', 'hailort': 'hailo-standin.c'}
  loadables += shared_module(library, source, include_directories: npu_inc, link_with: standin_lib,
    dependencies: standin_deps)
endforeach
loadables += shared_module('heap-standin', 'heap-standin.c', include_directories: npu_inc,
  dependencies: glib_deps)

test('board-diagnosis', executable('test-diagnosis', 'test-diagnosis.c',
    '../../runtime/engines/hailo/board.c', '../../runtime/engines/rknn/board.c',
    include_directories: engine_inc, dependencies: test_support_dep),
  suite: 'engines')
