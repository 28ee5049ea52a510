npu_gst_sources = files(
  'context.c',
  'interop/export.c',
  'interop/roi.c',
  'result-message.c',
  'result-meta.c',
  'result-move.c',
  'step.c',
)
if analytics_dep.found()
  npu_gst_sources += files('interop/analytics.c')
endif
npu_gst_versions = custom_target('libnpu-gst.map', output: 'libnpu-gst.map', capture: true,
  command: version_script, input: '../include/npu/gst.h')
npu_gst_lib = shared_library('npu-gst', npu_gst_sources,
  dependencies: [npu_dep, gst_deps, analytics_dep],
  link_args: '-Wl,--version-script=' + npu_gst_versions.full_path(),
  link_depends: npu_gst_versions,
  version: meson.project_version(),
  install: true,
  install_rpath: '$ORIGIN',
)
npu_gst_dep = declare_dependency(link_with: npu_gst_lib, dependencies: [npu_dep, gst_deps])
pkg.generate(npu_gst_lib, description: 'Embedding the gst-npu elements',
  requires: [npu_lib, 'gstreamer-1.0'])

# The scanner runs the libraries, which it cannot do with another machine's or a sanitizer's.
introspection = get_option('introspection').disable_auto_if(
  meson.is_cross_build() or get_option('b_sanitize') != 'none')
gir_scanner = find_program('g-ir-scanner', required: introspection)
gir_dep = dependency('gobject-introspection-1.0', required: introspection)
if gir_scanner.found() and gir_dep.found()
  loadables += import('gnome').generate_gir(npu_gst_lib, npu_lib,
    sources: files(
      '../include/npu/api.h',
      '../include/npu/arrays.h',
      '../include/npu/decoder.h',
      '../include/npu/gst.h',
      '../include/npu/plan.h',
      '../include/npu/result.h',
    ),
    namespace: 'Npu',
    nsversion: '1.0',
    header: ['npu/arrays.h', 'npu/gst.h'],
    export_packages: 'npu-gst',
    includes: 'Gst-1.0',
    include_directories: npu_inc,
    # Its parser knows no static assertions.
    extra_args: ['--quiet', '--cflags-begin', '-D_Static_assert(...)=', '--cflags-end'],
    fatal_warnings: get_option('werror'),
    install: true,
  )
endif
subdir('python')

plugin_sources = files(
  'stage/allocator.c',
  'stage/caps.c',
  'stage/gate.c',
  'stage/input.c',
  'stage/join.c',
  'stage/link.c',
  'stage/memory.c',
  'stage/nnstreamer.c',
  'stage/plan-source.c',
  'stage/queue.c',
  'stage/report.c',
  'stage/row.c',
  'stage/source-meta.c',
  'stage/stage.c',
  'stage/tensors-info.c',
  'video/answers.c',
  'video/dmabuf.c',
  'video/frame.c',
  'video/motion.c',
  'video/orientation.c',
  'video/output.c',
  'video/picture.c',
  'video/selection.c',
  'video/turn.c',
)
if pango_dep.found()
  plugin_sources += files(
    'overlay/canvas.c',
    'overlay/cells.c',
    'overlay/cover.c',
    'overlay/draw.c',
    'overlay/labels.c',
    'overlay/maps.c',
    'overlay/redact.c',
    'overlay/shapes.c',
    'overlay/zones.c',
    'plugin/overlay.c',
  )
endif
if have_source
  subdir('source')
endif
subdir('events')
subdir('plugin')
