manifest_sources += files(
  'classes.c',
  'contract.c',
  'decode.c',
  'fields.c',
  'heads.c',
  'label-choices.c',
  'label-lines.c',
  'label-map.c',
  'label-sets.c',
  'labels.c',
  'last-operators.c',
  'long-sections.c',
  'long-tensors.c',
  'long.c',
  'meaning.c',
  'model.c',
  'options.c',
  'picture.c',
  'priors.c',
  'region.c',
  'short-contract.c',
  'short.c',
  'state.c',
  'stored-names.c',
  'tensor.c',
  'trial.c',
)
# The engines' reader of ONNX graphs, for last-operators.c.
manifest_sources += files(
  '../../runtime/engines/common/onnx/onnx.c',
  '../../runtime/engines/common/onnx/protobuf.c',
)
support_sources += files('shape.c')
