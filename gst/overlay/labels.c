#include "gst/overlay/labels.h"

#include <math.h>
#include <pango/pangocairo.h>

#define MAX_KEPT 1024
#define MAX_WIDTH_IN_SIZES 24

struct NpuLabels {
  PangoFontMap *fonts; /* its own: the default one belongs to a thread */
  PangoLayout *layout;
  GHashTable *images;
};

NpuLabels *npu_labels_new(void) {
  NpuLabels *self = g_new(NpuLabels, 1);

  self->fonts = pango_cairo_font_map_new();

  PangoContext *context = pango_font_map_create_context(self->fonts);
  self->layout = pango_layout_new(context);
  g_object_unref(context);
  pango_layout_set_single_paragraph_mode(self->layout, TRUE);
  pango_layout_set_auto_dir(self->layout, FALSE);
  pango_layout_set_ellipsize(self->layout, PANGO_ELLIPSIZE_MIDDLE);
  self->images =
      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)cairo_surface_destroy);
  return self;
}

void npu_labels_free(NpuLabels *self) {
  g_hash_table_unref(self->images);
  g_object_unref(self->layout);
  g_object_unref(self->fonts);
  g_free(self);
}

static gdouble channel(guint32 color, guint shift) {
  return ((color >> shift) & 0xff) / 255.0;
}

static cairo_surface_t *render(NpuLabels *self, const gchar *text, gint size, guint32 color) {
  PangoFontDescription *font = pango_font_description_from_string("Sans Bold");
  g_autofree gchar *valid = g_utf8_make_valid(text, -1);
  gint margin = size / 4, width, height;

  pango_font_description_set_absolute_size(font, size * PANGO_SCALE);
  pango_layout_set_font_description(self->layout, font);
  pango_font_description_free(font);
  pango_layout_set_width(self->layout, size * MAX_WIDTH_IN_SIZES * PANGO_SCALE);
  pango_layout_set_text(self->layout, valid, -1);
  pango_layout_get_pixel_size(self->layout, &width, &height);

  /* Even sizes keep the plate's edges on the chroma grid. */
  cairo_surface_t *image = cairo_image_surface_create(
      CAIRO_FORMAT_ARGB32, (width + 2 * margin + 1) & ~1, (height + 1) & ~1);
  cairo_t *cairo = cairo_create(image);
  gdouble red = channel(color, 16), green = channel(color, 8), blue = channel(color, 0);
  gdouble ink = 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.5 ? 0 : 1;
  cairo_set_source_rgb(cairo, red, green, blue);
  cairo_paint(cairo);
  cairo_set_source_rgb(cairo, ink, ink, ink);
  cairo_move_to(cairo, margin, 0);
  pango_cairo_show_layout(cairo, self->layout);
  cairo_destroy(cairo);
  return image;
}

cairo_surface_t *npu_labels_get(NpuLabels *self, const gchar *text, gint size, guint32 color) {
  g_autofree gchar *key = g_strdup_printf("%d %x %s", size, color, text);
  cairo_surface_t *image = g_hash_table_lookup(self->images, key);

  if (image)
    return image;
  if (g_hash_table_size(self->images) >= MAX_KEPT)
    g_hash_table_remove_all(self->images);
  image = render(self, text, size, color);
  g_hash_table_insert(self->images, g_steal_pointer(&key), image);
  return image;
}

/* Steps of the golden ratio around the hue circle keep neighbouring classes far apart. */
guint32 npu_class_color(gint class_id) {
  gdouble hue = 6 * fmod(0.38 + (guint)class_id * 0.6180339887, 1);
  guint32 color = 0xff;

  for (gint offset = 5; offset > 0; offset -= 2) {
    gdouble k = fmod(offset + hue, 6);

    color = color << 8 | (guint32)lround(255 * (1 - 0.85 * CLAMP(MIN(k, 4 - k), 0, 1)));
  }
  return color;
}
