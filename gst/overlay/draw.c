#include "gst/overlay/draw.h"

#include <math.h>

#include "runtime/decode/result.h"

/* Lines and letters grow with the picture. Lines lie on even pixels, so that they keep their colour
 * where chroma is subsampled. */
static gint extent(const NpuCanvas *canvas) {
  return (canvas->picture.width + canvas->picture.height) / 2;
}

static gint line_width(const NpuCanvas *canvas) {
  return 2 * MAX(1, extent(canvas) / 700);
}

static gint text_size(const NpuCanvas *canvas) {
  return MAX(11, extent(canvas) / 55);
}

static gint to_even(gfloat position) {
  return 2 * (gint)lroundf(CLAMP(position, -G_MAXINT16, 4 * G_MAXINT16) / 2);
}

static NpuRect to_rect(const NpuBox *box) {
  gint x = to_even(box->x), y = to_even(box->y);

  return (NpuRect){x, y, MAX(2, to_even(box->x + box->width) - x),
                   MAX(2, to_even(box->y + box->height) - y)};
}

static void draw_box(const NpuCanvas *canvas, NpuRect box, guint32 color) {
  gint line = MIN(line_width(canvas), MIN(box.width, box.height));

  npu_canvas_fill(canvas, (NpuRect){box.x, box.y, box.width, line}, color);
  npu_canvas_fill(canvas, (NpuRect){box.x, box.y + box.height - line, box.width, line}, color);
  npu_canvas_fill(canvas, (NpuRect){box.x, box.y, line, box.height}, color);
  npu_canvas_fill(canvas, (NpuRect){box.x + box.width - line, box.y, line, box.height}, color);
}

/* Above the box, or inside it where there is no room, and never past the picture's side. */
static void draw_label(const NpuCanvas *canvas, NpuLabels *labels, const NpuDetection *detection) {
  g_autofree gchar *text =
      g_strdup_printf("%s %ld%%", detection->label, lroundf(detection->score * 100));
  cairo_surface_t *image =
      npu_labels_get(labels, text, text_size(canvas), npu_class_color(detection->class_id));
  NpuRect box = to_rect(&detection->box);
  gint height = cairo_image_surface_get_height(image);
  gint x = MIN(box.x, (canvas->picture.width - cairo_image_surface_get_width(image)) & ~1);

  npu_canvas_paint(canvas, image, MAX(x, 0), box.y >= height ? box.y - height : MAX(box.y, 0));
}

/* The best detection is drawn last, and labels go over every box. */
void npu_draw_result(const NpuCanvas *canvas, NpuLabels *labels, const NpuResult *result) {
  guint count = npu_result_get_n_detections(result);

  for (guint i = count; i-- > 0;) {
    const NpuDetection *detection = npu_result_get_detection(result, i);

    draw_box(canvas, to_rect(&detection->box), npu_class_color(detection->class_id));
  }
  for (guint i = count; labels && i-- > 0;)
    draw_label(canvas, labels, npu_result_get_detection(result, i));
}
