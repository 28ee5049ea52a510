# Every test_*.py in this folder is run.
test('cli', find_program('run-pytest.sh'),
  args: [meson.current_source_dir(), '--build-dir=' + meson.project_build_root()],
  depends: [gst_npu, conformance, loadables],
  env: dev_env,
  priority: 1,
  suite: 'cli',
  timeout: 900,
)
