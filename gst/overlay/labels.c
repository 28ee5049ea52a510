#include "gst/overlay/labels.h"

#include <pango/pangocairo.h>

#include "gst/overlay/shapes.h"

#define MAX_KEPT 1024
#define MAX_WIDTH_IN_SIZES 24
#define MAX_AVOIDED 128 /* a label keeps clear of this many of the first */

/* Rendered text. Its sides are even, which keeps plates on the chroma grid. */
typedef struct {
  gint width, height;
  gint stride;         /* wide enough for whole blocks at half the size; what it adds is clear */
  guint8 *alpha[2][2]; /* by a plane's shifts; made when it is first needed */
} Word;

typedef struct {
  NpuRect rect;
  Word *words[2];
  gint margin, gap;
  guint32 color;
} Plate;

struct NpuLabels {
  PangoFontMap *fonts; /* its own: the default one belongs to a thread */
  PangoLayout *layout;
  GHashTable *words; /* by size and text */
  GString *key;
  GArray *plates;
  gint list_end;
};

static void word_free(gpointer data) {
  Word *word = data;

  for (guint i = 0; i < 4; i++)
    g_free(word->alpha[i / 2][i % 2]);
  g_free(word);
}

NpuLabels *npu_labels_new(void) {
  NpuLabels *self = g_new0(NpuLabels, 1);

  self->fonts = pango_cairo_font_map_new();

  PangoContext *context = pango_font_map_create_context(self->fonts);
  self->layout = pango_layout_new(context);
  g_object_unref(context);
  pango_layout_set_single_paragraph_mode(self->layout, TRUE);
  pango_layout_set_auto_dir(self->layout, FALSE);
  pango_layout_set_ellipsize(self->layout, PANGO_ELLIPSIZE_MIDDLE);
  self->words = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, word_free);
  self->key = g_string_new(NULL);
  self->plates = g_array_new(FALSE, FALSE, sizeof(Plate));
  return self;
}

void npu_labels_free(NpuLabels *self) {
  g_array_unref(self->plates);
  g_string_free(self->key, TRUE);
  g_hash_table_unref(self->words);
  g_object_unref(self->layout);
  g_object_unref(self->fonts);
  g_free(self);
}

static Word *render(NpuLabels *self, const gchar *text, gint size) {
  PangoFontDescription *font = pango_font_description_from_string("Sans Bold");
  g_autofree gchar *valid = g_utf8_make_valid(text, -1);
  Word *word = g_new0(Word, 1);

  pango_font_description_set_absolute_size(font, size * PANGO_SCALE);
  pango_layout_set_font_description(self->layout, font);
  pango_font_description_free(font);
  pango_layout_set_width(self->layout, size * MAX_WIDTH_IN_SIZES * PANGO_SCALE);
  pango_layout_set_text(self->layout, valid, -1);
  pango_layout_get_pixel_size(self->layout, &word->width, &word->height);
  word->width = GST_ROUND_UP_2(MAX(word->width, 1));
  word->height = GST_ROUND_UP_2(MAX(word->height, 1));
  word->stride = GST_ROUND_UP_N(word->width, 2 * NPU_PAINT_BLOCK);
  word->alpha[0][0] = g_malloc0_n(word->stride, word->height);

  cairo_surface_t *image = cairo_image_surface_create_for_data(
      word->alpha[0][0], CAIRO_FORMAT_A8, word->width, word->height, word->stride);
  cairo_t *cairo = cairo_create(image);
  pango_cairo_show_layout(cairo, self->layout);
  cairo_destroy(cairo);
  cairo_surface_destroy(image);
  return word;
}

static Word *get_word(NpuLabels *self, const gchar *text, gint size) {
  g_string_append(g_string_append_unichar(g_string_truncate(self->key, 0), size), text);

  Word *word = g_hash_table_lookup(self->words, self->key->str);
  if (!word) {
    word = render(self, text, size);
    g_hash_table_insert(self->words, g_strdup(self->key->str), word);
  }
  return word;
}

static const guint8 *get_alpha(Word *word, const NpuPlane *plane) {
  guint8 **alpha = &word->alpha[plane->shift_x][plane->shift_y];
  gsize stride = word->stride >> plane->shift_x, rows = word->height >> plane->shift_y;
  gssize right = plane->shift_x, down = (gssize)plane->shift_y * word->stride;

  if (*alpha)
    return *alpha;
  *alpha = g_malloc_n(stride, rows);
  for (gsize y = 0; y < rows; y++) {
    for (gsize x = 0; x < stride; x++) {
      const guint8 *from =
          word->alpha[0][0] + (y << plane->shift_y) * word->stride + (x << plane->shift_x);

      (*alpha)[y * stride + x] = (from[0] + from[right] + from[down] + from[down + right] + 2) / 4;
    }
  }
  return *alpha;
}

static const NpuRect *find_obstacle(const GArray *plates, NpuRect rect) {
  for (guint i = 0; i < MIN(plates->len, MAX_AVOIDED); i++) {
    const NpuRect *other = &g_array_index(plates, Plate, i).rect;

    if (rect.y < other->y + other->height && other->y < rect.y + rect.height &&
        rect.x < other->x + other->width && other->x < rect.x + rect.width)
      return other;
  }
  return NULL;
}

/* Moves @rect down to the first free place that starts no lower than @lowest, if there is one. */
static gboolean move_clear(const GArray *plates, NpuRect *rect, gint lowest) {
  NpuRect moved = *rect;

  for (const NpuRect *obstacle; (obstacle = find_obstacle(plates, moved));) {
    moved.y = obstacle->y + obstacle->height;
    if (moved.y > lowest)
      return FALSE;
  }
  *rect = moved;
  return TRUE;
}

void npu_labels_add(NpuLabels *self, const NpuCanvas *canvas, const NpuLabel *label, NpuRect box,
                    NpuLabelPlace place) {
  Plate plate = {.margin = GST_ROUND_UP_2(label->size / 4),
                 .gap = GST_ROUND_UP_2(label->size / 3),
                 .color = label->color};
  NpuRect *rect = &plate.rect;

  if (place == NPU_LABEL_LIST && self->list_end >= canvas->height)
    return;
  rect->width = 2 * plate.margin - plate.gap;
  for (guint i = 0; i < 2 && label->words[i]; i++) {
    plate.words[i] = get_word(self, label->words[i], label->size);
    rect->width += plate.words[i]->width + plate.gap;
    rect->height = MAX(rect->height, plate.words[i]->height);
  }

  gint foot = canvas->height - rect->height, bottom = box.y + box.height;
  if (place == NPU_LABEL_LIST) {
    rect->y = self->list_end;
    self->list_end += rect->height;
  } else {
    gboolean above = place == NPU_LABEL_ABOVE;
    gint y = !above ? bottom : box.y >= rect->height ? box.y - rect->height : box.y;
    gint x = label->leftward ? box.x - rect->width : box.x;

    rect->x = GST_ROUND_DOWN_2(MAX(MIN(x, canvas->width - rect->width), 0));
    rect->y = GST_ROUND_DOWN_2(MAX(MIN(y, foot), 0));
    foot = MIN(MIN(foot, rect->y + 3 * rect->height), above ? bottom - rect->height : G_MAXINT);
    if (!move_clear(self->plates, rect, foot) && !above)
      return;
  }
  g_array_append_val(self->plates, plate);
}

static void paint_word(const NpuCanvas *canvas, Word *word, gint x, gint y, const NpuInk *ink) {
  for (guint i = 0; i < canvas->n_planes; i++) {
    const NpuPlane *plane = &canvas->planes[i];
    gint width = GST_ROUND_UP_N(word->width, NPU_PAINT_BLOCK << plane->shift_x);
    NpuRect area = npu_plane_locate(plane, (NpuRect){x, y, width, word->height});

    if (!npu_rect_is_empty(area))
      canvas->kernels->blend(&(NpuBlend){
          npu_plane_at(plane, area.x, area.y), get_alpha(word, plane), ink->planes[i],
          plane->stride, word->stride >> plane->shift_x, area.width, area.height, plane->size});
  }
}

static gboolean is_light(guint32 color) {
  return 0.2126 * (guint8)(color >> 16) + 0.7152 * (guint8)(color >> 8) + 0.0722 * (guint8)color >
         127.5;
}

void npu_labels_paint(NpuLabels *self, const NpuCanvas *canvas) {
  NpuInk black, white, ink;

  npu_canvas_mix(canvas, 0, &black);
  npu_canvas_mix(canvas, 0xffffff, &white);
  for (guint i = self->plates->len; i-- > 0;) {
    const Plate *plate = &g_array_index(self->plates, Plate, i);
    gint x = plate->rect.x + plate->margin;

    npu_canvas_mix(canvas, plate->color, &ink);
    npu_fill_rect(canvas, plate->rect, &ink);
    for (guint k = 0; k < 2 && plate->words[k]; k++) {
      Word *word = plate->words[k];

      paint_word(canvas, word, x,
                 plate->rect.y + GST_ROUND_DOWN_2((plate->rect.height - word->height) / 2),
                 is_light(plate->color) ? &black : &white);
      x += word->width + plate->gap;
    }
  }
  g_array_set_size(self->plates, 0);
  self->list_end = 0;
  if (g_hash_table_size(self->words) > MAX_KEPT)
    g_hash_table_remove_all(self->words);
}
