# Real engines and models, in the cross build that ./dev runs under emulation.
runner = meson.get_external_property('runner', '')
if runner == '' or host_machine.cpu_family() != 'aarch64'
  subdir_done()
endif

test('arm-yolox', find_program('yolox.py'), args: [runner, gst_npu.full_path()],
  depends: [gst_npu, loadables], env: dev_env, suite: 'arm', priority: 1)

needed = [gst_npu, kernel_checks, paint_twins, loadables]
foreach name, program : get_variable('element_tests', {})
  needed += program
endforeach

# Only the root of Debian 13 has Teflon.
if import('fs').exists(meson.get_external_property('sys_root') / 'usr/lib/teflon')
  identity = shared_module('npu-identity', 'npu-identity.c', c_args: '-fvisibility=default')
  test('arm-teflon', find_program('teflon.py'),
    args: [runner, gst_npu.full_path(), identity.full_path()],
    depends: [gst_npu, identity, loadables], env: dev_env, suite: 'arm', priority: 1)
  needed += identity
endif
alias_target('arm-tests', needed)
