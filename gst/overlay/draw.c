#include "gst/overlay/draw.h"

#include <math.h>

#include "gst/overlay/shapes.h"
#include "runtime/result/result.h"

/* Classes that score less are left out of the list in the corner, but for the best. */
#define LEAST_LISTED 0.01f

/* A label keeps clear of this many of the best. */
#define MAX_AVOIDED 128

/* Classifiers have long lists of synonyms for labels, which would hide the neighbours. */
#define MAX_ANSWER_LETTERS 16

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

typedef struct {
  const NpuDetection *detection;
  guint32 color;
  gboolean nested, in_track;
} Item;

/* Best first, each detection before those inside it. A track keeps one colour, which is also that
 * of all that was found inside it. */
static void list_items(const NpuResult *result, const Item *outer, GArray *items) {
  for (guint i = 0; result && i < npu_result_get_n_detections(result); i++) {
    const NpuDetection *detection = npu_result_get_detection(result, i);
    gint key = detection->tracked ? (gint)(detection->track & G_MAXINT) : detection->class_id;
    gboolean inherits = outer && outer->in_track;
    Item item = {detection, inherits ? outer->color : npu_class_color(key), outer != NULL,
                 inherits || detection->tracked};

    g_array_append_val(items, item);
    list_items(detection->result, &item, items);
  }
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

/* At @x, @y, but never past the picture's side. It moves down by up to three times its height, and
 * no lower than @bottom, to get clear of earlier plates. Gives whether it did get clear. */
static gboolean place_plate(const NpuCanvas *canvas, cairo_surface_t *image, gint x, gint y,
                            gint bottom, GArray *plates) {
  gint width = cairo_image_surface_get_width(image), height = cairo_image_surface_get_height(image);
  NpuRect first = {MAX(MIN(x, (canvas->picture.width - width) & ~1), 0), MAX(y, 0), width, height};
  gint lowest = MIN(first.y + 3 * height, MIN(bottom, canvas->picture.height) - height);
  NpuRect rect = first;
  gboolean taken;

  while ((taken = is_taken(plates, rect)) && rect.y + 2 <= lowest)
    rect.y += 2;
  g_array_append_vals(plates, &(Plate){taken ? first : rect, cairo_surface_reference(image)}, 1);
  return !taken;
}

/* "car 91%" or "#7 car", above the box, or inside it where there is no room. */
static void place_label(const NpuCanvas *canvas, NpuLabels *labels, const Item *item,
                        GArray *plates) {
  g_autoptr(GString) text = g_string_new(NULL);
  NpuRect box = find_label_place(item->detection);

  if (item->detection->tracked)
    g_string_printf(text, "#%" G_GUINT64_FORMAT " %s", item->detection->track,
                    item->detection->label);
  else
    append_class(text, item->detection->label, item->detection->score);

  cairo_surface_t *image = npu_labels_get(labels, text->str, text_size(canvas), item->color);
  gint height = cairo_image_surface_get_height(image);
  place_plate(canvas, image, box.x, box.y >= height ? box.y - height : box.y, box.y + box.height,
              plates);
}

static gchar *shorten(const gchar *label) {
  g_autofree gchar *valid = g_utf8_make_valid(label, -1);

  if (g_utf8_strlen(valid, -1) <= MAX_ANSWER_LETTERS)
    return g_steal_pointer(&valid);
  *g_utf8_offset_to_pointer(valid, MAX_ANSWER_LETTERS - 1) = '\0';
  return g_strconcat(valid, "…", NULL);
}

/* A later classifier's best answer, below the box or at the picture's foot, if there is room. */
static void place_answer(const NpuCanvas *canvas, NpuLabels *labels, const Item *item,
                         GArray *plates) {
  const NpuResult *inner = item->detection->result;

  if (!inner || inner->mask || npu_result_get_n_classes(inner) == 0)
    return;

  g_autoptr(GString) text = g_string_new(NULL);
  NpuRect box = to_rect(&item->detection->box);
  g_autofree gchar *label = shorten(get_class(inner, 0)->label);
  append_class(text, label, get_class(inner, 0)->score);

  cairo_surface_t *image =
      npu_labels_get(labels, text->str, MAX(10, text_size(canvas) * 4 / 5), item->color);
  gint lowest = (canvas->picture.height - cairo_image_surface_get_height(image)) & ~1;
  if (!place_plate(canvas, image, box.x, MIN(box.y + box.height, lowest), G_MAXINT, plates))
    g_array_set_size(plates, plates->len - 1);
}

/* The best detection's label is placed first, and drawn last. */
static void draw_labels(const NpuCanvas *canvas, NpuLabels *labels, const GArray *items) {
  g_autoptr(GArray) plates = g_array_new(FALSE, FALSE, sizeof(Plate));

  g_array_set_clear_func(plates, clear_plate);
  for (guint i = 0; i < items->len; i++)
    place_label(canvas, labels, &g_array_index(items, Item, i), plates);
  for (guint i = 0; i < items->len; i++)
    place_answer(canvas, labels, &g_array_index(items, Item, i), plates);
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

static void draw_masks(const NpuCanvas *canvas, const Item *item) {
  const NpuDetection *detection = item->detection;

  if (detection->mask)
    npu_draw_mask(canvas, detection->mask, item->color);
  if (detection->result && detection->result->mask)
    npu_draw_mask(canvas, detection->result->mask, 0);
}

static void draw_lines(const NpuCanvas *canvas, const Item *item) {
  const NpuDetection *detection = item->detection;

  if (detection->oriented)
    npu_draw_oriented_box(canvas, detection, line_width(canvas), item->color);
  else
    draw_box(canvas, to_rect(&detection->box), item->color);
  npu_draw_keypoints(canvas, detection, line_width(canvas), item->color);
}

/* The best detection is drawn last, and those inside it on top of it. */
static void draw_items(const NpuCanvas *canvas, const GArray *items,
                       void (*draw)(const NpuCanvas *, const Item *)) {
  for (guint end = items->len, start = end; start-- > 0;) {
    if (g_array_index(items, Item, start).nested)
      continue;
    for (guint i = start; i < end; i++)
      draw(canvas, &g_array_index(items, Item, i));
    end = start;
  }
}

void npu_draw_result(const NpuCanvas *canvas, NpuLabels *labels, const NpuResult *result) {
  g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(Item));

  list_items(result, NULL, items);
  if (result->mask)
    npu_draw_mask(canvas, result->mask, 0);
  draw_items(canvas, items, draw_masks);
  draw_items(canvas, items, draw_lines);
  if (labels) {
    draw_labels(canvas, labels, items);
    draw_classes(canvas, labels, result);
  }
}
