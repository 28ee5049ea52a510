test('preprocess-twins', executable('preprocess-twins', 'preprocess-twins.c',
  dependencies: kernels_dep), suite: 'kernels', timeout: 120)

test('convert-twins', executable('convert-twins', 'convert-twins.c', dependencies: kernels_dep),
  suite: 'kernels', timeout: 120)
test('scan-twins', executable('scan-twins', 'scan-twins.c', dependencies: kernels_dep),
  suite: 'kernels')

# `ninja count-instructions`, in a cross build for aarch64.
counters = []
foreach name : [
  'convert',
  'preprocess',
  'scan',
]
  counters += executable('count-' + name, 'count-' + name + '.c', 'count.c',
    dependencies: kernels_dep, build_by_default: false)
endforeach
if meson.is_cross_build() and host_machine.cpu_family() == 'aarch64'
  run_target('count-instructions',
    command: [files('../../scripts/count-instructions.sh'), counters])
endif
