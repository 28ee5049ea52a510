/* A tensor's type, quantisation and layout. */
#include "manifest/read/tensor.h"

#include "manifest/yaml/words.h"
#include "runtime/tensor/converter.h"
#include "runtime/tensor/tensor.h"

const gchar *const npu_tensor_keys[] = {"dtype",      "shape",  "axes", "scale", "zero-point",
                                        "quant-axis", "layout", "tile", "block", "align",
                                        "strides",    "size",   NULL};

gboolean npu_node_is_whole_tensor(const NpuNode *node) {
  return npu_node_get(node, "dtype") && npu_node_get(node, "shape");
}

static gboolean has_any(const NpuNode *node, const gchar *const *keys) {
  while (*keys && !npu_node_get(node, *keys))
    keys++;
  return *keys != NULL;
}

gboolean npu_node_states_tensor(const NpuNode *node) {
  return has_any(node, npu_tensor_keys);
}

static gboolean read_dtype(const NpuNode *node, sima_ev_tensor_desc *desc) {
  const gchar *const *names =
      NPU_KEYS("float32", "float16", "bfloat16", "int8", "uint8", "int16", "uint16", "int32",
               "uint32", "int64", "bool", "fp32", "fp16", "bf16");
  guint index;

  if (!npu_node_choice(node, names, &index))
    return FALSE;

  guint32 dtype = npu_dtype_from_name(names[index]);
  if (dtype != desc->dtype)
    desc->quant = (sima_ev_quant_desc){0};
  desc->dtype = dtype;
  return TRUE;
}

static gboolean read_quant_axis(const NpuNode *entry, sima_ev_tensor_desc *desc) {
  const NpuNode *node = npu_node_get(entry, "quant-axis");
  gint64 axis = npu_tensor_find_axis(desc, SIMA_EV_AXIS_C);

  if (node && !npu_node_int(node, 0, (gint64)desc->logical.rank - 1, &axis))
    return FALSE;
  if (axis < 0)
    return npu_node_fail(entry, "has several scales, but no channel axis\n"
                                "hint: add \"quant-axis\", counting from 0");
  desc->quant.quant_axis = (guint32)axis;
  return TRUE;
}

static gboolean read_quant(const NpuNode *entry, sima_ev_tensor_desc *desc) {
  const NpuNode *scale = npu_node_get(entry, "scale");
  const NpuNode *zero = npu_node_get(entry, "zero-point");
  guint count = MAX(MAX(npu_node_count(scale), npu_node_count(zero)), 1);
  gfloat *scales = npu_arena_alloc(entry->document->arena, count, sizeof *scales);
  gint32 *zeros = npu_arena_alloc(entry->document->arena, count, sizeof *zeros);
  gboolean inherits = desc->quant.scheme == SIMA_EV_QUANT_PER_TENSOR_AFFINE;

  if (!npu_node_check_count(scale, G_MAXUINT) || !npu_node_check_count(zero, G_MAXUINT))
    return FALSE;
  if (!scale && !inherits)
    return npu_node_require(entry, "scale", "1") != NULL;
  if ((scale && npu_node_count(scale) != 1 && npu_node_count(scale) != count) ||
      (zero && npu_node_count(zero) != 1 && npu_node_count(zero) != count))
    return npu_node_fail(zero ? zero : scale, "does not pair up: %u scales and %u zero points",
                         npu_node_count(scale), npu_node_count(zero));
  for (guint i = 0; i < count; i++) {
    gint64 point = inherits ? desc->quant.zero_point : 0;

    scales[i] = desc->quant.scale;
    if ((scale && !npu_node_float(npu_node_item(scale, i % npu_node_count(scale)), 0, G_MAXFLOAT,
                                  &scales[i])) ||
        (zero && !npu_node_int(npu_node_item(zero, i % npu_node_count(zero)), G_MININT32,
                               G_MAXINT32, &point)))
      return FALSE;
    zeros[i] = (gint32)point;
  }
  if (count == 1 && !npu_node_get(entry, "quant-axis")) {
    desc->quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 0, scales[0], zeros[0]};
    return TRUE;
  }
  desc->quant = (sima_ev_quant_desc){.scheme = SIMA_EV_QUANT_PER_AXIS_AFFINE,
                                     .scale_addr = (guintptr)scales,
                                     .zero_point_addr = (guintptr)zeros,
                                     .param_count = count};
  return read_quant_axis(entry, desc);
}

static gboolean read_count(const NpuNode *entry, const gchar *key, guint *value) {
  const NpuNode *node = npu_node_get(entry, key);
  gint64 number = *value;

  if (node && !npu_node_int(node, 1, G_MAXINT, &number))
    return FALSE;
  *value = (guint)number;
  return TRUE;
}

/* As in SiMa's packs, the sizes line up with the last of depth, height, width and channels. */
static gboolean read_tile(const NpuNode *node, NpuLayout *layout) {
  guint count = npu_node_count(node);
  guint first = G_N_ELEMENTS(layout->tile) - count;

  if (!npu_node_check_count(node, G_N_ELEMENTS(layout->tile)))
    return FALSE;
  for (guint i = 0; i < G_N_ELEMENTS(layout->tile); i++) {
    layout->tile[i] = 1;
    if (i >= first && !npu_node_int(npu_node_item(node, i - first), 0, G_MAXINT, &layout->tile[i]))
      return FALSE;
  }
  return TRUE;
}

static gboolean is_opaque(const NpuNode *entry) {
  const NpuNode *node = npu_node_get(entry, "layout");

  return node && node->text && npu_text_same_word(node->text, "opaque");
}

/* "opaque" leaves @kind alone. */
static gboolean read_layout_name(const NpuNode *node, guint *kind) {
  g_autoptr(GPtrArray) names = g_ptr_array_new();
  guint index, count;

  for (count = 0; npu_layout_names()[count]; count++)
    g_ptr_array_add(names, (gpointer)npu_layout_names()[count]);
  g_ptr_array_add(names, "opaque");
  g_ptr_array_add(names, NULL);
  if (!npu_node_choice(node, (const gchar *const *)names->pdata, &index))
    return FALSE;
  *kind = index < count ? index : *kind;
  return TRUE;
}

static gboolean read_layout(const NpuNode *entry, NpuLayout *layout) {
  const NpuNode *name = npu_node_get(entry, "layout");
  const NpuNode *tile = npu_node_get(entry, "tile");
  guint kind = tile ? NPU_LAYOUT_COMPACT : NPU_LAYOUT_DENSE;

  if (!has_any(entry, NPU_KEYS("layout", "tile", "block", "align", "strides")))
    return TRUE;
  if (name && name->text &&
      (npu_text_same_word(name->text, "NCHW") || npu_text_same_word(name->text, "NHWC")))
    return npu_node_fail(name, "says how a device packs memory\nhint: write \"axes: %s\"",
                         name->text);
  if (name && !read_layout_name(name, &kind))
    return FALSE;
  *layout = (NpuLayout){.kind = kind};
  return (!tile || read_tile(tile, layout)) && read_count(entry, "block", &layout->block) &&
         read_count(entry, "align", &layout->align);
}

static gboolean read_strides(const NpuNode *node, sima_ev_tensor_desc *desc) {
  GError *error = NULL;

  if (desc->physical_kind != SIMA_EV_LAYOUT_STRIDED || npu_node_count(node) != desc->logical.rank)
    return npu_node_fail(node, "needs a byte count for each of the %u axes, and no tiles",
                         desc->logical.rank);
  for (guint i = 0; i < desc->logical.rank; i++) {
    if (!npu_node_int(npu_node_item(node, i), 0, (gint64)NPU_MAX_TENSOR_BYTES,
                      &desc->physical.strided.strides_bytes[i]))
      return FALSE;
  }
  return npu_reader_accept(npu_tensor_measure(desc, &desc->storage.nbytes, &error), node, &error);
}

static gboolean read_storage(const NpuNode *entry, sima_ev_tensor_desc *desc) {
  const NpuNode *strides = npu_node_get(entry, "strides");
  const NpuNode *bytes = npu_node_get(entry, "size");
  gint64 size;

  if (strides && !read_strides(strides, desc))
    return FALSE;
  size = (gint64)desc->storage.nbytes;
  if (bytes && !npu_node_int(bytes, 1, (gint64)NPU_MAX_TENSOR_BYTES, &size))
    return FALSE;
  if (is_opaque(entry)) {
    desc->physical_kind = SIMA_EV_LAYOUT_OPAQUE;
    memset(&desc->physical, 0, sizeof desc->physical);
  } else if (!strides && (guint64)size != desc->storage.nbytes) {
    return npu_node_fail(bytes, "is %s, but this shape and layout take %" G_GUINT64_FORMAT,
                         bytes->text, desc->storage.nbytes);
  }
  desc->storage.nbytes = (guint64)size;
  return TRUE;
}

static void reshape(sima_ev_tensor_desc *desc, const sima_ev_strided_desc *shape) {
  gboolean per_axis = desc->quant.scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE;
  guint meaning = per_axis ? desc->logical.axis_semantics[desc->quant.quant_axis] : 0;

  desc->logical = *shape;
  if (meaning != SIMA_EV_AXIS_UNKNOWN && npu_tensor_find_axis(desc, meaning) >= 0)
    desc->quant.quant_axis = (guint32)npu_tensor_find_axis(desc, meaning);
}

gboolean npu_read_format(const NpuNode *node, const sima_ev_strided_desc *shape,
                         sima_ev_tensor_desc *desc) {
  static const gchar channels_last[] = "NDHWC";
  const NpuNode *dtype = npu_node_get(node, "dtype");
  NpuLayout layout = {NPU_LAYOUT_DENSE};
  GError *error = NULL;

  if (desc->dtype == SIMA_EV_DTYPE_INVALID)
    desc->dtype = SIMA_EV_DTYPE_FP32;
  else
    npu_tensor_get_layout(desc, &layout);
  reshape(desc, shape);
  if ((dtype && !read_dtype(dtype, desc)) || !read_layout(node, &layout))
    return FALSE;
  if (layout.kind >= NPU_LAYOUT_COMPACT && !npu_node_get(node, "axes") &&
      !npu_shape_is_named(shape) && shape->rank >= 3 && shape->rank <= 5)
    npu_shape_name(&desc->logical, shape->rank == 4 ? "NHWC" : channels_last + 5 - shape->rank);
  if (has_any(node, NPU_KEYS("scale", "zero-point", "quant-axis")) && !read_quant(node, desc))
    return FALSE;
  if (!npu_tensor_set_layout(desc, &layout, &error))
    return npu_reader_accept(FALSE, node, &error);
  return read_storage(node, desc) &&
         npu_reader_accept(npu_tensor_validate(desc, &error), node, &error);
}

gboolean npu_read_tensor(const NpuNode *node, sima_ev_tensor_desc *desc) {
  sima_ev_strided_desc shape = desc->logical;

  if (desc->dtype == SIMA_EV_DTYPE_INVALID && !npu_node_require(node, "shape", "[1, 3, 640, 640]"))
    return FALSE;
  return !npu_node_states_tensor(node) ||
         (npu_read_shape(node, &shape) && npu_read_format(node, &shape, desc));
}

gboolean npu_tensor_host_form(const sima_ev_tensor_desc *device, sima_ev_tensor_desc *host,
                              GError **error) {
  *host = *device;
  if (device->quant.scheme != SIMA_EV_QUANT_NONE || npu_dtype_is_float(device->dtype))
    host->dtype = SIMA_EV_DTYPE_FP32;
  host->quant = (sima_ev_quant_desc){0};
  host->storage.storage_offset_bytes = 0;
  return npu_tensor_set_layout(host, &(NpuLayout){NPU_LAYOUT_DENSE}, error);
}

static gboolean read_element(const NpuNode *node, guint32 dtype, guint8 *to) {
  guint bits = dtype == SIMA_EV_DTYPE_BOOL ? 1 : 8 * npu_dtype_size(dtype);
  gboolean is_signed = npu_dtype_name(dtype)[0] == 'i';
  guint value_bits = bits - is_signed;
  gint64 max = value_bits >= 63 ? G_MAXINT64 : (G_GINT64_CONSTANT(1) << value_bits) - 1;
  gboolean truth;
  gint64 integer;

  if (dtype == SIMA_EV_DTYPE_FP32)
    return npu_node_float(node, -G_MAXFLOAT, G_MAXFLOAT, (gfloat *)to);
  if (dtype == SIMA_EV_DTYPE_BOOL) {
    truth = FALSE;
    if (!npu_node_bool(node, &truth))
      return FALSE;
    integer = truth;
  } else if (!npu_node_int(node, is_signed ? -max - 1 : 0, max, &integer)) {
    return FALSE;
  }
  integer = GINT64_TO_LE(integer);
  memcpy(to, &integer, npu_dtype_size(dtype));
  return TRUE;
}

gconstpointer npu_read_constant(const NpuNode *node, const sima_ev_tensor_desc *desc) {
  guint64 count = npu_tensor_count(desc);
  guint stated = npu_node_count(node);
  g_autoptr(NpuConverter) converter = NULL;
  g_autofree guint8 *plain = NULL;
  sima_ev_tensor_desc host;
  GError *error = NULL;
  gpointer value;

  /* The numbers are read as floats at least, whatever they are stored as. */
  if (!npu_node_charge(node, MAX(desc->storage.nbytes, count * sizeof(gfloat))))
    return NULL;
  if (stated != 1 && stated != count) {
    npu_node_fail(node, "has %u numbers, but the tensor %s holds %" G_GUINT64_FORMAT, stated,
                  npu_shape_text(node->document, &desc->logical), count);
    return NULL;
  }
  if (npu_tensor_host_form(desc, &host, &error))
    converter = npu_converter_new(&host, desc, SIMA_EV_ROUND_DEFAULT, 0, &error);
  if (!npu_reader_accept(converter != NULL, node, &error))
    return NULL;
  plain = g_malloc0(host.storage.nbytes);
  for (gsize i = 0, size = npu_dtype_size(host.dtype); i < count; i++) {
    if (i >= stated)
      memcpy(plain + i * size, plain, size);
    else if (!read_element(npu_node_item(node, i), host.dtype, plain + i * size))
      return NULL;
  }
  value = npu_arena_alloc(node->document->arena, 1, desc->storage.nbytes);
  npu_converter_run(converter, plain, value);
  return value;
}
