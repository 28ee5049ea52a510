# Every test_*.py in this folder is run. The one that builds a package runs beside the rest.
install_tests = meson.current_source_dir() / 'test_install.py'
foreach name, files : {
  'cli': [meson.current_source_dir(), '--ignore=' + install_tests],
  'install': [install_tests],
}
  test(name, find_program('run-pytest.sh'),
    args: files + ['--build-dir=' + meson.project_build_root()],
    depends: [gst_npu, conformance, loadables],
    env: dev_env,
    priority: 1,
    suite: 'cli',
    timeout: 1500,
  )
endforeach
