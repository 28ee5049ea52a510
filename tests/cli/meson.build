# Every test_*.py in this folder is run, on all cores. Those marked slow are for ./dev check.
install_tests = meson.current_source_dir() / 'test_install.py'
others = [meson.current_source_dir(), '--ignore=' + install_tests, '-n', 'auto', '--dist=loadfile']
foreach name, arguments : {
  'cli': others + ['-m', 'not slow'],
  'cli-slow': others + ['-m', 'slow'],
  'install': [install_tests],
}
  test(name, find_program('run-pytest.sh'),
    args: arguments + ['--build-dir=' + meson.project_build_root()],
    depends: [gst_npu, conformance, kernel_checks, loadables],
    env: dev_env,
    priority: 1,
    suite: name == 'cli' ? 'cli' : ['cli', 'slow'],
    timeout: 1500,
  )
endforeach
