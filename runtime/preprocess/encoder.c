#include "runtime/preprocess/encoder.h"

#include <math.h>
#include <string.h>

#include "runtime/tensor/converter.h"
#include "runtime/tensor/tensor.h"

#define N_ENTRIES (NPU_PAD_ENTRY + 1)

/* The converter makes the table, so its bits are those of a separate quantise or cast stage. */
static gboolean fill_table(NpuEncoder *self, gint channel, gfloat scale, gfloat bias,
                           const SimaPluginProcessCvuStagePayload *payload,
                           const sima_ev_tensor_desc *output, GError **error) {
  const gint64 length = N_ENTRIES;
  sima_ev_tensor_desc from, to;
  gfloat values[N_ENTRIES];
  for (gint i = 0; i < N_ENTRIES; i++) {
    values[i] = fmaf(i == NPU_PAD_ENTRY ? payload->pad : (gfloat)i, scale, bias);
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

static gboolean tables_flip(const NpuEncoder *self, gint n_channels) {
  for (gint i = 0; i < n_channels * 256; i++) {
    if (self->tables[i / 256][i % 256] != (i % 256 ^ self->tables[0][0]))
      return FALSE;
  }
  return TRUE;
}

/* Whether the pixels are plain arrays of all channels, or of one each. */
static gboolean is_plain(const NpuEncoder *self) {
  for (gint i = 0; i < self->canvas->n_layers; i++) {
    const NpuLayer *layer = &self->canvas->layers[i];
    if (layer->pixel_bytes != layer->n_channels * self->element || layer->byte_stride != 1 ||
        layer->n_channels == 2)
      return FALSE;
  }
  return TRUE;
}

static void plan_store(NpuEncoder *self, guint32 dtype) {
  NpuStore *store = &self->store;
  self->direct = is_plain(self) && (self->element == 1 || npu_dtype_is_float(dtype));
  if (!self->direct)
    return;
  store->kind = dtype == SIMA_EV_DTYPE_FP32            ? NPU_STORE_FP32
                : dtype == SIMA_EV_DTYPE_FP16          ? NPU_STORE_FP16
                : dtype == SIMA_EV_DTYPE_BF16          ? NPU_STORE_BF16
                : tables_flip(self, store->n_channels) ? NPU_STORE_FLIPPED
                                                       : NPU_STORE_BYTES;
  store->packed = self->canvas->layers[0].n_channels == 3;
  store->flip = self->tables[0][0];
  for (gint c = 0; c < 3; c++)
    store->tables[c] = self->tables[c];
}

static void put_value(const NpuEncoder *self, const NpuLayer *layer, gint c, gint entry,
                      guint8 *pixel) {
  const guint8 *value = self->tables[layer->first_channel + c] + entry * self->element;
  for (gsize b = 0; b < self->element; b++)
    pixel[layer->offsets[c] + b * layer->byte_stride] = value[b];
}

static void plan_words(NpuEncoder *self) {
  const NpuLayer *layer = self->canvas->layers;
  self->has_words = layer->n_channels == 3 &&
                    layer->offsets[2] + (self->element - 1) * layer->byte_stride < sizeof(guint64);
  for (gint i = 0; i < 3 * 256 && self->has_words; i++)
    put_value(self, layer, i / 256, i % 256, (guint8 *)&self->words[i / 256][i % 256]);
}

gboolean npu_encoder_init(NpuEncoder *self, const SimaPluginProcessCvuStagePayload *payload,
                          const sima_ev_tensor_desc *output, const NpuCanvas *canvas,
                          GError **error) {
  gfloat *scales = self->store.scales, *biases = self->store.biases;
  if (output->quant.scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE && output->quant.param_count > 1 &&
      output->logical.axis_semantics[output->quant.quant_axis] != SIMA_EV_AXIS_C)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "preprocess quantises per tensor or per channel, not along axis %u",
                    output->quant.quant_axis);
  *self = (NpuEncoder){canvas, npu_dtype_size(output->dtype),
                       .store.n_channels = payload->color == NPU_COLOR_GRAY ? 1 : 3};
  for (gint c = 0; c < self->store.n_channels; c++) {
    scales[c] = ((gdouble)payload->range[1] - payload->range[0]) / 255 / payload->std[c];
    biases[c] = ((gdouble)payload->range[0] - payload->mean[c]) / payload->std[c];
    if (!fill_table(self, c, scales[c], biases[c], payload, output, error))
      return FALSE;
  }
  plan_store(self, output->dtype);
  plan_words(self);
  return TRUE;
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

static void write_words(const NpuEncoder *self, gsize stride, guint8 *const levels[3], guint8 *out,
                        gint n) {
  const guint8 *a = levels[0], *b = levels[1], *c = levels[2];
  for (gint i = 0; i < n; i++, out += stride) {
    const guint64 word = self->words[0][a[i]] | self->words[1][b[i]] | self->words[2][c[i]];
    memcpy(out, &word, sizeof word);
  }
}

void npu_encoder_write(const NpuEncoder *self, const NpuLayer *layer, guint8 *const levels[3],
                       guint8 *out, gint n) {
  if (self->has_words)
    write_words(self, layer->pixel_bytes, levels, out, n);
  else
    write_by_table(self, layer, levels + layer->first_channel, out, n);
}

void npu_encoder_write_border(const NpuEncoder *self, const NpuLayer *layer, guint8 *out, gsize n) {
  for (gsize i = 0; i < n; i++, out += layer->pixel_bytes) {
    for (gint c = 0; c < layer->n_channels; c++)
      put_value(self, layer, c, NPU_PAD_ENTRY, out);
  }
}
