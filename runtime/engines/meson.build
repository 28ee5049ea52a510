engines = {}
if get_option('onnxruntime').allowed()
  engines += {'onnxruntime': files(
    'onnxruntime.c', 'ort-cache.c', 'ort-devices.c', 'ort-library.c', 'ort-providers.c', 'makers.c')}
endif
if get_option('openvino').allowed()
  engines += {'openvino': files(
    'openvino.c', 'openvino-library.c', 'openvino-model.c', 'makers.c', 'tflite.c')}
endif
if get_option('litert').allowed()
  engines += {'litert': files(
    'litert.c', 'litert-lane.c', 'litert-library.c', 'makers.c', 'tflite.c')}
endif
if get_option('emulator').allowed()
  engines += {'emulator': files('emulator.c', 'emulator-device.c')}
endif
remote_curl_dep = dependency('libcurl', version: '>= 7.68', required: get_option('remote'))
if remote_curl_dep.found()
  engines += {'remote': files(
    'remote/remote.c', 'remote/http.c', 'remote/json.c', 'remote/pool.c', 'remote/protocol.c',
    'remote/settings.c', 'remote/values.c', 'makers.c')}
endif

foreach name, sources : engines
  loadables += shared_module('npu-engine-' + name, sources,
    dependencies: [npu_dep, name == 'remote' ? [remote_curl_dep, json_dep] : []],
    install: true,
    install_dir: get_option('libdir') / 'gst-npu' / 'engines',
    install_rpath: '$ORIGIN/../..',
  )
endforeach
