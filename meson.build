project('gst-npu', 'c',
  version: '1.0.0',
  license: 'Apache-2.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')

# Contraction is off so that C twins round as written on every processor.
add_project_arguments('-D_GNU_SOURCE', cc.get_supported_arguments(
  '-ffp-contract=off', '-fvisibility=hidden', '-Wformat=2', '-Wmissing-prototypes',
  '-Wno-missing-field-initializers', '-Wno-unused-parameter', '-Wshadow', '-Wvla',
), language: 'c')

public_inc = include_directories('include')
npu_inc = include_directories('.', 'include')
m_dep = cc.find_library('m', required: false)

if get_option('kernels-only')
  subdir('runtime/kernels')
  subdir('tests/kernels')
  subdir_done()
endif

threads_dep = dependency('threads')
glib_deps = [
  dependency('glib-2.0', version: '>= 2.68', include_type: 'system'),
  dependency('gobject-2.0', include_type: 'system'),
  dependency('gmodule-no-export-2.0', include_type: 'system'),
]
yaml_dep = dependency('yaml-0.1')
json_dep = dependency('json-glib-1.0', include_type: 'system')
curl_dep = dependency('libcurl', required: get_option('download'))
archive_dep = dependency('libarchive', required: get_option('archive'))
pango_dep = dependency('pangocairo', required: get_option('overlay'), include_type: 'system')
mqtt_dep = dependency('libmosquitto', version: '>= 2.0', required: get_option('mqtt'))
soup_dep = dependency('libsoup-3.0', version: '>= 3.2', required: get_option('page'),
  include_type: 'system')

gst_deps = []
have_gst = true
foreach name : ['gstreamer-1.0', 'gstreamer-allocators-1.0', 'gstreamer-base-1.0',
  'gstreamer-video-1.0']
  dep = dependency(name, version: '>= 1.20', required: get_option('gstreamer'),
    include_type: 'system')
  gst_deps += dep
  have_gst = have_gst and dep.found()
endforeach
analytics_dep = dependency('gstreamer-analytics-1.0', required: get_option('analytics'),
  include_type: 'system')
have_source = get_option('source').require(have_gst).allowed()
source_deps = []
foreach name : ['gdk-pixbuf-2.0', 'libjpeg']
  dep = dependency(name, required: get_option('source'), include_type: 'system')
  source_deps += dep
  have_source = have_source and dep.found()
endforeach
have_tools = get_option('tools').require(have_source).allowed()
tools_deps = []
foreach name : ['gstreamer-app-1.0', 'gdk-pixbuf-2.0']
  dep = dependency(name, required: get_option('tools'), include_type: 'system')
  tools_deps += dep
  have_tools = have_tools and dep.found()
endforeach

conf = configuration_data()
conf.set_quoted('PACKAGE', meson.project_name())
conf.set_quoted('PACKAGE_VERSION', meson.project_version())
conf.set10('HAVE_ANALYTICS', analytics_dep.found())
conf.set10('HAVE_CURL', curl_dep.found())
conf.set10('HAVE_ARCHIVE', archive_dep.found())
conf.set10('HAVE_SOURCE', have_source)
conf.set10('HAVE_PANGO', pango_dep.found())
conf.set10('HAVE_MQTT', mqtt_dep.found())
conf.set10('HAVE_SOUP', soup_dep.found())
configure_file(output: 'config.h', configuration: conf)

# What a program needs to find the uninstalled plugin, engines and command.
dev_env = environment()
dev_env.prepend('GST_PLUGIN_PATH', meson.current_build_dir() / 'gst' / 'plugin')
dev_env.prepend('GI_TYPELIB_PATH', meson.current_build_dir() / 'gst')
dev_env.prepend('NPU_MODULE_PATH', meson.current_build_dir() / 'runtime' / 'engines')
dev_env.prepend('PYTHONPATH', meson.current_source_dir() / 'gst' / 'python')
dev_env.prepend('PATH', meson.current_build_dir() / 'tools')
dev_env.set('GST_REGISTRY', meson.current_build_dir() / 'registry.bin')
if get_option('b_sanitize') != 'none'
  # Or OpenVINO's thread library opens its parts in a way that the sanitizers refuse.
  dev_env.set('TBB_ENABLE_SANITIZERS', '1')
endif
meson.add_devenv(dev_env)

# Everything that tests load at run time and do not link.
loadables = []

install_subdir('include/npu', install_dir: get_option('includedir'))

install_data('README.md', 'CHANGELOG.md', install_dir: get_option('datadir') / 'doc' / 'gst-npu')
install_subdir('docs', install_dir: get_option('datadir') / 'doc' / 'gst-npu')
install_subdir('examples', install_dir: get_option('datadir') / 'doc' / 'gst-npu',
  exclude_files: 'meson.build', exclude_directories: '__pycache__')

# Functions with no state, such as those on descriptors and YAML. Each of our binaries
# links the ones that it calls, so libnpu need not export them.
support_sources = []
subdir('runtime')
subdir('manifest')
support_lib = static_library('npu-support', support_sources,
  include_directories: npu_inc,
  link_with: kernels_lib,
  dependencies: [glib_deps, m_dep, yaml_dep],
  c_args: '-DG_LOG_DOMAIN="npu"',
  pic: true,
)

version_script = [find_program('scripts/version_script.py'), meson.project_version(), '@INPUT@']
npu_versions = custom_target('libnpu.map', output: 'libnpu.map', capture: true,
  command: version_script,
  input: files(
    'include/npu/api.h',
    'include/npu/arrays.h',
    'include/npu/binding.h',
    'include/npu/buffer.h',
    'include/npu/decoder.h',
    'include/npu/engine.h',
    'include/npu/kv-cache.h',
    'include/npu/model.h',
    'include/npu/pack.h',
    'include/npu/plan.h',
    'include/npu/result.h',
    'include/npu/tensor.h',
  ),
)
npu_lib = shared_library('npu', runtime_sources, manifest_sources,
  include_directories: [npu_inc, include_directories('runtime/engines')],
  link_with: [support_lib, kernels_lib],
  dependencies: [glib_deps, m_dep, threads_dep, yaml_dep, json_dep, curl_dep, archive_dep],
  c_args: '-DG_LOG_DOMAIN="npu"',
  link_args: '-Wl,--version-script=' + npu_versions.full_path(),
  link_depends: npu_versions,
  version: meson.project_version(),
  install: true,
)
npu_dep = declare_dependency(link_with: [npu_lib, support_lib], include_directories: npu_inc,
  dependencies: [glib_deps, m_dep, threads_dep])
pkg = import('pkgconfig')
pkg.generate(npu_lib, description: 'The gst-npu runtime', requires: ['glib-2.0', 'gobject-2.0'],
  variables: [
    'enginedir=${libdir}/gst-npu/engines',
    'conformance=${libdir}/gst-npu/npu-conformance',
    'conformance_models=${libdir}/gst-npu/models',
  ],
)

subdir('runtime/engines')
if have_gst
  subdir('gst')
endif
subdir('tools')
if get_option('examples').require(have_tools).allowed()
  subdir('examples')
endif
subdir('tests')
if get_option('benchmarks').enabled()
  subdir('benchmarks')
endif
if meson.is_cross_build() and host_machine.cpu_family() == 'aarch64'
  subdir('benchmarks/arm')
endif
