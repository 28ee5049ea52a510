#include "tools/import/flow.h"

#include <string.h>

#define U64 "%" G_GUINT64_FORMAT
#define BLOCK 16

static gboolean cannot_fuse(GError **error, const gchar *what) {
  return npu_fail(error, NPU_ERROR_UNSUPPORTED, "is not supported: it %s", what);
}

static gboolean is_per_axis(const sima_ev_tensor_desc *desc) {
  return desc->quant.scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE;
}

static NpuMpkShape shape_of(const sima_ev_tensor_desc *desc) {
  NpuMpkShape shape = {desc->logical.rank};

  memcpy(shape.sizes, desc->logical.sizes, shape.rank * sizeof(gint64));
  return shape;
}

static gboolean has_shape(const sima_ev_tensor_desc *desc, const NpuMpkShape *shape) {
  return desc->logical.rank == shape->rank &&
         memcmp(desc->logical.sizes, shape->sizes, shape->rank * sizeof(gint64)) == 0;
}

/* Frames are channels-last. Tiles need a meaning for every axis. */
static const gchar *name_axes(guint rank, gboolean tiled) {
  static const gchar *const names[] = {NULL, "C", "WC", "HWC", "NHWC", "NDHWC"};

  return rank < G_N_ELEMENTS(names) && (tiled || rank >= 4) ? names[rank] : NULL;
}

/* Makes @desc dense in a new type and shape, in the same place and with the same quantisation. */
static gboolean remake(sima_ev_tensor_desc *desc, sima_ev_dtype dtype, const NpuMpkShape *shape,
                       gboolean for_tiles, GError **error) {
  const sima_ev_tensor_desc old = *desc;

  if (is_per_axis(&old) && shape->sizes[shape->rank - 1] != old.quant.param_count)
    return cannot_fuse(error, "reshapes the channels of a tensor that has a scale for each");
  if (!npu_tensor_init(desc, dtype, shape->rank, shape->sizes, name_axes(shape->rank, for_tiles),
                       error)) {
    g_prefix_error(error, "has a wrong tensor: ");
    return FALSE;
  }
  desc->storage.storage_offset_bytes = old.storage.storage_offset_bytes;
  desc->quant = old.quant;
  if (is_per_axis(desc))
    desc->quant.quant_axis = shape->rank - 1;
  return TRUE;
}

static gboolean retype(sima_ev_tensor_desc *desc, sima_ev_dtype dtype, GError **error) {
  NpuMpkShape shape = shape_of(desc);

  return remake(desc, dtype, &shape, FALSE, error);
}

gboolean npu_flow_init(NpuFlow *self, const NpuMpkOrigin *origin, guint64 offset, guint64 size,
                       GError **error) {
  *self = (NpuFlow){.origin = origin, .name = origin->name};
  if (!remake(&self->to, SIMA_EV_DTYPE_UINT8, &(NpuMpkShape){1, {(gint64)size}}, FALSE, error))
    return FALSE;
  self->from = self->to;
  self->from.storage.storage_offset_bytes = (gint64)offset;
  return TRUE;
}

gboolean npu_flow_is_untouched(const NpuFlow *self) {
  return !self->tiled && !self->rounded && self->from.dtype == self->to.dtype &&
         self->from.physical_kind == SIMA_EV_LAYOUT_STRIDED && npu_tensor_is_dense(&self->from);
}

/* The types that a pack leaves unsaid. */
static sima_ev_dtype usual_type(guint64 element_size) {
  return element_size == 4   ? SIMA_EV_DTYPE_FP32
         : element_size == 2 ? SIMA_EV_DTYPE_BF16
                             : SIMA_EV_DTYPE_INT8;
}

static gboolean refuse_input(const sima_ev_tensor_desc *wanted, const NpuFlow *self,
                             GError **error) {
  g_autofree gchar *shape = npu_tensor_shape_string(wanted);

  return npu_fail(error, NPU_ERROR_INVALID,
                  "reads %s %s, which is " U64 " bytes, but is given " U64 " bytes%s%s",
                  npu_dtype_name(wanted->dtype), shape, wanted->storage.nbytes,
                  self->to.storage.nbytes, self->typed ? " of " : "",
                  self->typed ? npu_dtype_name(self->to.dtype) : "");
}

gboolean npu_flow_expect(NpuFlow *self, const NpuMpkShape *shape, sima_ev_dtype dtype,
                         GError **error) {
  gboolean open = !self->typed && npu_flow_is_untouched(self);
  sima_ev_tensor_desc wanted = {0};

  if (self->tiled)
    return cannot_fuse(error, "works on tiles");
  if (!remake(&wanted, dtype ? dtype : self->to.dtype, shape, FALSE, error))
    return FALSE;
  if (open && !dtype &&
      !retype(&wanted, usual_type(self->to.storage.nbytes / npu_tensor_count(&wanted)), error))
    return FALSE;
  if (wanted.storage.nbytes != self->to.storage.nbytes ||
      (self->typed && wanted.dtype != self->to.dtype) ||
      (!open && npu_dtype_size(wanted.dtype) != npu_dtype_size(self->to.dtype)))
    return refuse_input(&wanted, self, error);
  if (open && !remake(&self->from, wanted.dtype, shape, FALSE, error))
    return FALSE;
  if (!self->typed)
    self->from.dtype = wanted.dtype;
  self->typed |= dtype != SIMA_EV_DTYPE_INVALID;
  return remake(&self->to, wanted.dtype, shape, FALSE, error);
}

gboolean npu_flow_reshape(NpuFlow *self, const NpuMpkShape *shape, GError **error) {
  return self->tiled || npu_flow_expect(self, shape, SIMA_EV_DTYPE_INVALID, error);
}

/* Finds the strides with which @shape walks @view's elements in order. Each new axis must lie
 * within a run of old ones that follow each other without a gap. */
static gboolean restride(const sima_ev_strided_desc *view, const NpuMpkShape *shape, gint64 element,
                         gint64 *strides) {
  gint64 run = 1, stride = element;
  guint old = view->rank;

  for (guint i = shape->rank; i-- > 0;) {
    while (run % shape->sizes[i] != 0) {
      if (old-- == 0)
        return FALSE;
      if (run == 1 && view->sizes[old] > 1)
        stride = view->strides_bytes[old];
      else if (view->sizes[old] > 1 && view->strides_bytes[old] != stride * run)
        return FALSE;
      run *= view->sizes[old];
    }
    strides[i] = stride;
    stride *= shape->sizes[i];
    run /= shape->sizes[i];
  }
  return TRUE;
}

/* Gives the window the shape that the stages have given the result. */
static gboolean conform(NpuFlow *self, GError **error) {
  const sima_ev_tensor_desc old = self->from;
  NpuMpkShape shape = shape_of(&self->to);

  if (has_shape(&old, &shape))
    return TRUE;
  if (!remake(&self->from, old.dtype, &shape, FALSE, error))
    return FALSE;
  self->from.storage = old.storage;
  if (old.physical_kind != SIMA_EV_LAYOUT_STRIDED ||
      !restride(&old.physical.strided, &shape, (gint64)npu_dtype_size(old.dtype),
                self->from.physical.strided.strides_bytes))
    return cannot_fuse(error, "follows a reshape that moves values between tiles or padded rows");
  return TRUE;
}

static void slice_scales(sima_ev_tensor_desc *desc, gint64 first, gint64 count) {
  if (!is_per_axis(desc))
    return;
  desc->quant.scale_addr += first * sizeof(gfloat);
  desc->quant.zero_point_addr += first * sizeof(gint32);
  desc->quant.param_count = count;
}

static gboolean slice_strides(sima_ev_tensor_desc *view, const NpuMpkShape *begin,
                              const NpuMpkShape *shape, GError **error) {
  const sima_ev_tensor_desc old = *view;
  guint64 skipped = 0, nbytes;

  if (!remake(view, old.dtype, shape, FALSE, error))
    return FALSE;
  for (guint i = 0; i < shape->rank; i++) {
    view->physical.strided.strides_bytes[i] = old.physical.strided.strides_bytes[i];
    skipped += begin->sizes[i] * old.physical.strided.strides_bytes[i];
  }
  if (!npu_tensor_measure(view, &nbytes, error))
    return FALSE;
  view->storage.storage_offset_bytes += (gint64)skipped;
  view->storage.nbytes = MIN(nbytes, old.storage.nbytes - skipped);
  return TRUE;
}

/* Dropped channels can be read as the padding of the last block. */
static gboolean slice_tiles(sima_ev_tensor_desc *view, const NpuMpkShape *begin,
                            const NpuMpkShape *shape, GError **error) {
  const sima_ev_tensor_desc old = *view;
  guint last = shape->rank - 1;
  gint64 tile = old.physical.tiled.tile_sizes[last];
  gint64 before = (old.logical.sizes[last] - 1) / tile * tile; /* the last tile */
  gint64 had = old.logical.sizes[last] - before, kept = shape->sizes[last] - before;
  NpuLayout layout;

  if (!npu_tensor_get_layout(&old, &layout) || begin->sizes[last] != 0 ||
      memcmp(old.logical.sizes, shape->sizes, last * sizeof(gint64)) != 0 ||
      old.physical.tiled.inner_block[last] != BLOCK || kept < 1 ||
      (kept - 1) / BLOCK != (had - 1) / BLOCK)
    return cannot_fuse(error,
                       "takes more from a tiled tensor than the end of its last 16 channels");
  layout.kind = old.physical.tiled.flags & SIMA_EV_TILED_CHANNEL_BLOCKS ? NPU_LAYOUT_BLOCKED
                                                                        : NPU_LAYOUT_PADDED;
  return remake(view, old.dtype, shape, TRUE, error) && npu_tensor_set_layout(view, &layout, error);
}

gboolean npu_flow_slice(NpuFlow *self, const NpuMpkShape *begin, const NpuMpkShape *end,
                        GError **error) {
  NpuMpkShape shape = shape_of(&self->to);
  guint last = shape.rank - 1;

  if (begin->rank != shape.rank || end->rank != shape.rank)
    return npu_fail(error, NPU_ERROR_INVALID, "needs a begin and an end for each of its %u axes",
                    shape.rank);
  for (guint i = 0; i < shape.rank; i++) {
    if (begin->sizes[i] >= end->sizes[i] || end->sizes[i] > shape.sizes[i])
      return npu_fail(error, NPU_ERROR_INVALID,
                      "takes " U64 " to " U64 " from axis %u, whose size is " U64,
                      (guint64)begin->sizes[i], (guint64)end->sizes[i], i, (guint64)shape.sizes[i]);
    shape.sizes[i] = end->sizes[i] - begin->sizes[i];
  }
  if (has_shape(&self->to, &shape))
    return TRUE;
  if (!conform(self, error))
    return FALSE;
  slice_scales(&self->from, begin->sizes[last], shape.sizes[last]);
  slice_scales(&self->to, begin->sizes[last], shape.sizes[last]);
  return remake(&self->to, self->to.dtype, &shape, FALSE, error) &&
         (self->from.physical_kind == SIMA_EV_LAYOUT_TILED ? slice_tiles : slice_strides)(
             &self->from, begin, &shape, error);
}

gboolean npu_flow_cast(NpuFlow *self, sima_ev_dtype dtype, GError **error) {
  self->typed = TRUE;
  if (dtype == self->to.dtype)
    return TRUE;
  if (!npu_dtype_is_float(dtype))
    return cannot_fuse(error, "casts to an integer type, and does not say how that rounds");
  if (self->rounded)
    return cannot_fuse(error, "converts values that have been rounded already");
  self->rounded = dtype != SIMA_EV_DTYPE_FP32;
  return retype(&self->to, dtype, error);
}

static gboolean set_quant(sima_ev_tensor_desc *desc, const NpuMpkQuant *quant, GError **error) {
  guint last = desc->logical.rank - 1;

  if (npu_dtype_is_float(desc->dtype))
    return npu_fail(error, NPU_ERROR_INVALID, "needs an integer type, not %s",
                    npu_dtype_name(desc->dtype));
  if (quant->count != 1 && quant->count != desc->logical.sizes[last])
    return npu_fail(error, NPU_ERROR_INVALID, "has %u channel_params for " U64 " channels",
                    quant->count, (guint64)desc->logical.sizes[last]);
  if (quant->count == 1)
    desc->quant = (sima_ev_quant_desc){.scheme = SIMA_EV_QUANT_PER_TENSOR_AFFINE,
                                       .scale = quant->scales[0],
                                       .zero_point = quant->zero_points[0]};
  else
    desc->quant = (sima_ev_quant_desc){.scheme = SIMA_EV_QUANT_PER_AXIS_AFFINE,
                                       .quant_axis = last,
                                       .scale_addr = (guintptr)quant->scales,
                                       .zero_point_addr = (guintptr)quant->zero_points,
                                       .param_count = quant->count};
  if (npu_tensor_validate(desc, error))
    return TRUE;
  g_prefix_error(error, "has wrong channel_params: ");
  return FALSE;
}

gboolean npu_flow_quantize(NpuFlow *self, sima_ev_dtype dtype, const NpuMpkQuant *quant,
                           sima_ev_round_mode rounding, GError **error) {
  if (self->origin->from_device)
    return cannot_fuse(error, "quantises what the accelerator gives");
  if (self->rounded)
    return cannot_fuse(error, "converts values that have been rounded already");
  self->typed = self->rounded = TRUE;
  self->rounding = rounding;
  self->multiplier = quant->count == 1 ? quant->multiplier : 0;
  return retype(&self->to, dtype, error) && set_quant(&self->to, quant, error);
}

gboolean npu_flow_dequantize(NpuFlow *self, const NpuMpkQuant *quant, GError **error) {
  gsize element = npu_dtype_size(self->from.dtype);
  gint64 channels = self->to.logical.sizes[self->to.logical.rank - 1];

  if (!self->origin->from_device)
    return cannot_fuse(error, "dequantises ahead of the accelerator");
  if (self->from.dtype != self->to.dtype)
    return cannot_fuse(error, "dequantises values that have been converted already");
  if (!self->typed && element > 1)
    self->from.dtype = element == 2 ? SIMA_EV_DTYPE_INT16 : SIMA_EV_DTYPE_INT32;
  self->typed = TRUE;
  if (quant->count > 1 && self->from.logical.sizes[self->from.logical.rank - 1] != channels &&
      !conform(self, error))
    return FALSE;
  return set_quant(&self->from, quant, error) && retype(&self->to, SIMA_EV_DTYPE_FP32, error);
}

static gboolean make_tiles(sima_ev_tensor_desc *desc, sima_ev_dtype dtype, const NpuMpkShape *frame,
                           const NpuLayout *layout, GError **error) {
  if (!name_axes(frame->rank, TRUE))
    return cannot_fuse(error, "tiles a frame of more than five axes");
  if (!remake(desc, dtype, frame, TRUE, error))
    return FALSE;
  if (npu_tensor_set_layout(desc, layout, error))
    return TRUE;
  g_prefix_error(error, "has wrong tiles: ");
  return FALSE;
}

gboolean npu_flow_tessellate(NpuFlow *self, const NpuLayout *layout, GError **error) {
  NpuMpkShape frame = shape_of(&self->to);

  if (self->origin->from_device)
    return cannot_fuse(error, "tiles what the accelerator gives");
  self->tiled = TRUE;
  return (npu_tensor_is_dense(&self->from) || conform(self, error)) &&
         make_tiles(&self->to, self->to.dtype, &frame, layout, error);
}

gboolean npu_flow_detessellate(NpuFlow *self, const NpuMpkShape *frame, sima_ev_dtype dtype,
                               const NpuLayout *layout, GError **error) {
  guint64 given = self->to.storage.nbytes;

  if (!self->origin->from_device || !npu_flow_is_untouched(self))
    return cannot_fuse(error, "reads tiles that do not come straight from the accelerator");
  if (!make_tiles(&self->from, dtype, frame, layout, error))
    return FALSE;
  if (self->from.storage.nbytes != given)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "reads tiles that take " U64 " bytes, but is given " U64,
                    self->from.storage.nbytes, given);
  self->typed = TRUE;
  return remake(&self->to, dtype, frame, FALSE, error);
}
