plugin_sources += files(
  'address.c',
  'container.c',
  'decoded.c',
  'decoder.c',
  'exif.c',
  'loss.c',
  'picture.c',
  'range.c',
  'src.c',
  'upright.c',
)
