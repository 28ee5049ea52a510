add_languages('cpp', native: false)
cxx = meson.get_compiler('cpp')

# Debian ships OpenCV's pkg-config file only with every module, and libyuv has none.
opencv_dep = dependency('opencv4', required: false, include_type: 'system')
if not opencv_dep.found()
  opencv_libs = []
  foreach module : ['core', 'imgproc', 'dnn']
    opencv_libs += cxx.find_library('opencv_' + module)
  endforeach
  opencv_dep = declare_dependency(dependencies: opencv_libs,
    compile_args: ['-isystem', '/usr/include/opencv4'])
endif

subdir('decode')

bench_sources = files(
  '../gst/video/motion.c',
  '../tests/runtime/oracle.c',
  '../tests/support/picture.c',
  '../tests/track/scene.c',
  'bench.c',
  'convert/cases.c',
  'convert/element.c',
  'decode/cases.c',
  'decode/element.c',
  'decode/masks.c',
  'decode/nnstreamer.c',
  'decode/opencv.cpp',
  'decode/scene.c',
  'decode/tensordec.c',
  'harness.c',
  'jobs/cases.c',
  'kv/cases.c',
  'main.c',
  'model.c',
  'motion/cases.c',
  'overlay/cases.c',
  'overlay/opencv.cpp',
  'overlay/scene.c',
  'pipeline/cases.c',
  'pipeline/emulated.c',
  'pipeline/stream.c',
  'preprocess/cases.c',
  'preprocess/crops-opencv.cpp',
  'preprocess/crops.c',
  'preprocess/element.c',
  'preprocess/gstreamer.c',
  'preprocess/libyuv.c',
  'preprocess/nnstreamer.c',
  'preprocess/opencv.cpp',
  'preprocess/swscale.c',
  'preprocess/work.c',
  'preprocess/zimg.c',
  'report.c',
  'streams/cases.c',
  'streams/crowd.c',
  'track/cases.c',
)

# The peers' own loops and the floors get all that this processor has.
bench_args = ['-O3'] + cc.get_supported_arguments('-march=native')
executable('npu-bench', bench_sources,
  c_args: bench_args + [
    '-DDATA_PATH="@0@"'.format(meson.project_source_root() / '..' / 'shared' / 'data'),
    '-DTENSORDEC_WORKER="@0@"'.format(tensordec_worker),
    '-DJSON_PATH="@0@"'.format(meson.current_build_dir() / 'results.json'),
    '-DSOURCE_PATH="@0@"'.format(meson.current_source_dir()),
    '-DSVG_PATH="@0@"'.format(meson.current_build_dir() / 'chart.svg'),
  ],
  cpp_args: bench_args + '-std=c++17',
  dependencies: [npu_dep, npu_gst_dep, json_dep, gst_deps, opencv_dep, cc.find_library('yuv'),
    dependency('libswscale', include_type: 'system'), dependency('zimg'),
    dependency('gio-2.0', include_type: 'system'),
    dependency('gstreamer-check-1.0', include_type: 'system')],
)
