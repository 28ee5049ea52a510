manifest_sources += files(
  'classes.c',
  'contract.c',
  'decode.c',
  'fields.c',
  'label-sets.c',
  'labels.c',
  'long-sections.c',
  'long-tensors.c',
  'long.c',
  'model.c',
  'options.c',
  'picture.c',
  'priors.c',
  'short-contract.c',
  'short.c',
  'tensor.c',
)
support_sources += files('shape.c')
