executable('own-decoder', 'own-decoder.c', dependencies: npu_gst_dep)
