#include "gst/source/picture.h"

#include <gdk-pixbuf/gdk-pixbuf.h>
#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

#include "gst/source/exif.h"
#include "runtime/base/private.h"

#define MAX_PIXELS (1 << 28)
#define MAX_SIDE 32767 /* videoconvert's */
#define CUT_SHORT "the image is cut short"

/* gdk-pixbuf's animations are addressed by GTimeVal, which GLib has deprecated. */
G_GNUC_BEGIN_IGNORE_DEPRECATIONS

struct NpuPictureFile {
  GBytes *bytes;
  GstBufferPool **pool;
  GdkPixbufLoader *loader;
  gint n_rows;   /* that the loader has filled */
  GError *fault; /* reported after the frames that came before it */
  GdkPixbufAnimationIter *animation;
  GTimeVal time; /* of the animation's next frame */
  gboolean ended;
};

NpuPictureFile *npu_picture_file_new(GBytes *bytes, GstBufferPool **pool) {
  NpuPictureFile *self = g_new(NpuPictureFile, 1);

  *self = (NpuPictureFile){g_bytes_ref(bytes), pool};
  return self;
}

void npu_picture_file_free(NpuPictureFile *self) {
  g_clear_object(&self->animation);
  g_clear_object(&self->loader);
  g_clear_error(&self->fault);
  g_bytes_unref(self->bytes);
  g_free(self);
}

static gboolean check_size(gint width, gint height, GError **error) {
  return ((gint64)width * height <= MAX_PIXELS && MAX(width, height) <= MAX_SIDE) ||
         npu_fail(error, NPU_ERROR_LIMIT,
                  "the image is %dx%d, and the limits are %d pixels and %d a side", width, height,
                  MAX_PIXELS, MAX_SIDE);
}

/* Makes @frame an RGB frame, and maps it for writing. Returns its stride. */
static gsize start_frame(NpuPictureFile *self, gint width, gint height, NpuDecoded *frame,
                         GstMapInfo *map) {
  GstVideoInfo info;

  gst_video_info_set_format(&info, GST_VIDEO_FORMAT_RGB, width, height);
  frame->caps = gst_video_info_to_caps(&info);
  frame->buffer = npu_frame_pool_acquire(self->pool, info.size);
  frame->turn = npu_turn_from_exif(npu_exif_find_orientation(self->bytes));
  GST_BUFFER_PTS(frame->buffer) = 0;
  gst_buffer_map(frame->buffer, map, GST_MAP_WRITE);
  return info.stride[0];
}

/* JPEG goes straight through libjpeg, which writes into our memory and reports damage. */

typedef struct {
  struct jpeg_decompress_struct decoder;
  struct jpeg_error_mgr errors;
  jmp_buf escape;
  GstMapInfo map;
} Jpeg;

static void escape_from_jpeg(j_common_ptr decoder) {
  longjmp(((Jpeg *)decoder)->escape, 1);
}

/* After these warnings, libjpeg would make up the rest of the picture. */
static void on_jpeg_message(j_common_ptr decoder, int level) {
  int code = decoder->err->msg_code;

  if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
      code == JWRN_MUST_RESYNC)
    escape_from_jpeg(decoder);
}

/* The inks are stored inverted, as Adobe's programs write them. */
static void convert_inks(const guint8 *cmyk, guint8 *rgb, gsize width) {
  for (gsize x = 0; x < width; x++)
    for (gsize c = 0; c < 3; c++)
      rgb[3 * x + c] = cmyk[4 * x + c] * cmyk[4 * x + 3] / 255;
}

static gboolean read_jpeg(NpuPictureFile *self, Jpeg *jpeg, NpuDecoded *frame, GError **error) {
  j_decompress_ptr decoder = &jpeg->decoder;

  jpeg_create_decompress(decoder);
  jpeg_mem_src(decoder, g_bytes_get_data(self->bytes, NULL), g_bytes_get_size(self->bytes));
  jpeg_read_header(decoder, TRUE);

  gint width = (gint)decoder->image_width, height = (gint)decoder->image_height;
  gboolean inks = decoder->out_color_space == JCS_CMYK;
  if (!check_size(width, height, error))
    return FALSE;
  if (!inks)
    decoder->out_color_space = JCS_RGB;
  jpeg_start_decompress(decoder);

  gsize stride = start_frame(self, width, height, frame, &jpeg->map);
  JSAMPARRAY cmyk = decoder->mem->alloc_sarray((j_common_ptr)decoder, JPOOL_IMAGE, 4 * width, 1);
  while (decoder->output_scanline < decoder->output_height) {
    JSAMPROW row = jpeg->map.data + decoder->output_scanline * stride;

    jpeg_read_scanlines(decoder, inks ? cmyk : &row, 1);
    if (inks)
      convert_inks(cmyk[0], row, width);
  }
  return TRUE;
}

static gboolean try_jpeg(NpuPictureFile *self, Jpeg *jpeg, NpuDecoded *frame, GError **error) {
  gchar message[JMSG_LENGTH_MAX];

  if (!setjmp(jpeg->escape))
    return read_jpeg(self, jpeg, frame, error);
  jpeg->errors.format_message((j_common_ptr)&jpeg->decoder, message);
  return npu_fail(error, NPU_ERROR_INVALID, "%s",
                  jpeg->errors.msg_code == JWRN_JPEG_EOF ? CUT_SHORT : message);
}

static gboolean decode_jpeg(NpuPictureFile *self, NpuDecoded *frame, GError **error) {
  Jpeg jpeg = {0};

  jpeg.decoder.err = jpeg_std_error(&jpeg.errors);
  jpeg.errors.error_exit = escape_from_jpeg;
  jpeg.errors.emit_message = on_jpeg_message;

  gboolean ok = try_jpeg(self, &jpeg, frame, error);
  jpeg_destroy_decompress(&jpeg.decoder);
  if (jpeg.map.data)
    gst_buffer_unmap(frame->buffer, &jpeg.map);
  if (!ok)
    npu_decoded_clear(frame);
  return ok;
}

/* Every other format goes through gdk-pixbuf. */

static void copy_pixbuf(NpuPictureFile *self, GdkPixbuf *picture, NpuDecoded *frame) {
  gint width = gdk_pixbuf_get_width(picture), height = gdk_pixbuf_get_height(picture);
  const gchar *orientation = gdk_pixbuf_get_option(picture, "orientation");
  gsize channels = gdk_pixbuf_get_n_channels(picture);
  GstMapInfo map;
  gsize stride = start_frame(self, width, height, frame, &map);

  for (gsize y = 0; y < (gsize)height; y++) {
    const guint8 *row = gdk_pixbuf_read_pixels(picture) + y * gdk_pixbuf_get_rowstride(picture);

    for (gsize x = 0; x < (gsize)width; x++)
      memcpy(map.data + y * stride + 3 * x, row + channels * x, 3);
  }
  gst_buffer_unmap(frame->buffer, &map);
  if (orientation)
    frame->turn = npu_turn_from_exif(g_ascii_digit_value(*orientation));
}

/* A size of zero makes the loader give up before it allocates. */
static void limit_size(GdkPixbufLoader *loader, gint width, gint height, NpuPictureFile *self) {
  if (!self->fault && !check_size(width, height, &self->fault))
    gdk_pixbuf_loader_set_size(loader, 0, 0);
}

static void count_rows(GdkPixbufLoader *loader, gint x, gint y, gint width, gint height,
                       NpuPictureFile *self) {
  self->n_rows += height;
}

/* The loaders leave blank what is missing, and may say nothing. */
static gboolean is_cut_short(const NpuPictureFile *self, const gchar *format, const guint8 *data,
                             gsize size) {
  GdkPixbuf *picture = gdk_pixbuf_loader_get_pixbuf(self->loader);

  if (g_str_equal(format, "png"))
    return !memmem(data, size, "IEND", 4);
  if (g_str_equal(format, "bmp"))
    return size < 6 || GST_READ_UINT32_LE(data + 2) > size;
  return g_str_equal(format, "pnm") && picture && self->n_rows < gdk_pixbuf_get_height(picture);
}

/* Returns whether there is a frame to give. An animation may have frames as well as a fault. */
static gboolean load(NpuPictureFile *self) {
  g_autoptr(GError) cause = NULL;
  gsize size;
  const guint8 *data = g_bytes_get_data(self->bytes, &size);

  if (size == 0)
    return npu_fail(&self->fault, NPU_ERROR_INVALID, "the file is empty");
  self->loader = gdk_pixbuf_loader_new();
  g_signal_connect(self->loader, "size-prepared", G_CALLBACK(limit_size), self);
  g_signal_connect(self->loader, "area-updated", G_CALLBACK(count_rows), self);
  gboolean written = gdk_pixbuf_loader_write(self->loader, data, size, &cause);
  gdk_pixbuf_loader_close(self->loader, written ? &cause : NULL);
  if (self->fault)
    return FALSE;
  if (!gdk_pixbuf_loader_get_format(self->loader))
    return npu_fail(&self->fault, NPU_ERROR_UNSUPPORTED, "it is not an image of a known format");

  g_autofree gchar *format = gdk_pixbuf_format_get_name(gdk_pixbuf_loader_get_format(self->loader));
  GdkPixbufAnimation *animation = gdk_pixbuf_loader_get_animation(self->loader);
  if (is_cut_short(self, format, data, size))
    return npu_fail(&self->fault, NPU_ERROR_INVALID, CUT_SHORT);
  if (cause || !gdk_pixbuf_loader_get_pixbuf(self->loader))
    g_set_error_literal(&self->fault, NPU_ERROR, NPU_ERROR_INVALID,
                        cause ? cause->message : "it holds no picture");
  if (animation && g_str_equal(format, "gif") && !gdk_pixbuf_animation_is_static_image(animation))
    self->animation = gdk_pixbuf_animation_get_iter(animation, &self->time);
  return self->animation || !self->fault;
}

/* The frame that is "loading" is the last one. In a file that is cut short, it is incomplete. */
static gboolean animate(NpuPictureFile *self, NpuDecoded *frame) {
  gdk_pixbuf_animation_iter_advance(self->animation, &self->time);

  gint delay_ms = gdk_pixbuf_animation_iter_get_delay_time(self->animation);
  GdkPixbuf *picture = gdk_pixbuf_animation_iter_get_pixbuf(self->animation);
  self->ended = !picture || delay_ms <= 0 ||
                gdk_pixbuf_animation_iter_on_currently_loading_frame(self->animation);
  if (!picture || (self->ended && self->fault))
    return FALSE;
  copy_pixbuf(self, picture, frame);
  GST_BUFFER_PTS(frame->buffer) = GST_TIMEVAL_TO_TIME(self->time);
  if (delay_ms > 0)
    GST_BUFFER_DURATION(frame->buffer) = delay_ms * GST_MSECOND;
  g_time_val_add(&self->time, delay_ms * 1000L);
  return TRUE;
}

static gboolean decode(NpuPictureFile *self, NpuDecoded *frame) {
  if (self->animation)
    return animate(self, frame);
  self->ended = TRUE;
  if (g_bytes_get_size(self->bytes) >= 2 &&
      GST_READ_UINT16_BE(g_bytes_get_data(self->bytes, NULL)) == 0xffd8)
    return decode_jpeg(self, frame, &self->fault);
  if (!load(self))
    return FALSE;
  if (self->animation)
    return animate(self, frame);
  copy_pixbuf(self, gdk_pixbuf_loader_get_pixbuf(self->loader), frame);
  return TRUE;
}

gboolean npu_picture_file_next(NpuPictureFile *self, NpuDecoded *frame, GError **error) {
  if (!self->ended && decode(self, frame))
    return TRUE;
  if (self->fault)
    g_propagate_error(error, g_steal_pointer(&self->fault));
  return FALSE;
}

G_GNUC_END_IGNORE_DEPRECATIONS
