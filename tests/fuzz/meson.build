# The library's own objects, so that hidden functions can be called. engines.c replaces those
# that fetch or load.
fuzzed_sources = []
foreach source : runtime_sources + manifest_sources
  if import('fs').name(source) not in ['fetch.c', 'libraries.c', 'modules.c']
    fuzzed_sources += source
  endif
endforeach

fuzz_args = [
  '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  '-DFIXTURES="@0@"'.format(meson.project_build_root() / 'tests' / 'fixtures'),
]
fuzz_deps = [glib_deps, m_dep, threads_dep, yaml_dep, json_dep, archive_dep, kernels_dep]
fuzz_lib = static_library('npu-fuzz',
  'engines.c', 'files.c', 'fuzz.c', 'manifests.c', 'sites.c', 'tensors.c',
  '../../runtime/engines/emulator/emulator.c',
  '../../runtime/engines/emulator/device.c',
  '../../runtime/engines/remote/protocol.c',
  '../../runtime/engines/remote/reply.c',
  '../../runtime/engines/remote/values.c',
  '../../tools/accuracy/coco.c',
  '../../tools/accuracy/json-file.c',
  '../../gst/source/container.c',
  '../../gst/source/exif.c',
  objects: [
    npu_lib.extract_objects(fuzzed_sources),
    support_lib.extract_all_objects(recursive: false),
    engine_lib.extract_all_objects(recursive: false),
    authoring_lib.extract_all_objects(recursive: false),
  ],
  c_args: fuzz_args,
  include_directories: engine_inc,
  dependencies: [fuzz_deps, json_parser_dep],
  build_by_default: false,
)

test('fuzz-replay',
  executable('test-fuzz', 'replay.c', '../support/support.c', c_args: fuzz_args,
    link_with: fuzz_lib, dependencies: [fuzz_deps, check_dep]),
  depends: loadables,
)

if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  alias_target('fuzzer', fixture_models,
    executable('npu-fuzz', 'libfuzzer.c', link_with: fuzz_lib, link_args: '-fsanitize=fuzzer',
      dependencies: fuzz_deps))
else
  static_library('npu-fuzz-main', 'libfuzzer.c', include_directories: npu_inc,
    dependencies: glib_deps)
endif
