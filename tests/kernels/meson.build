# "gst-npu selftest" runs the twins and the timings too, so they are installed.
kernel_checks = []
foreach name : ['convert', 'maps', 'preprocess', 'scan']
  how = {
    'dependencies': kernels_dep,
    'install': not get_option('kernels-only'),
    'install_dir': get_option('libdir') / 'gst-npu' / 'kernels',
  }
  twins = executable(name + '-twins', name + '-twins.c', kwargs: how)
  test(name + '-twins', twins, suite: 'kernels', timeout: 120)
  kernel_checks += [twins, executable(name + '-times', name + '-times.c', 'timing.c', kwargs: how)]
endforeach
paint_twins = executable('paint-twins', 'paint-twins.c', dependencies: kernels_dep)
test('paint-twins', paint_twins, suite: 'kernels', timeout: 120)
