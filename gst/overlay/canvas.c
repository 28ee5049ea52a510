#include "gst/overlay/canvas.h"

#define UNPACKED_SIZE 4

static gboolean has_plain_bytes(const GstVideoFormatInfo *format) {
  if (format->flags &
      (GST_VIDEO_FORMAT_FLAG_COMPLEX | GST_VIDEO_FORMAT_FLAG_TILED | GST_VIDEO_FORMAT_FLAG_PALETTE))
    return FALSE;
  for (guint i = 0; i < format->n_components; i++)
    if (format->depth[i] != 8 || format->w_sub[i] > 1 || format->h_sub[i] > 1 ||
        format->pixel_stride[i] < 1 || format->pixel_stride[i] > NPU_PAINT_MAX_SIZE)
      return FALSE;
  return TRUE;
}

/* What the caps leave unknown follows GStreamer's defaults, as it does for the model. */
static void find_matrix(NpuCanvas *self, const GstVideoInfo *info) {
  GstVideoColorRange range = info->colorimetry.range;
  gboolean limited = range == GST_VIDEO_COLOR_RANGE_UNKNOWN ? GST_VIDEO_INFO_IS_YUV(info)
                                                            : range == GST_VIDEO_COLOR_RANGE_16_235;
  gdouble kr, kb;

  if (!gst_video_color_matrix_get_Kr_Kb(info->colorimetry.matrix, &kr, &kb))
    gst_video_color_matrix_get_Kr_Kb(
        info->height > 576 ? GST_VIDEO_COLOR_MATRIX_BT709 : GST_VIDEO_COLOR_MATRIX_BT601, &kr, &kb);

  const gdouble luma[] = {kr, 1 - kr - kb, kb};
  gdouble span = (limited ? 219 : 255) / 255.0, chroma_span = (limited ? 224 : 255) / 255.0;
  for (guint i = 0; i < 3; i++) {
    if (GST_VIDEO_INFO_IS_RGB(info)) {
      self->matrix[i][i] = 1;
      continue;
    }
    self->matrix[0][i] = (gfloat)(span * luma[i]);
    self->matrix[1][i] = (gfloat)(chroma_span * ((i == 2) - luma[i]) / (2 * (1 - kb)));
    self->matrix[2][i] = (gfloat)(chroma_span * ((i == 0) - luma[i]) / (2 * (1 - kr)));
    self->matrix[i][3] = i > 0 ? 128 : limited ? 16 : 0;
  }
}

/* Other formats are painted through GStreamer's unpacked rows, of four 8-bit or 16-bit samples. */

static gboolean unpacks_to_words(const GstVideoFrame *frame) {
  return gst_video_format_get_info(frame->info.finfo->unpack_format)->bits > 8;
}

static void unpack_row(GstVideoFrame *frame, gint y, guint16 *row) {
  const GstVideoFormatInfo *format = frame->info.finfo;

  format->unpack_func(format, 0, row, frame->data, frame->info.stride, 0, y, frame->info.width);
}

/* Some formats are unpacked several pixels at a time. */
static guint16 *new_row(const GstVideoFrame *frame) {
  return g_new0(guint16, (gsize)(frame->info.width + NPU_PAINT_BLOCK) * UNPACKED_SIZE);
}

static void unpack(NpuCanvas *self) {
  gsize count = (gsize)self->frame->info.width * UNPACKED_SIZE;
  g_autofree guint16 *row = new_row(self->frame);
  gboolean words = unpacks_to_words(self->frame);

  self->unpacked = g_malloc_n(count, self->frame->info.height);
  for (gint y = 0; y < self->frame->info.height; y++) {
    guint8 *bytes = self->unpacked + y * count;

    unpack_row(self->frame, y, row);
    for (gsize i = 0; i < count; i++)
      bytes[i] = words ? row[i] >> 8 : ((guint8 *)row)[i];
  }
}

/* A sample that was not painted keeps all its bits. Rows may share their chroma, which is packed
 * with the first of them, so that one comes last. */
static void pack(NpuCanvas *self) {
  GstVideoFrame *frame = self->frame;
  const GstVideoFormatInfo *format = frame->info.finfo;
  gsize count = (gsize)frame->info.width * UNPACKED_SIZE;
  g_autofree guint16 *row = new_row(frame);
  gboolean words = unpacks_to_words(frame);

  for (gint y = frame->info.height; y-- > 0;) {
    const guint8 *bytes = self->unpacked + y * count;
    gboolean changed = FALSE;

    unpack_row(frame, y, row);
    for (gsize i = 0; words && i < count; i++) {
      changed |= bytes[i] != row[i] >> 8;
      row[i] = bytes[i] == row[i] >> 8 ? row[i] : bytes[i] << 8;
    }
    if (!words && memcmp(row, bytes, count) != 0) {
      memcpy(row, bytes, count);
      changed = TRUE;
    }
    if (changed)
      format->pack_func(format, 0, row, 0, frame->data, frame->info.stride, frame->info.chroma_site,
                        y, frame->info.width);
  }
}

/* A plane's pixel is that of its first component. */
static void describe_plane(NpuCanvas *self, guint index, guint8 *data, gssize stride,
                           NpuRect picture) {
  const GstVideoFormatInfo *format = self->format;
  NpuPlane *plane = &self->planes[index];
  guint first = 0;

  while (format->plane[first] != index)
    first++;
  *plane = (NpuPlane){data,
                      stride,
                      .size = format->pixel_stride[first],
                      .shift_x = (gint)format->w_sub[first],
                      .shift_y = (gint)format->h_sub[first],
                      .paired = format->n_planes == 1 && format->w_sub[1] > 0};
  plane->data = npu_plane_at(plane, picture.x >> plane->shift_x, picture.y >> plane->shift_y);
  plane->width = GST_VIDEO_SUB_SCALE(plane->shift_x, picture.width);
  plane->height = GST_VIDEO_SUB_SCALE(plane->shift_y, picture.height);
  if (plane->paired)
    plane->width = GST_ROUND_UP_2(plane->width);
}

void npu_canvas_open(NpuCanvas *self, GstVideoFrame *frame, NpuRect picture,
                     const NpuPaintKernels *kernels) {
  *self = (NpuCanvas){kernels, .format = frame->info.finfo, .frame = frame};
  find_matrix(self, &frame->info);
  if (!has_plain_bytes(self->format)) {
    self->format = gst_video_format_get_info(
        GST_VIDEO_INFO_IS_RGB(&frame->info) ? GST_VIDEO_FORMAT_ARGB : GST_VIDEO_FORMAT_AYUV);
    unpack(self);
  }

  /* A picture that starts between two chroma samples gains the pixel before it. */
  gint left = picture.x & (gint)self->format->w_sub[1];
  gint top = picture.y & (gint)self->format->h_sub[1];
  picture =
      (NpuRect){picture.x - left, picture.y - top, picture.width + left, picture.height + top};
  self->width = picture.width;
  self->height = picture.height;
  self->n_planes = self->format->n_planes;
  if (self->unpacked)
    describe_plane(self, 0, self->unpacked, (gssize)frame->info.width * UNPACKED_SIZE, picture);
  for (guint i = 0; !self->unpacked && i < self->n_planes; i++)
    describe_plane(self, i, frame->data[i], frame->info.stride[i], picture);
}

void npu_canvas_close(NpuCanvas *self) {
  if (self->unpacked)
    pack(self);
  g_clear_pointer(&self->unpacked, g_free);
}

void npu_canvas_mix(const NpuCanvas *self, guint32 color, NpuInk *ink) {
  const GstVideoFormatInfo *format = self->format;
  const gfloat red = (guint8)(color >> 16), green = (guint8)(color >> 8), blue = (guint8)color;

  memset(ink, 255, sizeof *ink);
  for (guint i = 0; i < MIN(format->n_components, 3); i++) {
    const gfloat *weights = self->matrix[i];
    gfloat value = weights[0] * red + weights[1] * green + weights[2] * blue + weights[3];
    guint8 *block = ink->planes[format->plane[i]], byte = (guint8)CLAMP(value + 0.5f, 0, 255);
    const gsize step = format->pixel_stride[i];

    for (gsize at = format->poffset[i]; at < sizeof ink->planes[0]; at += step)
      block[at] = byte;
  }
}

NpuRect npu_plane_locate(const NpuPlane *plane, NpuRect rect) {
  gint left = MAX(rect.x, 0) >> plane->shift_x, top = MAX(rect.y, 0) >> plane->shift_y;
  gint right = (MAX(rect.x + rect.width, 0) + plane->shift_x) >> plane->shift_x;
  gint bottom = (MAX(rect.y + rect.height, 0) + plane->shift_y) >> plane->shift_y;

  if (plane->paired) {
    left = GST_ROUND_DOWN_2(left);
    right = GST_ROUND_UP_2(right);
  }
  return npu_rect_intersect((NpuRect){left, top, right - left, bottom - top},
                            (NpuRect){0, 0, plane->width, plane->height});
}
