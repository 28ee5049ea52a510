# The program that model.py traces. Only ./dev bench builds it.
yuv_lib = cc.find_library('yuv', required: false)
if yuv_lib.found()
  executable('npu-traced', 'kernels.c', 'preprocess.c', 'trace.c', '../../tests/support/picture.c',
    c_args: '-O3', dependencies: [npu_dep, yuv_lib], build_by_default: false)
endif
