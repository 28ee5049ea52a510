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

gst_npu = executable('gst-npu',
  '../gst/stage/wire.c',
  'accuracy/choices.c',
  'accuracy/classes.c',
  'accuracy/coco.c',
  'accuracy/evidence.c',
  'accuracy/json-file.c',
  'accuracy/precision.c',
  'accuracy/samples.c',
  'accuracy/trace.c',
  'cli.c',
  'installation.c',
  'launch-line.c',
  'main.c',
  'media/annotate.c',
  'media/camera.c',
  'media/claims.c',
  'media/exif.c',
  'media/feed.c',
  'media/grid.c',
  'media/input.c',
  'media/interrupt.c',
  'media/outputs.c',
  'media/outfile.c',
  'media/pipe.c',
  'media/reader.c',
  'media/stage-times.c',
  'media/still.c',
  'media/streams.c',
  'media/video-file.c',
  'media/window.c',

  'bench.c',
  'calibrate.c',
  'check.c',
  'codegen.c',
  'demo.c',
  'expand.c',
  'devices.c',
  'eval.c',
  'init.c',
  'import.c',
  'install.c',
  'pack.c',
  'pipeline.c',
  'run.c',
  'tune.c',
  dependencies: [npu_gst_dep, tools_deps, json_dep],
  install: true,
  install_rpath: '$ORIGIN' / from_bindir['libdir'],
)

if meson.can_run_host_binaries()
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
