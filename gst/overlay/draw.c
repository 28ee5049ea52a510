#include "gst/overlay/draw.h"

#include <math.h>

#include "gst/overlay/shapes.h"
#include "runtime/decode/result.h"

/* Classes that score less are left out of the list in the corner, but for the best. */
#define LEAST_LISTED 0.01f

/* A label keeps clear of this many of the best. */
#define MAX_AVOIDED 128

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

static void append_class(GString *text, const gchar *label, gfloat score) {
  g_string_append_printf(text, "%s %ld%%", label, lroundf(score * 100));
}

static const NpuClass *get_class(const NpuResult *result, guint index) {
  return &g_array_index(result->classes, NpuClass, index);
}

/* "car 91% #7: taxi 80%" */
static gchar *describe(const NpuDetection *detection) {
  const NpuResult *inner = detection->result;
  GString *text = g_string_new(NULL);

  append_class(text, detection->label, detection->score);
  if (detection->tracked)
    g_string_append_printf(text, " #%" G_GUINT64_FORMAT, detection->track);
  if (inner && !inner->mask && npu_result_get_n_classes(inner) > 0) {
    g_string_append(text, ": ");
    append_class(text, get_class(inner, 0)->label, get_class(inner, 0)->score);
  }
  return g_string_free(text, FALSE);
}

/* The top left corner, or a turned box's highest. */
static NpuRect find_label_place(const NpuDetection *detection) {
  NpuBox box = detection->box;
  gfloat corners[4][2];

  npu_detection_get_corners(detection, corners);
  for (guint i = 0; detection->oriented && i < 4; i++) {
    if (i == 0 || corners[i][1] < box.y)
      box = (NpuBox){corners[i][0], corners[i][1]};
  }
  return to_rect(&box);
}

typedef struct {
  NpuRect rect;
  cairo_surface_t *image;
} Plate;

static void clear_plate(gpointer plate) {
  cairo_surface_destroy(((Plate *)plate)->image);
}

static gboolean is_taken(const GArray *plates, NpuRect rect) {
  for (guint i = 0; i < MIN(plates->len, MAX_AVOIDED); i++) {
    NpuRect other = g_array_index(plates, Plate, i).rect;

    if (rect.x < other.x + other.width && other.x < rect.x + rect.width &&
        rect.y < other.y + other.height && other.y < rect.y + rect.height)
      return TRUE;
  }
  return FALSE;
}

/* Above the box, or inside it where there is no room, and never past the picture's side. It moves
 * down its box to get clear of earlier labels. */
static void place_label(const NpuCanvas *canvas, NpuLabels *labels, const NpuDetection *detection,
                        GArray *plates) {
  g_autofree gchar *text = describe(detection);
  cairo_surface_t *image =
      npu_labels_get(labels, text, text_size(canvas), npu_class_color(detection->class_id));
  NpuRect box = find_label_place(detection);
  gint width = cairo_image_surface_get_width(image), height = cairo_image_surface_get_height(image);
  Plate plate = {{MAX(MIN(box.x, (canvas->picture.width - width) & ~1), 0),
                  box.y >= height ? box.y - height : MAX(box.y, 0), width, height},
                 cairo_surface_reference(image)};
  gint lowest = MIN(box.y + MIN(box.height - height, 2 * height), canvas->picture.height - height);

  for (NpuRect rect = plate.rect; rect.y <= lowest; rect.y += 2) {
    if (!is_taken(plates, rect)) {
      plate.rect = rect;
      break;
    }
  }
  g_array_append_val(plates, plate);
}

static void place_labels(const NpuCanvas *canvas, NpuLabels *labels, const NpuResult *result,
                         GArray *plates) {
  for (guint i = 0; i < npu_result_get_n_detections(result); i++) {
    const NpuDetection *detection = npu_result_get_detection(result, i);

    place_label(canvas, labels, detection, plates);
    if (detection->result)
      place_labels(canvas, labels, detection->result, plates);
  }
}

/* The best detection's label is placed first, and drawn last. */
static void draw_labels(const NpuCanvas *canvas, NpuLabels *labels, const NpuResult *result) {
  g_autoptr(GArray) plates = g_array_new(FALSE, FALSE, sizeof(Plate));

  g_array_set_clear_func(plates, clear_plate);
  place_labels(canvas, labels, result, plates);
  for (guint i = plates->len; i-- > 0;) {
    const Plate *plate = &g_array_index(plates, Plate, i);

    npu_canvas_paint(canvas, plate->image, plate->rect.x, plate->rect.y);
  }
}

/* A classifier's answers, or a semantic mask's legend, down the left side. */
static void draw_classes(const NpuCanvas *canvas, NpuLabels *labels, const NpuResult *result) {
  g_autoptr(GString) text = g_string_new(NULL);
  gint y = 0;

  for (guint i = 0; i < npu_result_get_n_classes(result) && y < canvas->picture.height; i++) {
    const NpuClass *entry = get_class(result, i);

    if ((result->mask && entry->class_id == 0) || (y > 0 && entry->score < LEAST_LISTED))
      continue;
    append_class(g_string_truncate(text, 0), entry->label, entry->score);
    cairo_surface_t *image =
        npu_labels_get(labels, text->str, text_size(canvas), npu_class_color(entry->class_id));
    npu_canvas_paint(canvas, image, 0, y);
    y += cairo_image_surface_get_height(image);
  }
}

typedef enum {
  LAYER_MASKS,
  LAYER_LINES,
} Layer;

static void draw_lines(const NpuCanvas *canvas, const NpuDetection *detection) {
  guint32 color = npu_class_color(detection->class_id);

  if (detection->oriented)
    npu_draw_oriented_box(canvas, detection, line_width(canvas), color);
  else
    draw_box(canvas, to_rect(&detection->box), color);
  npu_draw_keypoints(canvas, detection, line_width(canvas), color);
}

/* The best detection is drawn last. */
static void draw_layer(const NpuCanvas *canvas, const NpuResult *result, Layer layer) {
  if (layer == LAYER_MASKS && result->mask)
    npu_draw_mask(canvas, result->mask, 0);
  for (guint i = npu_result_get_n_detections(result); i-- > 0;) {
    const NpuDetection *detection = npu_result_get_detection(result, i);

    if (layer == LAYER_MASKS && detection->mask)
      npu_draw_mask(canvas, detection->mask, npu_class_color(detection->class_id));
    else if (layer == LAYER_LINES)
      draw_lines(canvas, detection);
    if (detection->result)
      draw_layer(canvas, detection->result, layer);
  }
}

void npu_draw_result(const NpuCanvas *canvas, NpuLabels *labels, const NpuResult *result) {
  draw_layer(canvas, result, LAYER_MASKS);
  draw_layer(canvas, result, LAYER_LINES);
  if (labels) {
    draw_labels(canvas, labels, result);
    draw_classes(canvas, labels, result);
  }
}
