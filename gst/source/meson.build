plugin_sources += files(
  'address.c',
  'container.c',
  'decoded.c',
  'decoder.c',
  'exif.c',
  'libav-pool.c',
  'loss.c',
  'picture.c',
  'range.c',
  'src.c',
  'upright.c',
)
