# "gst-npu selftest" runs the twins and the timings too, so they are installed.
kernel_checks = []
counters = []
foreach name : ['convert', 'maps', 'preprocess', 'scan']
  how = {
    'dependencies': kernels_dep,
    'install': not get_option('kernels-only'),
    'install_dir': get_option('libdir') / 'gst-npu' / 'kernels',
  }
  twins = executable(name + '-twins', name + '-twins.c', kwargs: how)
  test(name + '-twins', twins, suite: 'kernels', timeout: 120)
  kernel_checks += [twins, executable(name + '-times', 'count-' + name + '.c', 'time.c', kwargs: how)]
  counters += executable('count-' + name, 'count-' + name + '.c', 'count.c',
    dependencies: kernels_dep, build_by_default: false)
endforeach
test('paint-twins', executable('paint-twins', 'paint-twins.c', dependencies: kernels_dep),
  suite: 'kernels', timeout: 120)

# `ninja count-instructions`, in a cross build for aarch64.
if meson.is_cross_build() and host_machine.cpu_family() == 'aarch64'
  run_target('count-instructions',
    command: [files('../../scripts/count-instructions.sh'), counters])
endif
