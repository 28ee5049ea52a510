#include "tools/import/transform.h"

#include <float.h>

#define MAX_CHANNEL_PARAMS 65536

static gboolean read_sizes(const NpuNode *node, gint64 least, NpuMpkShape *shape) {
  *shape = (NpuMpkShape){npu_node_count(node)};
  if (!node || !npu_node_check_count(node, SIMA_EV_MAX_RANK))
    return FALSE;
  if (shape->rank == 0)
    return npu_node_fail(node, "must list at least one size");
  for (guint i = 0; i < shape->rank; i++) {
    if (!npu_node_int(npu_node_item(node, i), least, NPU_MAX_TENSOR_BYTES, &shape->sizes[i]))
      return FALSE;
  }
  return TRUE;
}

/* The shape at @key, else the first of those at @list_key. */
static gboolean read_shape(const NpuNode *params, const gchar *key, const gchar *list_key,
                           NpuMpkShape *shape) {
  const NpuNode *node = npu_node_get(params, key);
  const NpuNode *list = node ? NULL : npu_node_require(params, list_key, NULL);

  if (list && npu_node_count(list) != 1)
    return npu_node_fail(list, "must hold one shape");
  return read_sizes(node ? node : npu_node_item(list, 0), 1, shape);
}

/* An absent @node leaves @dtype alone. */
static gboolean read_dtype(const NpuNode *node, sima_ev_dtype *dtype) {
  const gchar *name = NULL;

  if (npu_node_count(node) == 0)
    return TRUE;
  if (!npu_node_text(npu_node_item(node, 0), &name))
    return FALSE;
  *dtype = npu_dtype_from_name(name);
  return *dtype != SIMA_EV_DTYPE_INVALID || npu_node_fail(node, "is \"%s\", an unknown type", name);
}

static gboolean require_dtype(const NpuNode *params, const gchar *key, sima_ev_dtype *dtype) {
  const NpuNode *node = npu_node_require(params, key, NULL);

  *dtype = SIMA_EV_DTYPE_INVALID;
  return node && read_dtype(node, dtype) && (*dtype || npu_node_fail(node, "must name a type"));
}

static gboolean expect_input(const NpuNode *params, const gchar *type_key, NpuFlow *flow,
                             GError **error) {
  sima_ev_dtype dtype = SIMA_EV_DTYPE_INVALID;
  NpuMpkShape shape;

  return read_shape(params, "input_shape", "input_shapes", &shape) &&
         read_dtype(npu_node_get(params, type_key), &dtype) &&
         npu_flow_expect(flow, &shape, dtype, error);
}

static gboolean read_quant(const NpuNode *params, NpuMpkQuant *quant) {
  const NpuNode *pairs = npu_node_require(params, "channel_params", NULL);
  guint count = npu_node_count(pairs);

  if (!pairs || !npu_node_check_count(pairs, MAX_CHANNEL_PARAMS))
    return FALSE;
  if (count == 0)
    return npu_node_fail(pairs, "is empty");

  gfloat *scales = npu_arena_alloc(params->document->arena, count, sizeof *scales);
  gint32 *zero_points = npu_arena_alloc(params->document->arena, count, sizeof *zero_points);
  *quant = (NpuMpkQuant){.count = 1, .scales = scales, .zero_points = zero_points};
  for (guint i = count; i-- > 0;) {
    const NpuNode *pair = npu_node_item(pairs, i);
    gint64 zero_point;

    if (npu_node_count(pair) != 2)
      return npu_node_fail(pair, "must be a pair of a multiplier and a zero point");
    if (!npu_node_float(pair->items[0], FLT_MIN, 1 / FLT_MIN, &quant->multiplier) ||
        !npu_node_int(pair->items[1], G_MININT32, G_MAXINT32, &zero_point))
      return FALSE;
    scales[i] = 1.0F / quant->multiplier;
    zero_points[i] = (gint32)zero_point;
    if (scales[i] != scales[count - 1] || zero_points[i] != zero_points[count - 1])
      quant->count = count;
  }
  return TRUE;
}

static gboolean read_rounding(const NpuNode *node, sima_ev_round_mode *rounding) {
  static const gchar *const names[] = {"TONEAREST",
                                       "RT_EVEN",
                                       "TOZERO",
                                       "RT_ZERO",
                                       "TOPOSITIVEINFINITY",
                                       "RT_POSITVE_INFINITY",
                                       "TONEGATIVEINFINITY",
                                       "RT_NEGATIVE_INFINITY",
                                       NULL};
  static const sima_ev_round_mode modes[] = {SIMA_EV_ROUND_DEFAULT, SIMA_EV_ROUND_TO_ZERO,
                                             SIMA_EV_ROUND_TO_POS_INF, SIMA_EV_ROUND_TO_NEG_INF};
  guint index = 0;

  if (node && !npu_node_choice(node, names, &index))
    return FALSE;
  *rounding = modes[index / 2];
  return TRUE;
}

/* Either of output_data_type and num_bits gives the type. */
static gboolean read_quantized_type(const NpuNode *params, sima_ev_dtype *dtype, GError **error) {
  const NpuNode *node = npu_node_get(params, "num_bits");
  gint64 bits = 0;

  if (!node)
    return require_dtype(params, "output_data_type", dtype);
  if (!npu_node_int(node, 1, 64, &bits))
    return FALSE;
  *dtype = bits > 16 ? SIMA_EV_DTYPE_INT32 : bits > 8 ? SIMA_EV_DTYPE_INT16 : SIMA_EV_DTYPE_INT8;
  if (!read_dtype(npu_node_get(params, "output_data_type"), dtype))
    return FALSE;
  return (gsize)bits == 8 * npu_dtype_size(*dtype) ||
         npu_fail(error, NPU_ERROR_UNSUPPORTED, "is not supported: it keeps %d bits in %s",
                  (gint)bits, npu_dtype_name(*dtype));
}

static gboolean read_flag(const NpuNode *params, const gchar *key, gboolean *value) {
  return npu_node_bool(npu_node_require(params, key, NULL), value);
}

static gboolean read_tiles(const NpuNode *params, NpuLayout *layout) {
  const NpuNode *node = npu_node_require(params, "slice_shape", NULL);
  guint axes = G_N_ELEMENTS(layout->tile);
  gboolean padded, blocked;
  NpuMpkShape tile;

  if (!read_sizes(node, 1, &tile) || !read_flag(params, "align_c16", &padded) ||
      !read_flag(params, "cblock", &blocked))
    return FALSE;
  if (blocked && !padded)
    return npu_node_fail(npu_node_get(params, "cblock"), "is true, which needs align_c16");
  *layout = (NpuLayout){blocked  ? NPU_LAYOUT_BLOCKED
                        : padded ? NPU_LAYOUT_PADDED
                                 : NPU_LAYOUT_COMPACT,
                        {1, 1, 1, 1}};
  for (guint i = 0; i < tile.rank; i++) {
    if (tile.rank - i <= axes)
      layout->tile[axes - (tile.rank - i)] = tile.sizes[i];
    else if (tile.sizes[i] != 1)
      return npu_node_fail(node, "puts several batch items in a tile, which is not supported");
  }
  return TRUE;
}

static gboolean quantize(const NpuNode *params, NpuFlow *flow, GError **error) {
  sima_ev_round_mode rounding;
  sima_ev_dtype dtype;
  NpuMpkQuant quant;

  return read_quant(params, &quant) && read_quantized_type(params, &dtype, error) &&
         read_rounding(npu_node_get(params, "rounding"), &rounding) &&
         expect_input(params, "input_data_type", flow, error) &&
         npu_flow_quantize(flow, dtype, &quant, rounding, error);
}

static gboolean dequantize(const NpuNode *params, NpuFlow *flow, GError **error) {
  NpuMpkQuant quant;

  return read_quant(params, &quant) && expect_input(params, "input_data_type", flow, error) &&
         npu_flow_dequantize(flow, &quant, error);
}

static gboolean cast(const NpuNode *params, NpuFlow *flow, GError **error) {
  sima_ev_dtype dtype;

  return require_dtype(params, "out_dtype", &dtype) &&
         expect_input(params, "in_dtype", flow, error) && npu_flow_cast(flow, dtype, error);
}

static gboolean tessellate(const NpuNode *params, NpuFlow *flow, GError **error) {
  NpuLayout layout;

  return read_tiles(params, &layout) && expect_input(params, "frame_type", flow, error) &&
         npu_flow_tessellate(flow, &layout, error);
}

static gboolean detessellate(const NpuNode *params, NpuFlow *flow, GError **error) {
  sima_ev_dtype dtype;
  NpuMpkShape frame;
  NpuLayout layout;

  return read_tiles(params, &layout) && require_dtype(params, "frame_type", &dtype) &&
         read_shape(params, "frame_shape", "output_shapes", &frame) &&
         npu_flow_detessellate(flow, &frame, dtype, &layout, error);
}

static gboolean slice(const NpuNode *params, NpuFlow *flow, GError **error) {
  NpuMpkShape begin, end;

  return read_sizes(npu_node_require(params, "begin", NULL), 0, &begin) &&
         read_sizes(npu_node_require(params, "end", NULL), 1, &end) &&
         expect_input(params, "input_data_type", flow, error) &&
         npu_flow_slice(flow, &begin, &end, error);
}

/* Its newshape may hold a -1, so the shape that it states for its output comes first. */
static gboolean reshape(const NpuNode *params, NpuFlow *flow, GError **error) {
  const gchar *key = npu_node_get(params, "output_shapes") ? "output_shape" : "newshape";
  NpuMpkShape shape;

  return read_shape(params, key, "output_shapes", &shape) &&
         (flow->tiled || expect_input(params, "input_data_type", flow, error)) &&
         npu_flow_reshape(flow, &shape, error);
}

/* Keeps the first axis, and joins the others into one. */
static gboolean flatten(const NpuNode *params, NpuFlow *flow, GError **error) {
  NpuMpkShape from = {0}, to = {2, {0, 1}};

  if (!read_shape(params, "input_shape", "input_shapes", &from) ||
      !expect_input(params, "input_data_type", flow, error))
    return FALSE;
  to.sizes[0] = from.sizes[0];
  for (guint i = 1; i < from.rank; i++)
    to.sizes[1] *= from.sizes[i];
  return npu_flow_reshape(flow, &to, error);
}

NpuMpkTransform npu_mpk_find_transform(const gchar *kernel) {
  static const struct {
    const gchar *name;
    NpuMpkTransform apply;
  } transforms[] = {
      {"quantization_transform", quantize},
      {"dequantization_transform", dequantize},
      {"cast_transform", cast},
      {"cast", cast},
      {"batch_flatten_transform", flatten},
      {"tessellation_transform", tessellate},
      {"detessellation_transform", detessellate},
      {"slice_transform", slice},
      {"reshape_transform", reshape},
  };

  for (guint i = 0; i < G_N_ELEMENTS(transforms); i++) {
    if (g_str_equal(kernel, transforms[i].name))
      return transforms[i].apply;
  }
  return NULL;
}
