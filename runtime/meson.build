subdir('kernels')

runtime_sources = []
subdir('base')
subdir('cascade')
subdir('decode')
subdir('kv')
subdir('model')
subdir('preprocess')
subdir('result')
subdir('secrets')
subdir('stage')
subdir('tensor')
subdir('track')
