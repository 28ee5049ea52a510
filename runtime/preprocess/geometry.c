#include "runtime/preprocess/geometry.h"

#include <math.h>

#include "runtime/preprocess/preprocess.h"
#include "runtime/tensor/tensor.h"

const gchar *const *npu_preprocess_meta_fields(void) {
  static const gchar *const fields[] = {
      "preproc_original_width",
      "preproc_original_height",
      "preproc_resized_width",
      "preproc_resized_height",
      "preproc_scaled_width",
      "preproc_scaled_height",
      "preproc_pad_left",
      "preproc_pad_right",
      "preproc_pad_top",
      "preproc_pad_bottom",
      "preproc_resize_mode",
      "preproc_color_in",
      "preproc_color_out",
      "preproc_normalize",
      "preproc_quantize",
      "preproc_tessellate",
      "preproc_affine_m00",
      "preproc_affine_m01",
      "preproc_affine_m02",
      "preproc_affine_m10",
      "preproc_affine_m11",
      "preproc_affine_m12",
      NULL,
  };
  return fields;
}

static gboolean check_frame(const NpuImageFormat *format, const NpuRect *region, GError **error) {
  if (format->width < 1 || format->height < 1)
    return npu_fail(error, NPU_ERROR_INVALID, "a frame of %dx%d has no pixels", format->width,
                    format->height);
  if (format->width > NPU_MAX_IMAGE_SIDE || format->height > NPU_MAX_IMAGE_SIDE)
    return npu_fail(error, NPU_ERROR_LIMIT, "the frame is %dx%d, and the limit for a side is %d",
                    format->width, format->height, NPU_MAX_IMAGE_SIDE);
  if (format->par_n < 1 || format->par_d < 1)
    return npu_fail(error, NPU_ERROR_INVALID, "the pixel aspect ratio %d/%d is not positive",
                    format->par_n, format->par_d);
  if (region->x < 0 || region->y < 0 || region->width < 1 || region->height < 1 ||
      region->width > format->width - region->x || region->height > format->height - region->y)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "the region %dx%d at %d,%d is empty or not inside the %dx%d frame",
                    region->width, region->height, region->x, region->y, format->width,
                    format->height);
  return TRUE;
}

/* One axis of the result, besides its NpuAxis. */
typedef struct {
  gint canvas, pad;
  gdouble unit; /* the frame's pixels in one of the canvas */
} Side;

/* @shown is the region's length in square pixels, and @ratio scales that. The products are the ones
 * that Ultralytics and YOLOX round, and like them a letterbox maps back by the unrounded ratio. */
static void place(const SimaPluginProcessCvuStagePayload *payload, gdouble shown, gdouble ratio,
                  NpuAxis *axis, Side *side) {
  const gboolean centred = payload->align == NPU_ALIGN_CENTER;
  const gdouble exact = shown * ratio;
  switch (payload->resize) {
  case NPU_RESIZE_LETTERBOX:
    axis->scaled = CLAMP(centred ? nearbyint(exact) : floor(exact), 1, side->canvas);
    break;
  case NPU_RESIZE_CROP:
    axis->scaled = MAX(nearbyint(exact), side->canvas);
    axis->cropped = floor((axis->scaled - side->canvas) / 2);
    break;
  case NPU_RESIZE_STRETCH:
    axis->scaled = side->canvas;
    break;
  case NPU_RESIZE_NONE:
    axis->scaled = MAX(nearbyint(axis->span), 1);
    break;
  case NPU_RESIZE_FIT_HEIGHT: /* PaddleOCR rounds up */
    axis->scaled = CLAMP(ceil(exact - 1e-4), 1, side->canvas);
    break;
  }
  axis->count = (gint)MIN(axis->scaled, side->canvas);
  side->pad =
      centred && payload->resize != NPU_RESIZE_FIT_HEIGHT ? (side->canvas - axis->count) / 2 : 0;
  side->unit =
      axis->span / (payload->resize == NPU_RESIZE_LETTERBOX && exact >= 1 ? exact : axis->scaled);
}

/* timm's size before the centre is cut. The slack keeps 224 / (224 / 232.0f) from being 231. */
static gdouble size_before_crop(gint canvas, gfloat fraction) {
  return floor(canvas / (gdouble)fraction * (1 + 1e-6));
}

static void keep_centre(gdouble scaled, NpuAxis *axis, Side *side) {
  axis->scaled = MAX(scaled, side->canvas);
  axis->cropped = nearbyint((axis->scaled - side->canvas) / 2);
  axis->count = side->canvas;
  side->unit = axis->span / axis->scaled;
}

/* torchvision's Resize, for a square, truncates the longer side. timm's own, for the rest, rounds.
 */
static void place_fraction(const SimaPluginProcessCvuStagePayload *payload, gdouble shown_width,
                           NpuGeometry *self, Side *x, Side *y) {
  const gdouble shown_height = self->y.span;
  gdouble width = size_before_crop(x->canvas, payload->crop_fraction);
  gdouble height = size_before_crop(y->canvas, payload->crop_fraction);
  if (payload->resize == NPU_RESIZE_CROP && width != height) {
    const gdouble ratio = MIN(shown_width / width, shown_height / height);
    width = nearbyint(shown_width / ratio);
    height = nearbyint(shown_height / ratio);
  } else if (payload->resize == NPU_RESIZE_CROP && shown_width > shown_height) {
    width = floor(height * shown_width / shown_height);
  } else if (payload->resize == NPU_RESIZE_CROP) {
    height = floor(width * shown_height / shown_width);
  }
  keep_centre(width, &self->x, x);
  keep_centre(height, &self->y, y);
}

static gboolean normalizes(const SimaPluginProcessCvuStagePayload *payload) {
  for (gint c = 0; c < (payload->color == NPU_COLOR_GRAY ? 1 : 3); c++) {
    if (payload->mean[c] != 0 || payload->std[c] != 1)
      return TRUE;
  }
  return payload->range[0] != 0 || payload->range[1] != 255;
}

static gdouble find_ratio(NpuResize resize, gdouble across, gdouble down) {
  return resize == NPU_RESIZE_FIT_HEIGHT ? down
         : resize == NPU_RESIZE_CROP     ? MAX(across, down)
                                         : MIN(across, down);
}

/* Places the two spans. @slack enlarges the ratio. */
static gboolean place_both(NpuGeometry *self, const SimaPluginProcessCvuStagePayload *payload,
                           gdouble shown_width, gdouble slack, Side *x, Side *y, GError **error) {
  const gdouble width = nearbyint(self->x.span), height = nearbyint(self->y.span);
  if (payload->resize == NPU_RESIZE_NONE && (width > x->canvas || height > y->canvas))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "a %.0fx%.0f picture does not fit the model's %dx%d input with "
                    "\"resize: none\"\n"
                    "hint: give the model a larger input, or use \"resize: letterbox\"",
                    width, height, x->canvas, y->canvas);

  const gdouble ratio =
      find_ratio(payload->resize, x->canvas / shown_width, y->canvas / self->y.span) * (1 + slack);
  if (payload->crop_fraction != 0) {
    place_fraction(payload, shown_width, self, x, y);
  } else {
    place(payload, shown_width, ratio, &self->x, x);
    place(payload, self->y.span, ratio, &self->y, y);
  }
  return TRUE;
}

/* Leaves to the border those pixels whose centres are outside what may be read. */
static void trim(NpuAxis *axis, Side *side) {
  const gdouble origin = (axis->start - axis->from) / side->unit - axis->cropped - 0.5;
  const gint first = (gint)CLAMP(ceil(origin), 0, axis->count);
  const gint end = (gint)CLAMP(ceil(origin + axis->length / side->unit), first, axis->count);
  axis->cropped += first;
  axis->count = end - first;
  side->pad += first;
}

static gboolean place_cut(NpuGeometry *self, const SimaPluginProcessCvuStagePayload *payload,
                          const NpuCut *cut, gdouble aspect, Side *x, Side *y, GError **error) {
  static const SimaPluginProcessCvuStagePayload stretch = {.resize = NPU_RESIZE_STRETCH};
  if (!npu_cut_is_sound(cut))
    return npu_fail(error, NPU_ERROR_INVALID, "a cut of %gx%g at %g,%g is empty or too large",
                    cut->width, cut->height, cut->x, cut->y);
  self->x.from = (cut->x - cut->width / 2) / aspect;
  self->x.span = cut->width / aspect;
  self->y.from = cut->y - cut->height / 2;
  self->y.span = cut->height;
  /* No other library's rounding is to be matched here, so a side that fits loses no pixel. */
  if (!place_both(self, cut->fills ? &stretch : payload, cut->width, 1e-12, x, y, error))
    return FALSE;
  x->unit = self->x.span / self->x.scaled;
  y->unit = self->y.span / self->y.scaled;

  NpuGeometry trimmed = *self;
  Side sides[2] = {*x, *y};
  trim(&trimmed.x, &sides[0]);
  trim(&trimmed.y, &sides[1]);
  /* The nearest pixel of a plain resize is half a step early, which a cut has no cause to be. */
  self->warped = cut->angle != 0 || payload->scaling == NPU_SCALING_NEAREST || !trimmed.x.count ||
                 !trimmed.y.count;
  if (!self->warped) {
    self->x = trimmed.x;
    self->y = trimmed.y;
    *x = sides[0];
    *y = sides[1];
  }
  return TRUE;
}

/* Follows @affine by the turn about the cut's centre. */
static void turn(gdouble affine[6], const NpuCut *cut, gdouble aspect) {
  const gdouble cosine = cos(cut->angle), sine = sin(cut->angle);
  affine[2] -= cut->x / aspect;
  affine[5] -= cut->y;
  for (gint i = 0; i < 3; i++) {
    const gdouble x = affine[i] * aspect, y = affine[3 + i];
    affine[i] = (x * cosine - y * sine) / aspect;
    affine[3 + i] = x * sine + y * cosine;
  }
  affine[2] += cut->x / aspect;
  affine[5] += cut->y;
}

gboolean npu_geometry_plan(NpuGeometry *self, const SimaPluginProcessCvuStagePayload *payload,
                           const sima_ev_tensor_desc *output, const NpuImageFormat *format,
                           const NpuRect *region, const NpuCut *cut, GError **error) {
  const NpuRect rect = region ? *region : (NpuRect){0, 0, format->width, format->height};
  Side x = {(gint)output->logical.sizes[npu_tensor_find_axis(output, SIMA_EV_AXIS_W)]};
  Side y = {(gint)output->logical.sizes[npu_tensor_find_axis(output, SIMA_EV_AXIS_H)]};
  if (!check_frame(format, &rect, error))
    return FALSE;

  const gdouble aspect = (gdouble)format->par_n / format->par_d;
  const gdouble shown_width = (gdouble)rect.width * format->par_n / format->par_d;
  *self = (NpuGeometry){.x = {rect.x, rect.width, rect.x, rect.width},
                        .y = {rect.y, rect.height, rect.y, rect.height}};
  if (cut ? !place_cut(self, payload, cut, aspect, &x, &y, error)
          : !place_both(self, payload, shown_width, 0, &x, &y, error))
    return FALSE;
  self->meta = (NpuPreprocessMeta){
      .region = rect,
      .original_width = format->width,
      .original_height = format->height,
      .resized_width = x.canvas,
      .resized_height = y.canvas,
      .scaled_width = self->x.count,
      .scaled_height = self->y.count,
      .pad_left = x.pad,
      .pad_right = x.canvas - self->x.count - x.pad,
      .pad_top = y.pad,
      .pad_bottom = y.canvas - self->y.count - y.pad,
      .resize_mode = payload->resize,
      .color_in = format->format,
      .color_out = payload->color,
      .normalize = normalizes(payload),
      .quantize = output->quant.scheme != SIMA_EV_QUANT_NONE,
      .tessellate = output->physical_kind == SIMA_EV_LAYOUT_TILED,
      .affine = {x.unit, 0, self->x.from + (self->x.cropped - x.pad) * x.unit, 0, y.unit,
                 self->y.from + (self->y.cropped - y.pad) * y.unit},
      .piece = cut ? cut->piece : (NpuPiece){0},
  };
  if (cut && cut->angle != 0)
    turn(self->meta.affine, cut, aspect);
  return TRUE;
}
