#include "gst/overlay/draw.h"

#include "gst/overlay/cells.h"
#include "gst/overlay/maps.h"
#include "gst/overlay/shapes.h"
#include "gst/overlay/style.h"
#include "gst/overlay/zones.h"

#define MASK_ALPHA 0x80000000u
#define TEXT_COLOR 0x202020 /* behind what was read in a whole frame */
#define LEAST_VISIBLE 0.3f  /* the score of a keypoint that is drawn */
#define MANY_KEYPOINTS 40   /* more than these are a mesh, with small dots */

/* Classes that score less are left out of the list in the corner, but for the best. */
#define LEAST_LISTED 0.01f

/* Classifiers have long lists of synonyms for labels, which would hide the neighbours. */
#define MAX_ANSWER_LETTERS 16
#define NUMBER_SIZE 24

static const guint8 coco_limbs[][2] = {{0, 1},  {0, 2},   {1, 3},   {2, 4},   {3, 5},   {4, 6},
                                       {5, 6},  {5, 7},   {7, 9},   {6, 8},   {8, 10},  {5, 11},
                                       {6, 12}, {11, 12}, {11, 13}, {13, 15}, {12, 14}, {14, 16}};
/* The wrist is 0, and each finger has four points, from the thumb on. */
static const guint8 hand_bones[][2] = {{0, 1},   {1, 2},   {2, 3},   {3, 4},   {0, 5},   {5, 6},
                                       {6, 7},   {7, 8},   {5, 9},   {9, 10},  {10, 11}, {11, 12},
                                       {9, 13},  {13, 14}, {14, 15}, {15, 16}, {13, 17}, {0, 17},
                                       {17, 18}, {18, 19}, {19, 20}};

static const struct {
  guint n_keypoints;
  const guint8 (*limbs)[2];
  gsize n_limbs;
} skeletons[] = {
    {17, coco_limbs, G_N_ELEMENTS(coco_limbs)},
    {21, hand_bones, G_N_ELEMENTS(hand_bones)},
};

typedef struct {
  const NpuDetection *detection;
  guint32 color;
  gboolean nested, in_track, hidden;
} Item;

/* Best first, each detection before those inside it. A track keeps one colour, which is also that
 * of all that was found inside it. */
static void list_items(const NpuResult *result, const NpuRedactor *redactor, const Item *outer,
                       GArray *items) {
  for (guint i = 0; result && i < npu_result_get_n_detections(result); i++) {
    const NpuDetection *detection = npu_result_get_detection(result, i);
    guint key = detection->tracked ? detection->track & G_MAXINT : (guint)detection->class_id;
    gboolean inherits = outer && outer->in_track;
    Item item = {detection, inherits ? outer->color : npu_class_color(key), outer != NULL,
                 inherits || detection->tracked,
                 (outer && outer->hidden) || npu_redactor_hides(redactor, detection->label)};

    g_array_append_val(items, item);
    list_items(detection->result, redactor, &item, items);
  }
}

/* Masks. */

static guint32 color_object(guint8 value, gconstpointer item) {
  return MASK_ALPHA | ((const Item *)item)->color;
}

static guint32 color_class(guint8 value, gconstpointer unused) {
  return MASK_ALPHA | npu_class_color(value);
}

/* A map of depths, or a matte, would show the shapes that were covered. */
static void draw_areas(const NpuCanvas *canvas, const NpuResult *result, gboolean with_maps) {
  if (with_maps)
    npu_draw_maps(canvas, result);
  if (result->mask)
    npu_paint_cells(canvas, result->mask, color_class, NULL);
}

static void draw_masks(const NpuCanvas *canvas, const Item *item) {
  const NpuDetection *detection = item->detection;

  if (detection->mask)
    npu_paint_cells(canvas, detection->mask, color_object, item);
  if (detection->result)
    draw_areas(canvas, detection->result, !item->hidden);
}

/* Lines. A box lies on even pixels. */

static gint to_even(gfloat position) {
  return 2 * npu_to_pixel(floorf(position / 2 + 0.5f));
}

static NpuRect to_rect(const NpuBox *box) {
  gint x = to_even(box->x), y = to_even(box->y);

  return (NpuRect){x, y, MAX(2, to_even(box->x + box->width) - x),
                   MAX(2, to_even(box->y + box->height) - y)};
}

static void draw_box(const NpuCanvas *canvas, NpuRect box, const NpuInk *ink) {
  gint line = MIN(npu_line_width(canvas), MIN(box.width, box.height));

  npu_fill_rect(canvas, (NpuRect){box.x, box.y, box.width, line}, ink);
  npu_fill_rect(canvas, (NpuRect){box.x, box.y + box.height - line, box.width, line}, ink);
  npu_fill_rect(canvas, (NpuRect){box.x, box.y, line, box.height}, ink);
  npu_fill_rect(canvas, (NpuRect){box.x + box.width - line, box.y, line, box.height}, ink);
}

static void draw_turned_box(const NpuCanvas *canvas, const NpuDetection *detection,
                            const NpuInk *ink) {
  gfloat corners[4][2];

  npu_detection_get_corners(detection, corners);
  for (guint i = 0; i < 4; i++) {
    const gfloat *from = corners[i], *to = corners[(i + 1) % 4];

    npu_stroke_line(canvas, (NpuPoint){from[0], from[1]}, (NpuPoint){to[0], to[1]},
                    (gfloat)npu_line_width(canvas) / 2, ink);
  }
}

static void join(const NpuCanvas *canvas, const NpuKeypoint *from, const NpuKeypoint *to,
                 gfloat radius, const NpuInk *ink) {
  if (from->score >= LEAST_VISIBLE && to->score >= LEAST_VISIBLE)
    npu_stroke_line(canvas, (NpuPoint){from->x, from->y}, (NpuPoint){to->x, to->y}, radius, ink);
}

static void draw_keypoints(const NpuCanvas *canvas, const NpuKeypoint *points, guint count,
                           const NpuInk *ink) {
  gfloat line = (gfloat)npu_line_width(canvas);
  gboolean is_mesh = count > MANY_KEYPOINTS;
  NpuInk white;

  npu_canvas_mix(canvas, 0xffffff, &white);
  for (gsize k = 0; k < G_N_ELEMENTS(skeletons); k++)
    for (gsize i = 0; count == skeletons[k].n_keypoints && i < skeletons[k].n_limbs; i++)
      join(canvas, &points[skeletons[k].limbs[i][0]], &points[skeletons[k].limbs[i][1]], line / 2,
           ink);
  for (guint i = 0; !is_mesh && i < count; i++)
    join(canvas, &points[i], &points[i], 1.75f * line, ink);
  for (guint i = 0; i < count; i++)
    join(canvas, &points[i], &points[i], is_mesh ? 0.4f * line : 1.25f * line, &white);
}

static void draw_lines(const NpuCanvas *canvas, const Item *item) {
  const NpuDetection *detection = item->detection;
  NpuInk ink;

  npu_canvas_mix(canvas, item->color, &ink);
  if (detection->oriented)
    draw_turned_box(canvas, detection, &ink);
  else
    draw_box(canvas, to_rect(&detection->box), &ink);
  if (detection->n_keypoints > 0 && !(item->hidden && detection->n_keypoints > MANY_KEYPOINTS))
    draw_keypoints(canvas, detection->keypoints, detection->n_keypoints, &ink);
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

/* Words. */

static const gchar *write_score(gchar number[NUMBER_SIZE], gfloat score) {
  g_snprintf(number, NUMBER_SIZE, "%d%%", npu_to_pixel(score * 100 + 0.5f));
  return number;
}

static const gchar *get_text(const Item *item) {
  const gchar *text = item->hidden ? NULL : npu_detection_get_text(item->detection);

  return text && *text ? text : NULL;
}

/* A text detector's boxes are all called this, which says nothing once they have been read. */
static gboolean is_line_of_text(const Item *item) {
  return get_text(item) && g_str_equal(item->detection->label, "text");
}

/* A turned box's label stands on its highest corner, and its answer hangs from its lowest. */
static NpuRect find_anchor(const NpuDetection *detection, NpuLabelPlace place) {
  gfloat corners[4][2];
  guint best = 0;

  if (!detection->oriented)
    return to_rect(&detection->box);
  npu_detection_get_corners(detection, corners);

  gfloat sign = place == NPU_LABEL_ABOVE ? 1 : -1, left = corners[0][0];
  for (guint i = 1; i < 4; i++) {
    best = sign * corners[i][1] < sign * corners[best][1] ? i : best;
    left = MIN(left, corners[i][0]);
  }
  /* A box that is nearly level has two such corners. */
  gboolean is_level = fabsf(sinf(2 * detection->angle)) < 0.2f;
  return (NpuRect){to_even(is_level ? left : corners[best][0]), to_even(corners[best][1])};
}

/* "car 91%" or "#7 car". */
static void add_label(const NpuCanvas *canvas, NpuLabels *labels, const Item *item) {
  const NpuDetection *detection = item->detection;
  NpuLabel label = {{detection->label}, npu_text_size(canvas), item->color};
  gchar number[NUMBER_SIZE];

  if (is_line_of_text(item)) {
    label.words[0] = get_text(item);
  } else if (detection->tracked) {
    g_snprintf(number, sizeof number, "#%" G_GUINT64_FORMAT, detection->track);
    label.words[0] = number;
    label.words[1] = detection->label;
  } else {
    label.words[1] = write_score(number, detection->score);
  }

  NpuRect anchor = find_anchor(detection, NPU_LABEL_ABOVE);
  label.leftward =
      detection->oriented && (gfloat)anchor.x > detection->box.x + detection->box.width / 2;
  npu_labels_add(labels, canvas, &label, anchor, NPU_LABEL_ABOVE);
}

static gchar *shorten(const gchar *label) {
  g_autofree gchar *valid = g_utf8_make_valid(label, -1);

  if (g_utf8_strlen(valid, -1) <= MAX_ANSWER_LETTERS)
    return g_steal_pointer(&valid);
  *g_utf8_offset_to_pointer(valid, MAX_ANSWER_LETTERS - 1) = '\0';
  return g_strconcat(valid, "…", NULL);
}

/* What later models have read in the box, and a classifier's best answer. */
static void add_answers(const NpuCanvas *canvas, NpuLabels *labels, const Item *item) {
  const NpuResult *inner = item->detection->result;
  gint size = npu_text_size(canvas);

  if (!inner || item->hidden)
    return;

  NpuRect box = find_anchor(item->detection, NPU_LABEL_BELOW);
  if (get_text(item) && !is_line_of_text(item))
    npu_labels_add(labels, canvas, &(NpuLabel){{get_text(item)}, size, item->color}, box,
                   NPU_LABEL_BELOW);
  if (inner->mask || npu_result_get_n_classes(inner) == 0)
    return;

  const NpuClass *best = &g_array_index(inner->classes, NpuClass, 0);
  g_autofree gchar *name = shorten(best->label);
  gchar number[NUMBER_SIZE];
  NpuLabel label = {{name, write_score(number, best->score)}, MAX(10, size * 4 / 5), item->color};
  npu_labels_add(labels, canvas, &label, box, NPU_LABEL_BELOW);
}

/* The frame's text, and a classifier's answers or a semantic mask's legend. */
static void add_list(const NpuCanvas *canvas, NpuLabels *labels, const NpuResult *result,
                     gboolean with_text) {
  const gchar *text = with_text ? npu_result_get_text(result) : NULL;
  gint size = npu_text_size(canvas);
  gchar number[NUMBER_SIZE];

  if (text && *text)
    npu_labels_add(labels, canvas, &(NpuLabel){{text}, size, TEXT_COLOR}, (NpuRect){0},
                   NPU_LABEL_LIST);
  for (guint i = 0, listed = 0; i < npu_result_get_n_classes(result); i++) {
    const NpuClass *entry = &g_array_index(result->classes, NpuClass, i);

    if ((result->mask && entry->class_id == 0) || (listed++ > 0 && entry->score < LEAST_LISTED))
      continue;

    NpuLabel label = {
        {entry->label, write_score(number, entry->score)}, size, npu_class_color(entry->class_id)};
    npu_labels_add(labels, canvas, &label, (NpuRect){0}, NPU_LABEL_LIST);
  }
}

void npu_draw_result(const NpuCanvas *canvas, NpuLabels *labels, const NpuRedactor *redactor,
                     const NpuResult *result) {
  g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(Item));
  gboolean hides_nothing = redactor->style == NPU_COVER_NONE;

  list_items(result, redactor, NULL, items);
  if (labels)
    add_list(canvas, labels, result, hides_nothing);
  draw_areas(canvas, result, hides_nothing);
  npu_draw_zones(canvas, labels, result);
  draw_items(canvas, items, draw_masks);
  draw_items(canvas, items, draw_lines);
  if (!labels)
    return;
  for (guint i = 0; i < items->len; i++)
    add_label(canvas, labels, &g_array_index(items, Item, i));
  for (guint i = 0; i < items->len; i++)
    add_answers(canvas, labels, &g_array_index(items, Item, i));
  npu_labels_paint(labels, canvas);
}
