# The worker that times yolov8tensordec, built against the GStreamer in tensordec-prefix, or else
# against the system's if that is new enough.
tensordec_prefix = get_option('tensordec-prefix')
tensordec_deps = []
if tensordec_prefix != ''
  tensordec_libdir = tensordec_prefix / 'lib'
  tensordec_args = []
  foreach folder : ['include/gstreamer-1.0', 'include/glib-2.0', 'lib/glib-2.0/include']
    tensordec_args += '-isystem' + tensordec_prefix / folder
  endforeach
  foreach name : ['gstanalytics-1.0', 'gstcheck-1.0', 'gstreamer-1.0', 'gobject-2.0', 'glib-2.0']
    tensordec_deps += cc.find_library(name, dirs: tensordec_libdir)
  endforeach
  tensordec_deps += declare_dependency(compile_args: tensordec_args,
    link_args: '-Wl,-rpath,' + tensordec_libdir)
else
  tensordec_analytics = dependency('gstreamer-analytics-1.0', version: '>= 1.28', required: false,
    include_type: 'system')
  if tensordec_analytics.found()
    tensordec_libdir = tensordec_analytics.get_variable('libdir')
    tensordec_deps = [tensordec_analytics, dependency('gstreamer-check-1.0', include_type: 'system')]
  endif
endif

tensordec_worker = ''
if tensordec_deps.length() > 0
  tensordec_plugin = tensordec_libdir / 'gstreamer-1.0' / 'libgsttensordecoders.so'
  if import('fs').exists(tensordec_plugin)
    tensordec_worker = executable('tensordec-worker', 'tensordec-worker.c',
      c_args: '-DPLUGIN_PATH="@0@"'.format(tensordec_plugin),
      include_directories: include_directories('../..'),
      dependencies: tensordec_deps,
    ).full_path()
  elif tensordec_prefix != ''
    error('tensordec-prefix: there is no', tensordec_plugin, '(it is in gst-plugins-bad)')
  endif
endif
