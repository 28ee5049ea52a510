#include "tools/media/still.h"

#include <gdk-pixbuf/gdk-pixbuf.h>
#include <gst/video/video.h>

#include "runtime/base/private.h"
#include "tools/media/exif.h"
#include "tools/media/input.h"

#define MAX_PIXELS (1 << 28)
#define MAX_SIDE 32767 /* videoconvert's */

static GstSample *copy_to_sample(GdkPixbuf *picture) {
  gsize channels = gdk_pixbuf_get_n_channels(picture);
  GstVideoInfo info;

  gst_video_info_set_format(&info, channels == 4 ? GST_VIDEO_FORMAT_RGBx : GST_VIDEO_FORMAT_RGB,
                            gdk_pixbuf_get_width(picture), gdk_pixbuf_get_height(picture));

  g_autoptr(GstCaps) caps = gst_video_info_to_caps(&info);
  g_autoptr(GstBuffer) buffer = gst_buffer_new_allocate(NULL, info.size, NULL);
  for (gsize y = 0; y < (gsize)info.height; y++)
    gst_buffer_fill(buffer, y * info.stride[0],
                    gdk_pixbuf_read_pixels(picture) + y * gdk_pixbuf_get_rowstride(picture),
                    info.width * channels);
  GST_BUFFER_PTS(buffer) = 0;
  return gst_sample_new(buffer, caps, NULL, NULL);
}

/* A size of zero makes the loader give up before it allocates. */
static void limit_size(GdkPixbufLoader *loader, gint width, gint height, GError **refusal) {
  if (((gint64)width * height <= MAX_PIXELS && MAX(width, height) <= MAX_SIDE) || *refusal)
    return;
  g_set_error(refusal, NPU_ERROR, NPU_ERROR_LIMIT,
              "the image is %dx%d, and the limits are %d pixels and %d a side", width, height,
              MAX_PIXELS, MAX_SIDE);
  gdk_pixbuf_loader_set_size(loader, 0, 0);
}

/* The loaders paint what is missing grey, and may say nothing. */
static gboolean is_cut_short(GdkPixbufLoader *loader, const guint8 *data, gsize size) {
  g_autofree gchar *format = gdk_pixbuf_format_get_name(gdk_pixbuf_loader_get_format(loader));

  if (g_str_equal(format, "png"))
    return !memmem(data, size, "IEND", 4);
  if (g_str_equal(format, "bmp"))
    return size < 6 || (data[2] | data[3] << 8 | data[4] << 16 | (gsize)data[5] << 24) > size;
  if (!g_str_equal(format, "jpeg"))
    return FALSE;

  /* Step over the segments before the first scan, since a thumbnail has an end marker too. */
  gsize at = 2;
  while (at + 4 <= size && data[at] == 0xff && data[at + 1] != 0xda)
    at += data[at + 1] == 0xff ? 1 : 2 + (data[at + 2] << 8 | data[at + 3]);
  return at >= size || !memmem(data + at, size - at, "\xff\xd9", 2);
}

static gboolean load(GdkPixbufLoader *loader, GBytes *file, GError **error) {
  g_autoptr(GError) refusal = NULL;
  g_autoptr(GError) cause = NULL;
  gsize size;
  const guint8 *data = g_bytes_get_data(file, &size);

  g_signal_connect(loader, "size-prepared", G_CALLBACK(limit_size), &refusal);
  gboolean written = size > 0 && gdk_pixbuf_loader_write(loader, data, size, &cause);
  gdk_pixbuf_loader_close(loader, written ? &cause : NULL);

  if (size == 0)
    return npu_fail(error, NPU_ERROR_INVALID, "the file is empty");
  if (refusal)
    return npu_fail(error, NPU_ERROR_LIMIT, "%s", refusal->message);
  if (!gdk_pixbuf_loader_get_format(loader))
    return npu_fail(error, NPU_ERROR_UNSUPPORTED, "it is not an image of a known format");
  if (is_cut_short(loader, data, size))
    return npu_fail(error, NPU_ERROR_INVALID, "the image is cut short");
  if (cause || !gdk_pixbuf_loader_get_pixbuf(loader))
    return npu_fail(error, NPU_ERROR_INVALID, "%s", cause ? cause->message : "it holds no picture");
  return TRUE;
}

GstSample *still_decode(GBytes *file, GError **error) {
  g_autoptr(GdkPixbufLoader) loader = gdk_pixbuf_loader_new();

  if (!load(loader, file, error))
    return NULL;

  GdkPixbuf *picture = gdk_pixbuf_loader_get_pixbuf(loader);
  const gchar orientation[2] = {(gchar)('0' + exif_find_orientation(file))};
  gdk_pixbuf_set_option(picture, "orientation", orientation); /* unless the loader has set it */

  g_autoptr(GdkPixbuf) upright = gdk_pixbuf_apply_embedded_orientation(picture);
  if (!upright) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_LIMIT, "there is no memory to turn the image");
    return NULL;
  }
  return copy_to_sample(upright);
}

const gchar *still_find_format(const gchar *path) {
  static const gchar *const formats[][2] = {
      {"bmp", "bmp"}, {"jpeg", "jpeg"}, {"jpg", "jpeg"},
      {"png", "png"}, {"tif", "tiff"},  {"tiff", "tiff"},
  };

  for (gsize i = 0; i < G_N_ELEMENTS(formats); i++)
    if (g_ascii_strcasecmp(path_get_extension(path), formats[i][0]) == 0)
      return formats[i][1];
  return NULL;
}

GBytes *still_encode(GstSample *sample, const gchar *format, GError **error) {
  GstVideoInfo info;
  GstVideoFrame frame;
  gchar *data;
  gsize size;

  if (!gst_video_info_from_caps(&info, gst_sample_get_caps(sample)) ||
      !gst_video_frame_map(&frame, &info, gst_sample_get_buffer(sample), GST_MAP_READ)) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_FAILED, "the picture cannot be read");
    return NULL;
  }

  g_autoptr(GdkPixbuf) picture =
      gdk_pixbuf_new_from_data(frame.data[0], GDK_COLORSPACE_RGB, FALSE, 8, info.width, info.height,
                               GST_VIDEO_FRAME_PLANE_STRIDE(&frame, 0), NULL, NULL);
  const gchar *option = g_str_equal(format, "jpeg") ? "quality" : NULL;
  gboolean ok = gdk_pixbuf_save_to_buffer(picture, &data, &size, format, error, option, "92", NULL);
  gst_video_frame_unmap(&frame);
  return ok ? g_bytes_new_take(data, size) : NULL;
}
