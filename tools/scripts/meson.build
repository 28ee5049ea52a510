# What "gst-npu demo" and "gst-npu install" run. The uninstalled command uses these copies.
foreach name : [
  '../../examples/yolox-nano.yaml',
  '../../scripts/python-pins.txt',
  'common.py',
  'demo.py',
  'detr-resnet-50.yaml',
  'detr.py',
  'install.py',
]
  configure_file(input: name, output: '@PLAINNAME@', copy: true,
    install_dir: get_option('datadir') / 'gst-npu' / 'scripts')
endforeach
