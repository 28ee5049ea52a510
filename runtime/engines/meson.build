# Our engines are built as an outsider's are. They see the public headers and this folder, and link
# no part of the runtime but libnpu itself.
public_dep = declare_dependency(link_with: npu_lib, include_directories: public_inc,
  dependencies: [glib_deps, m_dep, threads_dep])

# What they share. The command's authoring code reads model files with it too.
engine_inc = include_directories('.')
engine_lib = static_library('npu-engine-common',
  'common/makers.c',
  'common/onnx/cut.c',
  'common/onnx/describe.c',
  'common/onnx/external.c',
  'common/onnx/onnx.c',
  'common/onnx/protobuf.c',
  'common/onnx/shapes.c',
  'common/options.c',
  'common/tflite.c',
  'common/tflite-lists.c',
  dependencies: public_dep,
  pic: true,
)
engine_dep = declare_dependency(link_with: engine_lib, include_directories: engine_inc,
  dependencies: public_dep)

# Each folder adds its engine's name, with its sources and libraries.
engines = {}
subdir('emulator')
subdir('hailo')
subdir('litert')
subdir('onnxruntime')
subdir('openvino')
subdir('remote')
subdir('rknn')

foreach name, parts : engines
  loadables += shared_module('npu-engine-' + name,
    dependencies: [engine_dep, parts],
    install: true,
    install_dir: get_option('libdir') / 'gst-npu' / 'engines',
    install_rpath: '$ORIGIN/../..',
  )
endforeach
