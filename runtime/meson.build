subdir('kernels')

runtime_sources = []
subdir('base')
subdir('cascade')
subdir('decode')
subdir('kv')
subdir('model')
subdir('onnx')
subdir('preprocess')
subdir('result')
subdir('stage')
subdir('tensor')
subdir('track')
