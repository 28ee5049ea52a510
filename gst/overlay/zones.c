#include "gst/overlay/zones.h"

#include "gst/overlay/shapes.h"
#include "gst/overlay/style.h"

#define ZONE_COLOR 0xffffff
#define BUSY_COLOR 0xffc400 /* of a zone that is occupied */
#define PLATE_COLOR 0x202020
#define FILL_ALPHA 0x30

/* Of all labels. */
static guint64 get_count(GVariant *figure, const gchar *name) {
  g_autoptr(GVariant) counts = g_variant_lookup_value(figure, name, G_VARIANT_TYPE("a{st}"));
  guint64 sum = 0, count;

  for (gsize i = 0; counts && i < g_variant_n_children(counts); i++) {
    g_variant_get_child(counts, i, "{&st}", NULL, &count);
    sum += count;
  }
  return sum;
}

static const gchar *choose_arrow(gfloat across, gfloat down) {
  if (fabsf(across) > fabsf(down))
    return across > 0 ? "→" : "←";
  return down > 0 ? "↓" : "↑";
}

/* A line's counts point the way that was walked, across its middle part. */
static gchar *describe_line(GVariant *figure, const NpuPoint *points, gsize count, NpuPoint *at) {
  NpuPoint a = points[(count - 2) / 2], b = points[(count - 2) / 2 + 1];

  *at = (NpuPoint){(a.x + b.x) / 2, (a.y + b.y) / 2};
  return g_strdup_printf("%s %" G_GUINT64_FORMAT "  %s %" G_GUINT64_FORMAT,
                         choose_arrow(b.y - a.y, a.x - b.x), get_count(figure, "left"),
                         choose_arrow(a.y - b.y, b.x - a.x), get_count(figure, "right"));
}

static gchar *describe_zone(GVariant *figure, const NpuPoint *points, gsize count, NpuPoint *at) {
  *at = points[0];
  for (gsize i = 1; i < count; i++)
    if (points[i].y < at->y || (points[i].y == at->y && points[i].x < at->x))
      *at = points[i];
  return g_strdup_printf("%" G_GUINT64_FORMAT " inside, %" G_GUINT64_FORMAT " entered",
                         get_count(figure, "inside"), get_count(figure, "entered"));
}

/* A dark edge keeps the line visible on a light picture. */
static void draw_outline(const NpuCanvas *canvas, const NpuPoint *points, gsize count,
                         gboolean closed, const NpuInk *ink) {
  gfloat radius = (gfloat)npu_line_width(canvas) / 2;
  NpuInk dark;

  npu_canvas_mix(canvas, PLATE_COLOR, &dark);
  for (guint pass = 0; pass < 2; pass++)
    for (gsize i = 0; i + !closed < count; i++)
      npu_stroke_line(canvas, points[i], points[(i + 1) % count],
                      pass ? radius : 1.5f * radius + 0.5f, pass ? ink : &dark);
}

static void draw_figure(const NpuCanvas *canvas, NpuLabels *labels, const gchar *name,
                        GVariant *figure) {
  g_autoptr(GVariant) list = g_variant_lookup_value(figure, "points", G_VARIANT_TYPE("a(dd)"));
  gsize count = 0;
  const gdouble *shares =
      list ? g_variant_get_fixed_array(list, &count, 2 * sizeof(gdouble)) : NULL;
  const gchar *kind = "";
  NpuPoint at;
  NpuInk ink;

  if (count < 2)
    return;

  g_autofree NpuPoint *points = g_new(NpuPoint, count);
  for (gsize i = 0; i < count; i++)
    points[i] = (NpuPoint){(gfloat)(shares[2 * i] * canvas->width),
                           (gfloat)(shares[2 * i + 1] * canvas->height)};
  g_variant_lookup(figure, "kind", "&s", &kind);

  gboolean is_zone = g_str_equal(kind, "zone");
  npu_canvas_mix(canvas, get_count(figure, "inside") ? BUSY_COLOR : ZONE_COLOR, &ink);
  if (is_zone)
    npu_fill_polygon(canvas, points, count, &ink, FILL_ALPHA);
  draw_outline(canvas, points, count, is_zone, &ink);

  g_autofree gchar *counts = (is_zone ? describe_zone : describe_line)(figure, points, count, &at);
  g_autofree gchar *title = g_strconcat(name, ":", NULL);
  if (labels)
    npu_labels_add(labels, canvas, &(NpuLabel){{title, counts}, npu_text_size(canvas), PLATE_COLOR},
                   (NpuRect){npu_to_pixel(at.x), npu_to_pixel(at.y), 0, canvas->height},
                   NPU_LABEL_ABOVE);
}

void npu_draw_zones(const NpuCanvas *canvas, NpuLabels *labels, const NpuResult *result) {
  GVariant *zones = npu_result_get_value(result, "zones");

  if (!zones || !g_variant_is_of_type(zones, G_VARIANT_TYPE_VARDICT))
    return;
  for (gsize i = 0; i < g_variant_n_children(zones); i++) {
    g_autoptr(GVariant) figure = NULL;
    const gchar *name;

    g_variant_get_child(zones, i, "{&sv}", &name, &figure);
    if (g_variant_is_of_type(figure, G_VARIANT_TYPE_VARDICT))
      draw_figure(canvas, labels, name, figure);
  }
}
