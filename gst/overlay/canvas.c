#include "gst/overlay/canvas.h"

#include "gst/video/frame.h"

/* The coarsest chroma grid of any format. */
#define GRID 4

static gboolean clip(const NpuCanvas *canvas, NpuRect *rect) {
  *rect = npu_rect_intersect(*rect, (NpuRect){0, 0, canvas->picture.width, canvas->picture.height});
  return !npu_rect_is_empty(*rect);
}

/* The blender unpacks and repacks whole rows, so it is given only the columns that change. */
static NpuRect choose_window(const GstVideoFrame *frame, NpuRect rect) {
  NpuRect window = {0, 0, frame->info.width, frame->info.height};

  if (!(frame->info.finfo->flags & (GST_VIDEO_FORMAT_FLAG_COMPLEX | GST_VIDEO_FORMAT_FLAG_TILED |
                                    GST_VIDEO_FORMAT_FLAG_PALETTE))) {
    window.x = GST_ROUND_DOWN_N(rect.x, GRID);
    window.width = MIN(GST_ROUND_UP_N(rect.x + rect.width, GRID), window.width) - window.x;
  }
  return window;
}

/* @pixels is the top left of @rect, which is within the picture. */
static void blend(const NpuCanvas *canvas, NpuRect rect, const guint8 *pixels, gint stride,
                  GstVideoOverlayFormatFlags flags) {
  gsize size = (gsize)stride * (rect.height - 1) + (gsize)rect.width * 4;
  g_autoptr(GstBuffer) buffer = gst_buffer_new_wrapped_full(
      GST_MEMORY_FLAG_READONLY, (gpointer)pixels, size, 0, size, NULL, NULL);

  gst_buffer_add_video_meta_full(
      buffer, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_OVERLAY_COMPOSITION_FORMAT_RGB, rect.width,
      rect.height, 1, (gsize[GST_VIDEO_MAX_PLANES]){0}, (gint[GST_VIDEO_MAX_PLANES]){stride});
  rect.x += canvas->picture.x;
  rect.y += canvas->picture.y;

  NpuRect window = choose_window(canvas->frame, rect);
  GstVideoFrame view = npu_frame_view(canvas->frame, window.x, 0, window.width, window.height);
  g_autoptr(GstVideoOverlayRectangle) overlay = gst_video_overlay_rectangle_new_raw(
      buffer, rect.x - window.x, rect.y, rect.width, rect.height, flags);
  g_autoptr(GstVideoOverlayComposition) composition = gst_video_overlay_composition_new(overlay);
  gst_video_overlay_composition_blend(composition, &view);
}

void npu_canvas_fill(const NpuCanvas *canvas, NpuRect rect, guint32 color) {
  if (!clip(canvas, &rect))
    return;

  gsize count = (gsize)rect.width * rect.height;
  g_autofree guint32 *pixels = g_new(guint32, count);
  for (gsize i = 0; i < count; i++)
    pixels[i] = color;
  blend(canvas, rect, (const guint8 *)pixels, rect.width * 4, GST_VIDEO_OVERLAY_FORMAT_FLAG_NONE);
}

void npu_canvas_paint(const NpuCanvas *canvas, cairo_surface_t *image, gint x, gint y) {
  NpuRect rect = {x, y, cairo_image_surface_get_width(image),
                  cairo_image_surface_get_height(image)};

  if (!clip(canvas, &rect))
    return;

  gint stride = cairo_image_surface_get_stride(image);
  cairo_surface_flush(image);
  blend(canvas, rect,
        cairo_image_surface_get_data(image) + (gssize)(rect.y - y) * stride +
            (gssize)(rect.x - x) * 4,
        stride, GST_VIDEO_OVERLAY_FORMAT_FLAG_PREMULTIPLIED_ALPHA);
}
