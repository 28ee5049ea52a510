# Installed for "gst-npu selftest" and for those who write engines, so built even where the other
# tests are not.
subdir('fixtures')
subdir('kernels')
conformance = executable('npu-conformance', 'model/conformance.c', 'model/conformance-any.c',
  dependencies: npu_dep, install: true, install_dir: get_option('libdir') / 'gst-npu', install_rpath: '$ORIGIN/..')

check_dep = dependency('check', required: get_option('tests'))
if not check_dep.found()
  subdir_done()
endif

test_support_dep = declare_dependency(
  link_with: static_library('npu-test-support', 'support/support.c',
    dependencies: [npu_dep, check_dep],
    c_args: [
      '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
      '-DFIXTURES="@0@"'.format(meson.current_build_dir() / 'fixtures'),
    ],
  ),
  dependencies: [npu_dep, engine_dep, check_dep],
)

subdir('runtime')
subdir('decode')
subdir('track')
subdir('model')
subdir('engines')
subdir('boards')
subdir('kv')
subdir('manifest')
subdir('fuzz')
if have_gst
  subdir('elements')
endif
if have_tools
  subdir('cli')
  subdir('arm')
endif
