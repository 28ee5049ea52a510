#include "runtime/preprocess/pixels.h"

#include <math.h>

static const NpuPixels formats[] = {
    [NPU_PIXEL_NV12] = {NPU_MODEL_YUV, 2, {{0, {1, 1}}, {1, {2, 2, {0, 1}}}}, TRUE, TRUE},
    [NPU_PIXEL_NV21] = {NPU_MODEL_YUV, 2, {{0, {1, 1}}, {1, {2, 2, {1, 0}}}}, TRUE, TRUE},
    [NPU_PIXEL_I420] = {NPU_MODEL_YUV, 3, {{0, {1, 1}}, {1, {1, 1}}, {2, {1, 1}}}, TRUE, TRUE},
    [NPU_PIXEL_Y42B] = {NPU_MODEL_YUV, 3, {{0, {1, 1}}, {1, {1, 1}}, {2, {1, 1}}}, TRUE},
    [NPU_PIXEL_Y444] = {NPU_MODEL_YUV, 3, {{0, {1, 1}}, {1, {1, 1}}, {2, {1, 1}}}},
    [NPU_PIXEL_YUY2] = {NPU_MODEL_YUV, 2, {{0, {1, 2, {0}}}, {0, {2, 4, {1, 3}}}}, TRUE},
    [NPU_PIXEL_UYVY] = {NPU_MODEL_YUV, 2, {{0, {1, 2, {1}}}, {0, {2, 4, {0, 2}}}}, TRUE},
    [NPU_PIXEL_RGB] = {NPU_MODEL_RGB, 1, {{0, {3, 3, {0, 1, 2}}}}},
    [NPU_PIXEL_BGR] = {NPU_MODEL_RGB, 1, {{0, {3, 3, {2, 1, 0}}}}},
    [NPU_PIXEL_RGBX] = {NPU_MODEL_RGB, 1, {{0, {3, 4, {0, 1, 2}}}}},
    [NPU_PIXEL_BGRX] = {NPU_MODEL_RGB, 1, {{0, {3, 4, {2, 1, 0}}}}},
    [NPU_PIXEL_XRGB] = {NPU_MODEL_RGB, 1, {{0, {3, 4, {1, 2, 3}}}}},
    [NPU_PIXEL_XBGR] = {NPU_MODEL_RGB, 1, {{0, {3, 4, {3, 2, 1}}}}},
    [NPU_PIXEL_GRAY8] = {NPU_MODEL_GRAY, 1, {{0, {1, 1}}}},
};

gint npu_pixels_count_row_bytes(const NpuPixels *format, gint part, gint width) {
  return (part > 0 && format->half_width ? (width + 1) / 2 : width) *
         format->parts[part].packing.step;
}

gboolean npu_pixels_check(const NpuImage *image, GError **error) {
  const gdouble kr = image->format.kr, kb = image->format.kb;
  if ((guint)image->format.format >= G_N_ELEMENTS(formats))
    return npu_fail(error, NPU_ERROR_INVALID, "%d is not a pixel format", image->format.format);
  const NpuPixels *format = &formats[image->format.format];
  if (format->model == NPU_MODEL_YUV && !(kr > 0 && kb > 0 && kr + kb <= 0.5))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "the frame's luma weights are not those of a YUV matrix\n"
                    "hint: state the colorimetry in the caps, such as bt601 or bt709");
  for (gint i = 0; i < format->n_parts; i++) {
    const gint plane = format->parts[i].plane;
    const gint row_bytes = npu_pixels_count_row_bytes(format, i, image->format.width);
    if (!image->planes[plane])
      return npu_fail(error, NPU_ERROR_INVALID, "the frame lacks plane %d", plane);
    if (ABS(image->strides[plane]) < row_bytes)
      return npu_fail(error, NPU_ERROR_INVALID,
                      "plane %d of the frame has a stride of %td bytes, but its rows take %d",
                      plane, image->strides[plane], row_bytes);
  }
  return TRUE;
}

static gint16 to_gain(gdouble gain) {
  return (gint16)lrint(gain * NPU_GAIN_ONE);
}

static NpuMatrix plan_matrix(NpuColorModel model, NpuColor color, const NpuImageFormat *format) {
  const gboolean full = format->full_range || model == NPU_MODEL_RGB;
  const gdouble luma = full ? 1 : 255 / 219.0, chroma = full ? 2 : 2 * 255 / 224.0;
  /* Samples are centred on level 128, and the extra half rounds to the nearest level. */
  NpuMatrix matrix = {
      .identity = model == NPU_MODEL_RGB && color != NPU_COLOR_GRAY,
      .offset = (gint16)lrint(((full ? 128 : 128 - 16) * luma + 0.5) * NPU_OFFSET_ONE),
      .gain = to_gain(model == NPU_MODEL_RGB ? 0.299 : luma),
  };
  if (model == NPU_MODEL_RGB) {
    matrix.middle[0] = to_gain(0.587);
    matrix.middle[1] = to_gain(0.114);
  } else if (model == NPU_MODEL_YUV && color != NPU_COLOR_GRAY) {
    const gdouble first = color == NPU_COLOR_BGR ? format->kb : format->kr;
    const gdouble last = color == NPU_COLOR_BGR ? format->kr : format->kb, kg = 1 - first - last;
    matrix.first = to_gain(chroma * (1 - first));
    matrix.middle[0] = to_gain(-chroma * (1 - last) * last / kg);
    matrix.middle[1] = to_gain(-chroma * (1 - first) * first / kg);
    matrix.last = to_gain(chroma * (1 - last));
  }
  return matrix;
}

static void swap(gint *a, gint *b) {
  const gint was = *a;
  *a = *b;
  *b = was;
}

/* Gray needs no chroma, and BGR is RGB with red and blue, or U and V, exchanged. */
static NpuPixels adapt_format(NpuPixels format, NpuColor color) {
  NpuPixelPart *parts = format.parts;
  if (color == NPU_COLOR_GRAY)
    format.n_parts = 1;
  if (color == NPU_COLOR_BGR && format.model == NPU_MODEL_RGB)
    swap(&parts[0].packing.offsets[0], &parts[0].packing.offsets[2]);
  if (color == NPU_COLOR_BGR && format.n_parts == 2)
    swap(&parts[1].packing.offsets[0], &parts[1].packing.offsets[1]);
  if (color == NPU_COLOR_BGR && format.n_parts == 3)
    swap(&parts[1].plane, &parts[2].plane);
  return format;
}

NpuPixels npu_pixels_plan(const NpuImageFormat *format, NpuColor color) {
  NpuPixels pixels = adapt_format(formats[format->format], color);
  pixels.matrix = plan_matrix(pixels.model, color, format);
  return pixels;
}
