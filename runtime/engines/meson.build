engines = {}
if get_option('onnxruntime').allowed()
  engines += {'onnxruntime': files('onnxruntime.c', 'ort-library.c')}
endif
if get_option('emulator').allowed()
  engines += {'emulator': files('emulator.c', 'emulator-device.c')}
endif

foreach name, sources : engines
  loadables += shared_module('npu-engine-' + name, sources,
    dependencies: npu_dep,
    install: true,
    install_dir: get_option('libdir') / 'gst-npu' / 'engines',
    install_rpath: '$ORIGIN/../..',
  )
endforeach
