# Real engines and models, in the cross build that ./dev runs under emulation.
runner = meson.get_external_property('runner', '')
if runner == '' or host_machine.cpu_family() != 'aarch64'
  subdir_done()
endif

test('arm-yolox', find_program('yolox.py'), args: [runner, gst_npu.full_path()],
  depends: [gst_npu, loadables], env: dev_env, suite: 'arm', priority: 1)
