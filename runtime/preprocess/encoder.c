#include "runtime/preprocess/encoder.h"

#include <math.h>
#include <stdalign.h>
#include <string.h>

#include "runtime/converter.h"
#include "runtime/preprocess/source.h"
#include "runtime/tensor.h"

#define N_ENTRIES (NPU_PAD_ENTRY + 1)

/* The converter makes the table, so its bits are those of a separate quantise or cast stage. */
static gboolean fill_table(NpuEncoder *self, gint channel,
                           const SimaPluginProcessCvuStagePayload *payload,
                           const sima_ev_tensor_desc *output, GError **error) {
  const gint64 length = N_ENTRIES;
  sima_ev_tensor_desc from, to;
  gfloat values[N_ENTRIES];
  for (gint i = 0; i < N_ENTRIES; i++) {
    values[i] = (i == NPU_PAD_ENTRY ? payload->pad : (gfloat)i) * self->scales[channel] +
                self->biases[channel];
    if (!isfinite(values[i]))
      return npu_fail(error, NPU_ERROR_INVALID,
                      "range, mean and std do not give finite values for channel %d\n"
                      "hint: std must not be zero",
                      channel);
  }
  if (!npu_tensor_init(&from, SIMA_EV_DTYPE_FP32, 1, &length, NULL, error) ||
      !npu_tensor_init(&to, output->dtype, 1, &length, NULL, error))
    return FALSE;
  to.quant = output->quant;
  if (output->quant.scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE) {
    const gint i = output->quant.param_count > 1 ? channel : 0;
    to.quant = (sima_ev_quant_desc){
        .scheme = SIMA_EV_QUANT_PER_TENSOR_AFFINE,
        .scale = ((const gfloat *)(guintptr)output->quant.scale_addr)[i],
        .zero_point = ((const gint32 *)(guintptr)output->quant.zero_point_addr)[i],
    };
  }
  const gfloat multiplier = payload->quant.multipliers_len ? payload->quant.multipliers[0] : 0;
  g_autoptr(NpuConverter) converter =
      npu_converter_new(&from, &to, payload->quant.rounding, multiplier, error);
  if (converter)
    npu_converter_run(converter, values, self->tables[channel]);
  return converter != NULL;
}

gboolean npu_encoder_init(NpuEncoder *self, const NpuPreprocessKernels *kernels,
                          const SimaPluginProcessCvuStagePayload *payload,
                          const sima_ev_tensor_desc *output, GError **error) {
  const gint n_channels = payload->color == NPU_COLOR_GRAY ? 1 : 3;
  if (output->quant.scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE && output->quant.param_count > 1 &&
      output->logical.axis_semantics[output->quant.quant_axis] != SIMA_EV_AXIS_C)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "preprocess quantises per tensor or per channel, not along axis %u",
                    output->quant.quant_axis);
  *self = (NpuEncoder){.kernels = kernels,
                       .element = npu_dtype_size(output->dtype),
                       .floats = output->dtype == SIMA_EV_DTYPE_FP32};
  for (gint c = 0; c < n_channels; c++) {
    self->scales[c] = ((gdouble)payload->range[1] - payload->range[0]) / 255 / payload->std[c];
    self->biases[c] = ((gdouble)payload->range[0] - payload->mean[c]) / payload->std[c];
    if (!fill_table(self, c, payload, output, error))
      return FALSE;
  }
  for (gint c = 0; c < 3; c++) {
    for (gint i = 0; i < NPU_NORMALIZE_PERIOD; i++) {
      self->planar[c].scale[i] = self->scales[c];
      self->planar[c].bias[i] = self->biases[c];
      self->packed.scale[i] = self->scales[i % 3];
      self->packed.bias[i] = self->biases[i % 3];
    }
  }
  self->flip = self->tables[0][0];
  self->flips = TRUE;
  for (gint i = 0; i < n_channels * 256; i++)
    self->flips &= self->tables[i / 256][i % 256] == (i % 256 ^ self->flip);
  return TRUE;
}

gboolean npu_encoder_fills_pixels(const NpuEncoder *self, const NpuLayer *layer) {
  return layer->pixel_bytes == layer->n_channels * self->element;
}

static inline void spread(const guint8 *table, const guint8 *levels, gint n, gsize element,
                          gsize size, guint8 *out, gsize stride) {
  for (gint i = 0; i < n; i++)
    memcpy(out + i * stride, table + levels[i] * element, size);
}

/* Serves any type and any form of pixel. */
static void write_by_table(const NpuEncoder *self, const NpuLayer *layer, guint8 *const levels[],
                           guint8 *out, gint n) {
  const gsize element = self->element, stride = layer->pixel_bytes;
  for (gint c = 0; c < layer->n_channels; c++) {
    const guint8 *table = self->tables[layer->first_channel + c];
    guint8 *to = out + layer->offsets[c];
    if (layer->byte_stride == 1 && element == 2) {
      spread(table, levels[c], n, 2, 2, to, stride);
    } else if (layer->byte_stride == 1 && element == 4) {
      spread(table, levels[c], n, 4, 4, to, stride);
    } else {
      for (gsize b = 0; b < element; b++)
        spread(table + b, levels[c], n, element, 1, to + b * layer->byte_stride, stride);
    }
  }
}

static void write_bytes(const NpuEncoder *self, const NpuLayer *layer, guint8 *const levels[],
                        guint8 *out, gint n) {
  const guint8 flip = self->flips ? self->flip : 0;
  for (gint c = 0; c < layer->n_channels && !self->flips; c++)
    self->kernels->look_up(self->tables[layer->first_channel + c], levels[c], n);
  if (layer->n_channels == 1)
    self->kernels->store_plane(levels[0], flip, out, n);
  else
    self->kernels->store_pixels(levels, flip, out, n);
}

static void write_floats(const NpuEncoder *self, const NpuLayer *layer, guint8 *const levels[],
                         guint8 *out, gint n) {
  alignas(64) guint8 packed[3 * NPU_CHUNK];
  if (layer->n_channels == 1) {
    self->kernels->store_floats(&self->planar[layer->first_channel], levels[0], out, n);
  } else {
    self->kernels->store_pixels(levels, 0, packed, n);
    self->kernels->store_floats(&self->packed, packed, out, 3 * n);
  }
}

void npu_encoder_write(const NpuEncoder *self, const NpuLayer *layer, guint8 *const levels[3],
                       guint8 *out, gint n) {
  const gboolean plain =
      npu_encoder_fills_pixels(self, layer) && layer->byte_stride == 1 && layer->n_channels != 2;
  if (plain && self->element == 1)
    write_bytes(self, layer, levels + layer->first_channel, out, n);
  else if (plain && self->floats)
    write_floats(self, layer, levels + layer->first_channel, out, n);
  else
    write_by_table(self, layer, levels + layer->first_channel, out, n);
}

void npu_encoder_write_border(const NpuEncoder *self, const NpuLayer *layer, guint8 *out, gsize n) {
  for (gsize i = 0; i < n; i++, out += layer->pixel_bytes) {
    for (gint c = 0; c < layer->n_channels; c++) {
      const guint8 *value = self->tables[layer->first_channel + c] + NPU_PAD_ENTRY * self->element;
      for (gsize b = 0; b < self->element; b++)
        out[layer->offsets[c] + b * layer->byte_stride] = value[b];
    }
  }
}
