# Each folder adds its engine's name, with its sources and libraries.
engines = {}
subdir('emulator')
subdir('litert')
subdir('onnxruntime')
subdir('openvino')
subdir('remote')

foreach name, parts : engines
  loadables += shared_module('npu-engine-' + name,
    dependencies: [npu_dep, parts],
    install: true,
    install_dir: get_option('libdir') / 'gst-npu' / 'engines',
    install_rpath: '$ORIGIN/../..',
  )
endforeach
