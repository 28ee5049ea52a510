# What only a manifest's author needs. It has no GStreamer in it, so the fuzzer links it too.
authoring_sources = []
subdir('calibrate')
subdir('emit')
subdir('guess')
subdir('import')
subdir('pack')
subdir('site')
authoring_deps = [npu_dep, engine_dep, yaml_dep, json_dep, archive_dep]
authoring_lib = static_library('npu-authoring', authoring_sources, dependencies: authoring_deps)
authoring_dep = declare_dependency(link_with: authoring_lib, dependencies: authoring_deps)

if not have_tools
  subdir_done()
endif

python = find_program('python3')

# The command finds the rest of its installation from where it is, so that can be moved.
from_bindir = {}
foreach name : ['libdir', 'datadir']
  from_bindir += {name: run_command(python, '-c',
    'import os, sys; print(os.path.relpath(*sys.argv[1:]))',
    get_option('prefix') / get_option(name), get_option('prefix') / get_option('bindir'),
    check: true).stdout().strip()}
endforeach
configure_file(output: 'layout.h', configuration: {
  'LIBDIR_FROM_BINDIR': '"@0@"'.format(from_bindir['libdir']),
  'DATADIR_FROM_BINDIR': '"@0@"'.format(from_bindir['datadir']),
})
subdir('scripts')

command_sources = files('../gst/stage/tensors-info.c', 'cli.c', 'installation.c', 'launch-line.c', 'main.c')
subdir('accuracy')
subdir('commands')
subdir('media')
subdir('serve')
subdir('selftest')

gst_npu = executable('gst-npu', command_sources,
  dependencies: [authoring_dep, npu_gst_dep, tools_deps, json_dep, soup_dep],
  install: true,
  install_rpath: '$ORIGIN' / from_bindir['libdir'],
)

if not meson.is_cross_build()
  custom_target('man-page',
    input: ['../scripts/make_man_page.py', 'gst-npu.1.in'],
    output: 'gst-npu.1',
    command: [python, '@INPUT@', gst_npu],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endif
install_data('completion.bash', rename: 'gst-npu',
  install_dir: get_option('datadir') / 'bash-completion' / 'completions')

# The command and all that it loads, without tests and examples.
alias_target('command', gst_npu, loadables)
