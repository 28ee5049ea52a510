#include "gst/events/jpeg.h"

#include <gdk-pixbuf/gdk-pixbuf.h>

#include "gst/result-meta.h"

#define QUALITY "85"

/* By way of RGB, since JPEG's range and matrix are seldom the video's. */
GBytes *npu_jpeg_encode(const GstVideoFrame *frame, const GstVideoInfo *info, guint max_width,
                        GError **error) {
  NpuRect picture = npu_picture_locate(frame->buffer, info->width, info->height);
  gint width = max_width ? MIN(info->width, (gint)max_width) : info->width;
  gint height = MAX((gint)gst_util_uint64_scale_int_round(info->height, width, info->width), 1);
  GstVideoFrame rgb = {0};

  gst_video_info_set_format(&rgb.info, GST_VIDEO_FORMAT_RGB, width, height);
  rgb.info.fps_n = frame->info.fps_n;
  rgb.info.fps_d = frame->info.fps_d;
  rgb.info.interlace_mode = frame->info.interlace_mode;

  g_autofree guint8 *pixels = g_malloc(rgb.info.size);
  GstVideoConverter *converter = gst_video_converter_new(
      &frame->info, &rgb.info,
      gst_structure_new("options", GST_VIDEO_CONVERTER_OPT_SRC_X, G_TYPE_INT, picture.x,
                        GST_VIDEO_CONVERTER_OPT_SRC_Y, G_TYPE_INT, picture.y,
                        GST_VIDEO_CONVERTER_OPT_SRC_WIDTH, G_TYPE_INT, picture.width,
                        GST_VIDEO_CONVERTER_OPT_SRC_HEIGHT, G_TYPE_INT, picture.height,
                        GST_VIDEO_CONVERTER_OPT_RESAMPLER_METHOD, GST_TYPE_VIDEO_RESAMPLER_METHOD,
                        GST_VIDEO_RESAMPLER_METHOD_LINEAR, NULL));
  if (!converter) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED, "cannot convert %s to RGB",
                GST_VIDEO_INFO_NAME(info));
    return NULL;
  }
  rgb.data[0] = pixels;
  gst_video_converter_frame(converter, frame, &rgb);
  gst_video_converter_free(converter);

  g_autoptr(GdkPixbuf) pixbuf = gdk_pixbuf_new_from_data(
      pixels, GDK_COLORSPACE_RGB, FALSE, 8, width, height, rgb.info.stride[0], NULL, NULL);
  gchar *bytes;
  gsize size;
  return gdk_pixbuf_save_to_buffer(pixbuf, &bytes, &size, "jpeg", error, "quality", QUALITY, NULL)
             ? g_bytes_new_take(bytes, size)
             : NULL;
}
