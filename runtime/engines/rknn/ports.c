#include "rknn/ports.h"

#include <math.h>

#include "common/makers.h"

static const guint8 nchw[] = {SIMA_EV_AXIS_N, SIMA_EV_AXIS_C, SIMA_EV_AXIS_H, SIMA_EV_AXIS_W};
static const guint8 nhwc[] = {SIMA_EV_AXIS_N, SIMA_EV_AXIS_H, SIMA_EV_AXIS_W, SIMA_EV_AXIS_C};

static sima_ev_dtype get_dtype(guint32 type) {
  static const sima_ev_dtype dtypes[] = {
      [RKNN_FLOAT32] = SIMA_EV_DTYPE_FP32, [RKNN_FLOAT16] = SIMA_EV_DTYPE_FP16,
      [RKNN_INT8] = SIMA_EV_DTYPE_INT8,    [RKNN_UINT8] = SIMA_EV_DTYPE_UINT8,
      [RKNN_INT16] = SIMA_EV_DTYPE_INT16,  [RKNN_UINT16] = SIMA_EV_DTYPE_UINT16,
      [RKNN_INT32] = SIMA_EV_DTYPE_INT32,  [RKNN_UINT32] = SIMA_EV_DTYPE_UINT32,
      [RKNN_INT64] = SIMA_EV_DTYPE_INT64,  [RKNN_BOOL] = SIMA_EV_DTYPE_BOOL,
      [RKNN_BFLOAT16] = SIMA_EV_DTYPE_BF16};

  return type < G_N_ELEMENTS(dtypes) ? dtypes[type] : SIMA_EV_DTYPE_INVALID;
}

static gboolean query(RknnContext context, int first_query, NpuDirection direction, guint index,
                      RknnAttribute *attribute, GError **error) {
  *attribute = (RknnAttribute){.index = index};
  if (!npu_rknn_call(error, query, context, first_query + (direction == NPU_OUTPUT), attribute,
                     sizeof *attribute))
    return FALSE;
  attribute->name[sizeof attribute->name - 1] = '\0';
  return TRUE;
}

static gboolean make_dense(const RknnAttribute *attribute, sima_ev_tensor_desc *desc,
                           GError **error) {
  gint64 sizes[G_N_ELEMENTS(attribute->sizes)];

  *desc = (sima_ev_tensor_desc){.dtype = get_dtype(attribute->type)};
  if (desc->dtype == SIMA_EV_DTYPE_INVALID)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED, "RKNN's type %u is not supported",
                    attribute->type);
  for (guint i = 0; i < G_N_ELEMENTS(sizes); i++)
    sizes[i] = attribute->sizes[i];
  if (attribute->rank == 4 && attribute->format <= RKNN_NHWC)
    memcpy(desc->logical.axis_semantics, attribute->format == RKNN_NCHW ? nchw : nhwc, 4);
  return npu_tensor_set_shape(desc, attribute->rank, sizes, error);
}

/* The library reports a scale for floats too, which means nothing. */
static gboolean is_quantised(const RknnAttribute *attribute) {
  return attribute->quantisation != RKNN_NOT_QUANTISED && attribute->type >= RKNN_INT8 &&
         attribute->type <= RKNN_UINT16;
}

static gboolean read_quant(const RknnAttribute *attribute, sima_ev_quant_desc *quant,
                           GError **error) {
  gboolean affine = attribute->quantisation == RKNN_AFFINE;

  if (!is_quantised(attribute))
    return TRUE;
  quant->scheme = SIMA_EV_QUANT_PER_TENSOR_AFFINE;
  quant->scale = affine ? attribute->scale : ldexpf(1, -attribute->fraction_bits);
  quant->zero_point = affine ? attribute->zero_point : 0;
  return (isnormal(quant->scale) && quant->scale > 0) ||
         npu_fail(error, NPU_ERROR_INVALID, "its scale is %g", quant->scale);
}

/* The library applies the compiled mean and deviation, and quantises. So it is given the values
 * from before those steps, whatever type it reports; and rank 4 only as NHWC. */
static gboolean read_input(NpuRknnPort *port, const NpuRknnSettings *settings, GError **error) {
  RknnAttribute *attribute = &port->attribute;
  guint32 *sizes = attribute->sizes;
  gboolean real = is_quantised(attribute) || npu_dtype_is_float(get_dtype(attribute->type));

  if (attribute->rank == 4 && attribute->format == RKNN_NCHW) {
    const guint32 moved[] = {sizes[0], sizes[2], sizes[3], sizes[1]};

    memcpy(sizes, moved, sizeof moved);
    attribute->format = RKNN_NHWC;
  }
  port->raw_pixels = real && !settings->as_float && attribute->rank == 4 &&
                     attribute->format == RKNN_NHWC &&
                     (sizes[3] == 1 || sizes[3] == 3 || sizes[3] == 4);
  if (real)
    attribute->type = port->raw_pixels ? RKNN_UINT8 : RKNN_FLOAT32;
  return make_dense(attribute, &port->desc, error);
}

static gboolean read_output(NpuRknnPort *port, GError **error) {
  if (!make_dense(&port->attribute, &port->desc, error) ||
      !read_quant(&port->attribute, &port->desc.quant, error))
    return FALSE;
  return port->desc.storage.nbytes == port->attribute.bytes ||
         npu_fail(error, NPU_ERROR_ENGINE, "the library gives it %u bytes, which its shape denies",
                  port->attribute.bytes);
}

/* A native picture is NHWC with padded rows. */
static gboolean make_input_native(NpuRknnPort *port, const RknnAttribute *native, GError **error) {
  const guint32 *sizes = port->attribute.sizes;
  gint64 *strides = port->desc.physical.strided.strides_bytes;

  if (!port->raw_pixels || native->format != RKNN_NHWC || native->rank != 4 ||
      memcmp(native->sizes, sizes, 4 * sizeof *sizes) != 0)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "only a picture of bytes can be native\nhint: remove the option \"native\"");
  strides[1] = (gint64)MAX(native->row_pixels, sizes[2]) * sizes[3];
  strides[0] = strides[1] * sizes[1];
  port->desc.storage.nbytes = MAX(strides[0] * sizes[0], native->padded_bytes);
  port->attribute = *native;
  port->attribute.type = RKNN_UINT8;
  port->attribute.pass_through = FALSE;
  return TRUE;
}

/* Whether @native is N, C1, H, W, C2 with no bytes beyond those. Where there are more, it is not
 * known whether they follow each plane or only the last. */
static gboolean is_plain_nc1hwc2(const NpuRknnPort *port, const RknnAttribute *native) {
  const guint32 *sizes = port->attribute.sizes, *tiled = native->sizes;
  guint64 channels = (guint64)tiled[1] * tiled[4];

  return port->attribute.rank == 4 && port->attribute.format == RKNN_NCHW && native->rank == 5 &&
         native->format == RKNN_NC1HWC2 && native->type == port->attribute.type && tiled[0] == 1 &&
         sizes[0] == 1 && tiled[2] == sizes[2] && tiled[3] == sizes[3] && tiled[4] <= G_MAXUINT8 &&
         channels >= sizes[1] &&
         channels * tiled[2] * tiled[3] * npu_dtype_size(port->desc.dtype) == native->padded_bytes;
}

/* Any other output stays dense, and the library reorders it into the memory that it is given. */
static void make_output_native(NpuRknnPort *port, const RknnAttribute *native) {
  sima_ev_tensor_desc *desc = &port->desc;
  guint8 block = (guint8)native->sizes[4];

  if (!is_plain_nc1hwc2(port, native)) {
    desc->storage.nbytes = MAX(desc->storage.nbytes, port->attribute.padded_bytes);
    return;
  }
  memset(&desc->physical, 0, sizeof desc->physical);
  desc->physical_kind = SIMA_EV_LAYOUT_TILED;
  desc->physical.tiled = (sima_ev_tiled_desc){
      .rank = 4,
      .tile_axis_order = {0, 1, 2, 3},
      .inner_block = {0, block},
      .tile_sizes = {1, MIN(block, desc->logical.sizes[1]), 1, desc->logical.sizes[3]},
      .tile_align_bytes = 1,
  };
  memcpy(desc->physical.tiled.axis_semantics, nchw, sizeof nchw);
  desc->storage.nbytes = native->padded_bytes;
  port->attribute = *native;
}

static gboolean read_port(NpuRknnPort *port, RknnContext context, NpuDirection direction,
                          guint index, const NpuRknnSettings *settings, GError **error) {
  RknnAttribute native;

  if (!query(context, RKNN_QUERY_INPUT, direction, index, &port->attribute, error) ||
      !(direction == NPU_INPUT ? read_input(port, settings, error) : read_output(port, error)))
    return FALSE;
  if (!settings->native)
    return TRUE;
  if (!query(context, RKNN_QUERY_NATIVE_INPUT, direction, index, &native, error))
    return FALSE;
  memcpy(native.name, port->attribute.name, sizeof native.name);
  if (direction == NPU_INPUT)
    return make_input_native(port, &native, error);
  make_output_native(port, &native);
  return TRUE;
}

gboolean npu_rknn_ports_read(NpuRknnPorts *ports, RknnContext context,
                             const NpuRknnSettings *settings, GError **error) {
  guint32 counts[2] = {0};

  if (!npu_rknn_call(error, query, context, RKNN_QUERY_COUNTS, counts, sizeof counts))
    return FALSE;
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    const gchar *kind = npu_maker_name_side(side);

    if (counts[side] == 0 || counts[side] > NPU_MAX_MODEL_TENSORS)
      return npu_fail(error, NPU_ERROR_LIMIT, "the model has %u %ss, not 1 to %d", counts[side],
                      kind, NPU_MAX_MODEL_TENSORS);
    ports->ports[side] = g_new0(NpuRknnPort, counts[side]);
    ports->n_ports[side] = counts[side];
    for (guint i = 0; i < counts[side]; i++) {
      NpuRknnPort *port = &ports->ports[side][i];

      if (!read_port(port, context, side, i, settings, error)) {
        g_prefix_error(error, "%s \"%s\": ", kind, port->attribute.name);
        return FALSE;
      }
    }
  }
  return TRUE;
}

void npu_rknn_ports_clear(NpuRknnPorts *ports) {
  g_free(ports->ports[NPU_INPUT]);
  g_free(ports->ports[NPU_OUTPUT]);
}

const NpuEngineBinding *npu_rknn_port_find_binding(const NpuRknnPort *port, NpuDirection direction,
                                                   const NpuEngineRequest *request) {
  const NpuEngineBinding *bindings = direction == NPU_INPUT ? request->inputs : request->outputs;
  guint count = direction == NPU_INPUT ? request->n_inputs : request->n_outputs;
  gint index = npu_maker_find_binding(bindings, count, port->attribute.name);

  return index < 0 ? NULL : &bindings[index];
}
