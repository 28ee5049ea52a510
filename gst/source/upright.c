#include "gst/source/upright.h"

#include "runtime/base/private.h"

#define GST_CAT_DEFAULT npu_src_debug
#define BLOCK 32 /* rows of a turned frame that are written together, to stay in the cache */

/* How a pixel of the upright frame is found in the stored one. */
typedef struct {
  gboolean swap, mirror_x, mirror_y;
} Turn;

static const Turn turns[] = {
    [GST_VIDEO_ORIENTATION_IDENTITY] = {FALSE, FALSE, FALSE},
    [GST_VIDEO_ORIENTATION_90R] = {TRUE, FALSE, TRUE},
    [GST_VIDEO_ORIENTATION_180] = {FALSE, TRUE, TRUE},
    [GST_VIDEO_ORIENTATION_90L] = {TRUE, TRUE, FALSE},
    [GST_VIDEO_ORIENTATION_HORIZ] = {FALSE, TRUE, FALSE},
    [GST_VIDEO_ORIENTATION_VERT] = {FALSE, FALSE, TRUE},
    [GST_VIDEO_ORIENTATION_UL_LR] = {TRUE, FALSE, FALSE},
    [GST_VIDEO_ORIENTATION_UR_LL] = {TRUE, TRUE, TRUE},
};

/* Its planes must be plain grids of pixels, with the same subsampling in both directions. */
static gboolean can_turn(GstVideoFormat format) {
  const GstVideoFormatInfo *info = gst_video_format_get_info(format);

  return !(info->flags & (GST_VIDEO_FORMAT_FLAG_COMPLEX | GST_VIDEO_FORMAT_FLAG_PALETTE |
                          GST_VIDEO_FORMAT_FLAG_TILED)) &&
         info->pixel_stride[0] > 0 && info->w_sub[1] == info->h_sub[1];
}

static GstVideoFormat choose_format(const NpuUpright *self, const GstCaps *allowed) {
  const GstVideoFormat formats[] = {
      GST_VIDEO_INFO_FORMAT(&self->in),
      GST_VIDEO_INFO_IS_YUV(&self->in) ? GST_VIDEO_FORMAT_I420 : GST_VIDEO_FORMAT_RGB,
      GST_VIDEO_FORMAT_RGB,
      GST_VIDEO_FORMAT_BGR,
      GST_VIDEO_FORMAT_I420,
      GST_VIDEO_FORMAT_NV12,
      GST_VIDEO_FORMAT_RGBA,
      GST_VIDEO_FORMAT_BGRA,
      GST_VIDEO_FORMAT_RGBx,
      GST_VIDEO_FORMAT_BGRx,
      GST_VIDEO_FORMAT_GRAY8,
  };

  for (gsize i = 0; i < G_N_ELEMENTS(formats); i++) {
    g_autoptr(GstCaps) caps = gst_caps_new_simple("video/x-raw", "format", G_TYPE_STRING,
                                                  gst_video_format_to_string(formats[i]), NULL);

    if ((self->turn == GST_VIDEO_ORIENTATION_IDENTITY || can_turn(formats[i])) &&
        gst_caps_can_intersect(caps, allowed))
      return formats[i];
  }
  return GST_VIDEO_FORMAT_UNKNOWN;
}

/* Sets @info to progressive frames that are otherwise like @like. */
static void derive(GstVideoInfo *info, const GstVideoInfo *like, GstVideoFormat format, gint width,
                   gint height) {
  const GstVideoInfo old = *like;

  gst_video_info_set_format(info, format, width, height);
  info->par_n = old.par_n;
  info->par_d = old.par_d;
  info->fps_n = old.fps_n;
  info->fps_d = old.fps_d;
  if (format == GST_VIDEO_INFO_FORMAT(&old)) {
    info->colorimetry = old.colorimetry;
    info->chroma_site = old.chroma_site;
  }
}

/* GstVideoInfo forgets the range of a colorimetry that is partly unknown, so the text is kept. */
static GstCaps *describe_output(const NpuUpright *self) {
  const gchar *colorimetry =
      gst_structure_get_string(gst_caps_get_structure(self->in_caps, 0), "colorimetry");

  if (!self->converter && self->turn == GST_VIDEO_ORIENTATION_IDENTITY)
    return gst_caps_ref(self->in_caps);

  GstCaps *caps = gst_video_info_to_caps(&self->out);
  if (colorimetry && self->out.finfo == self->in.finfo)
    gst_caps_set_simple(caps, "colorimetry", G_TYPE_STRING, colorimetry, NULL);
  return caps;
}

gboolean npu_upright_configure(NpuUpright *self, const NpuDecoded *frame, const GstCaps *allowed,
                               GError **error) {
  GstVideoInfo *in = &self->in;

  g_clear_pointer(&self->converter, gst_video_converter_free);
  gst_clear_caps(&self->out_caps);
  gst_caps_replace(&self->in_caps, frame->caps);
  self->turn = frame->turn;
  if (!frame->caps || !gst_video_info_from_caps(in, frame->caps))
    return npu_fail(error, NPU_ERROR_UNSUPPORTED, "its frames have an unknown format");

  GstVideoFormat format = choose_format(self, allowed);
  gint width = in->width, height = in->height;
  if (format == GST_VIDEO_FORMAT_UNKNOWN)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "the next element takes no usual video format\nhint: put videoconvert first");

  /* Interlaced H.265 comes as one field at a time, and each is stretched to a whole frame. */
  derive(&self->converted, in, format, width, height);
  if (self->converted.finfo != in->finfo || height != GST_VIDEO_INFO_FIELD_HEIGHT(in)) {
    derive(in, in, GST_VIDEO_INFO_FORMAT(in), width, GST_VIDEO_INFO_FIELD_HEIGHT(in));
    self->converter = gst_video_converter_new(in, &self->converted, NULL);
    if (!self->converter)
      return npu_fail(error, NPU_ERROR_UNSUPPORTED, "its frames cannot be converted");
  }
  self->out = self->converted;
  if (turns[self->turn].swap) {
    derive(&self->out, &self->converted, format, self->converted.height, self->converted.width);
    self->out.par_n = in->par_d;
    self->out.par_d = in->par_n;
  }
  self->out_caps = describe_output(self);
  GST_INFO("turn %d makes %" GST_PTR_FORMAT " into %" GST_PTR_FORMAT, self->turn, self->in_caps,
           self->out_caps);
  return TRUE;
}

gboolean npu_upright_is_configured_for(const NpuUpright *self, const NpuDecoded *frame) {
  return self->out_caps && frame->caps && frame->turn == self->turn &&
         gst_caps_is_equal(frame->caps, self->in_caps);
}

/* Inlined with a constant @size, so that a pixel is one load and one store. */
static inline void gather(guint8 *to, const guint8 *from, gssize step, gint count, gsize size) {
  for (gint i = 0; i < count; i++)
    memcpy(to + i * size, from + i * step, size);
}

static void turn_plane(const GstVideoFrame *from, GstVideoFrame *to, guint plane, Turn turn) {
  gint components[GST_VIDEO_MAX_COMPONENTS];

  gst_video_format_info_component(to->info.finfo, plane, components);

  gint width = GST_VIDEO_FRAME_COMP_WIDTH(to, components[0]);
  gint height = GST_VIDEO_FRAME_COMP_HEIGHT(to, components[0]);
  gssize size = GST_VIDEO_FRAME_COMP_PSTRIDE(to, components[0]), stride = from->info.stride[plane];
  gssize right = turn.mirror_x ? -size : size, down = turn.mirror_y ? -stride : stride;
  gssize x_step = turn.swap ? down : right, y_step = turn.swap ? right : down;
  const guint8 *corner = (const guint8 *)from->data[plane] - MIN(x_step, 0) * (width - 1) -
                         MIN(y_step, 0) * (height - 1);

  for (gint top = 0; top < height; top += BLOCK) {
    for (gint x = 0; x < width; x += BLOCK) {
      for (gint y = top; y < MIN(top + BLOCK, height); y++) {
        guint8 *row = (guint8 *)to->data[plane] + (gssize)y * to->info.stride[plane] + x * size;
        const guint8 *source = corner + y * y_step + x * x_step;

        if (size == 1)
          gather(row, source, x_step, MIN(BLOCK, width - x), 1);
        else if (size == 3)
          gather(row, source, x_step, MIN(BLOCK, width - x), 3);
        else
          gather(row, source, x_step, MIN(BLOCK, width - x), size);
      }
    }
  }
}

/* Replaces @buffer by a new one that is converted, or else turned, or else only copied. */
static gboolean rewrite(NpuUpright *self, GstBuffer **buffer, gboolean convert) {
  GstVideoInfo *out = convert ? &self->converted : &self->out;
  GstVideoInfo *in = convert ? &self->in : &self->converted;
  g_autoptr(GstBuffer) old = g_steal_pointer(buffer);
  GstVideoFrame from, to;

  if (!gst_video_frame_map(&from, in, old, GST_MAP_READ))
    return FALSE;
  *buffer = npu_frame_pool_acquire(&self->pool, out->size);
  gst_buffer_copy_into(*buffer, old, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  gst_video_frame_map(&to, out, *buffer, GST_MAP_WRITE);
  if (convert)
    gst_video_converter_frame(self->converter, &from, &to);
  else if (self->turn == GST_VIDEO_ORIENTATION_IDENTITY)
    gst_video_frame_copy(&to, &from);
  else
    for (guint plane = 0; plane < GST_VIDEO_FRAME_N_PLANES(&to); plane++)
      turn_plane(&from, &to, plane, turns[self->turn]);
  gst_video_frame_unmap(&to);
  gst_video_frame_unmap(&from);
  return TRUE;
}

static gboolean is_packed(GstBuffer *buffer, const GstVideoInfo *info) {
  const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);

  for (guint i = 0; meta && i < meta->n_planes; i++)
    if (meta->stride[i] != info->stride[i] || meta->offset[i] != info->offset[i])
      return FALSE;
  return !meta || gst_buffer_get_size(buffer) == info->size;
}

GstBuffer *npu_upright_process(NpuUpright *self, NpuDecoded *frame, gboolean packed,
                               GError **error) {
  GstBuffer *buffer = g_steal_pointer(&frame->buffer);

  if (self->converter)
    rewrite(self, &buffer, TRUE);
  if (buffer &&
      (self->turn != GST_VIDEO_ORIENTATION_IDENTITY || (packed && !is_packed(buffer, &self->out))))
    rewrite(self, &buffer, FALSE);
  if (!buffer)
    g_set_error_literal(error, NPU_ERROR, NPU_ERROR_IO, "a frame cannot be mapped");
  return buffer;
}

void npu_upright_clear(NpuUpright *self) {
  g_clear_pointer(&self->converter, gst_video_converter_free);
  gst_clear_caps(&self->in_caps);
  gst_clear_caps(&self->out_caps);
  npu_frame_pool_clear(&self->pool);
}
