npu_gst_lib = shared_library('npu-gst', 'context.c', 'result-meta.c',
  dependencies: [npu_dep, gst_deps],
  version: meson.project_version(),
  install: true,
)
npu_gst_dep = declare_dependency(link_with: npu_gst_lib, dependencies: [npu_dep, gst_deps])
pkg.generate(npu_gst_lib, description: 'Embedding the gst-npu elements',
  requires: [npu_lib, 'gstreamer-1.0'])

plugin_sources = files(
  'interop/publish.c',
  'interop/roi.c',
  'stage/allocator.c',
  'stage/caps.c',
  'stage/inlet.c',
  'stage/input.c',
  'stage/memory.c',
  'stage/outlet.c',
  'stage/plan-source.c',
  'stage/report.c',
  'stage/row.c',
  'stage/source-meta.c',
  'stage/stage-flow.c',
  'stage/stage-negotiate.c',
  'stage/stage-query.c',
  'stage/stage.c',
  'stage/wire.c',
)
if pango_dep.found()
  plugin_sources += files(
    'overlay/canvas.c',
    'overlay/draw.c',
    'overlay/labels.c',
    'overlay/shapes.c',
    'plugin/overlay.c',
  )
endif
subdir('plugin')
