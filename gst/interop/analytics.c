/* A buffer has one relation meta, whose entries are numbered in order and cannot be removed. So
 * each export builds a new one, and copies other elements' entries from the old. Ours are those
 * that an entry of our own type, a mark, relates to. Marks also fill the ids that must stay free.
 */
#include "gst/interop/analytics.h"

#include <gst/analytics/analytics.h>
#include <math.h>

#include "runtime/result/result.h"

/* The relations are a matrix, so their memory grows as the square of this. */
#define MAX_DETECTIONS 1024

#define NONE G_MAXUINT

static const GstAnalyticsMtdImpl mark_impl = {"npu-mark"};

typedef struct {
  const NpuExport *export;
  guint n_detections;
  GstAnalyticsRelationMeta *old, *new; /* @old may be NULL */
  guint n_old;
  gboolean *foreign; /* by id in @old: whether that is another element's entry */
  guint *ids;        /* by detection: its entry in @new */
} Writer;

static gboolean *find_foreign(GstAnalyticsRelationMeta *meta) {
  gboolean *foreign = g_new0(gboolean, gst_analytics_relation_get_length(meta) + 1);
  GstAnalyticsMtd entry, marked;
  gpointer state = NULL;

  /* An entry that failed to follow a crop has no type. */
  while (gst_analytics_relation_meta_iterate(meta, &state, GST_ANALYTICS_MTD_TYPE_ANY, &entry))
    foreign[entry.id] = gst_analytics_mtd_get_mtd_type(&entry) != 0;

  state = NULL;
  while (
      gst_analytics_relation_meta_iterate(meta, &state, (GstAnalyticsMtdType)&mark_impl, &entry)) {
    gpointer inner = NULL;

    foreign[entry.id] = FALSE;
    while (gst_analytics_relation_meta_get_direct_related(
        meta, entry.id, GST_ANALYTICS_REL_TYPE_ANY, GST_ANALYTICS_MTD_TYPE_ANY, &inner, &marked))
      foreign[marked.id] = FALSE;
  }
  return foreign;
}

void npu_analytics_prepare(NpuExport *export) {
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(export->buffer);
  g_autofree gboolean *foreign = meta ? find_foreign(meta) : NULL;

  for (guint id = 0; meta && id < gst_analytics_relation_get_length(meta); id++) {
    if (foreign[id])
      g_hash_table_add(export->taken, GUINT_TO_POINTER(id));
  }
}

static const NpuExported *get_item(const Writer *self, guint index) {
  return &g_array_index(self->export->detections, NpuExported, index);
}

static gboolean is_foreign(const Writer *self, guint id) {
  return id < self->n_old && self->foreign[id];
}

static void relate(const Writer *self, guint from, GstAnalyticsRelTypes type, guint to) {
  type |= gst_analytics_relation_meta_get_relation(self->new, from, to);
  gst_analytics_relation_meta_set_relation(self->new, type, from, to);
}

static guint add_mark(const Writer *self) {
  GstAnalyticsMtd mark;

  gst_analytics_relation_meta_add_mtd(self->new, &mark_impl, 0, &mark);
  return mark.id;
}

/* As GStreamer copies one: its bytes, and then whatever its type does to own them. */
static void copy_entry(const Writer *self, guint id) {
  GstAnalyticsMtd entry = {id, self->old}, copy;
  const GstAnalyticsMtdImpl *impl = (gconstpointer)gst_analytics_mtd_get_mtd_type(&entry);
  gsize size = gst_analytics_mtd_get_size(&entry);
  GstBuffer *buffer = self->export->buffer;

  memcpy(gst_analytics_relation_meta_add_mtd(self->new, impl, size, &copy),
         gst_analytics_relation_meta_get_mtd_data(self->old, id), size);
  if (impl->mtd_meta_transform)
    impl->mtd_meta_transform(buffer, &copy, buffer, g_quark_from_static_string("gst-copy"),
                             &(GstMetaTransformCopy){FALSE, 0, -1});
}

static guint add_detection(const Writer *self, const NpuExported *item) {
  const NpuDetection *detection = item->detection;
  GQuark label = g_quark_from_string(detection->label);
  GstAnalyticsODMtd entry;

#if GST_CHECK_VERSION(1, 26, 0)
  if (detection->oriented) {
    const NpuBox *box = &detection->box;
    NpuRect picture = self->export->picture;

    gst_analytics_relation_meta_add_oriented_od_mtd(
        self->new, label, picture.x + (gint)lroundf(box->x), picture.y + (gint)lroundf(box->y),
        (gint)lroundf(box->width), (gint)lroundf(box->height), detection->angle, detection->score,
        &entry);
    return entry.id;
  }
#endif
  gst_analytics_relation_meta_add_od_mtd(self->new, label, item->rect.x, item->rect.y,
                                         item->rect.width, item->rect.height, detection->score,
                                         &entry);
  return entry.id;
}

/* Adds entries up to the id @end, none of which is for a detection of ours. */
static void fill(const Writer *self, guint end) {
  for (guint id = gst_analytics_relation_get_length(self->new); id < end; id++) {
    if (is_foreign(self, id))
      copy_entry(self, id);
    else
      add_mark(self);
  }
}

/* Whether the element that made @item's region has given it an entry too. */
static gboolean has_entry(const Writer *self, const NpuExported *item) {
  GstAnalyticsODMtd entry;

  return is_foreign(self, (guint)item->id) &&
         gst_analytics_relation_meta_get_od_mtd(self->old, (guint)item->id, &entry) &&
         gst_analytics_od_mtd_get_obj_type(&entry) == g_quark_from_string(item->detection->label);
}

static void add_detections(const Writer *self) {
  guint end = self->n_old;

  for (guint i = 0; i < self->n_detections; i++) {
    if (get_item(self, i)->region)
      continue;
    fill(self, (guint)get_item(self, i)->id);
    self->ids[i] = add_detection(self, get_item(self, i));
  }
  while (end > 0 && !self->foreign[end - 1])
    end--;
  fill(self, end);
  for (guint i = 0; i < self->n_detections; i++) {
    const NpuExported *item = get_item(self, i);

    if (item->region)
      self->ids[i] = has_entry(self, item) ? (guint)item->id : add_detection(self, item);
  }
}

static guint add_classes(const Writer *self, const NpuResult *result) {
  guint count = result ? npu_result_get_n_classes(result) : 0;
  g_autofree gfloat *scores = g_new(gfloat, count);
  g_autofree GQuark *labels = g_new(GQuark, count);
  GstAnalyticsClsMtd entry = {NONE};

  for (guint i = 0; i < count; i++) {
    const gchar *label;

    npu_result_get_class(result, i, NULL, &scores[i], &label);
    labels[i] = g_quark_from_string(label);
  }
  if (count)
    gst_analytics_relation_meta_add_cls_mtd(self->new, count, scores, labels, &entry);
  return entry.id;
}

static void add_details(const Writer *self, guint index) {
  const NpuExported *item = get_item(self, index);
  guint id = self->ids[index], classes = add_classes(self, item->detection->result);
  GstAnalyticsTrackingMtd track;

  if (classes != NONE)
    relate(self, id, GST_ANALYTICS_REL_TYPE_RELATE_TO, classes);
  if (item->detection->tracked &&
      gst_analytics_relation_meta_add_tracking_mtd(self->new, item->detection->track,
                                                   GST_CLOCK_TIME_NONE, &track))
    relate(self, id, GST_ANALYTICS_REL_TYPE_RELATE_TO, track.id);
  if (item->parent >= 0) {
    relate(self, self->ids[item->parent], GST_ANALYTICS_REL_TYPE_CONTAIN, id);
    relate(self, id, GST_ANALYTICS_REL_TYPE_IS_PART_OF, self->ids[item->parent]);
  }
}

static gdouble area(NpuRect rect) {
  return (gdouble)rect.width * rect.height;
}

/* What an old entry has become. A detection of ours may have been clipped or smoothed, so it is the
 * one of its label that overlaps it most, and by more than half. */
static guint find_successor(const Writer *self, guint id) {
  GstAnalyticsODMtd entry;
  NpuRect rect;
  gdouble best = 0.5;
  guint found = NONE;

  if (self->foreign[id])
    return id;
  if (!gst_analytics_relation_meta_get_od_mtd(self->old, id, &entry) ||
      !gst_analytics_od_mtd_get_location(&entry, &rect.x, &rect.y, &rect.width, &rect.height, NULL))
    return NONE;

  const gchar *label = g_quark_to_string(gst_analytics_od_mtd_get_obj_type(&entry));
  rect = npu_rect_intersect(rect, self->export->picture);
  for (guint i = 0; i < self->n_detections; i++) {
    const NpuExported *item = get_item(self, i);
    gdouble shared = area(npu_rect_intersect(rect, item->rect));
    gdouble overlap = shared / MAX(area(rect) + area(item->rect) - shared, 1);

    if (overlap > best && strcmp(label, item->detection->label) == 0) {
      best = overlap;
      found = self->ids[i];
    }
  }
  return found;
}

static void copy_relations(const Writer *self, guint id) {
  for (guint other = 0; other < self->n_old; other++) {
    GstAnalyticsRelTypes out = gst_analytics_relation_meta_get_relation(self->old, id, other);
    GstAnalyticsRelTypes in = gst_analytics_relation_meta_get_relation(self->old, other, id);
    guint successor = out || in ? find_successor(self, other) : NONE;

    if (successor != NONE) {
      relate(self, id, out, successor);
      relate(self, successor, in, id);
    }
  }
}

static void write_entries(const Writer *self) {
  add_detections(self);
  for (guint i = 0; i < self->n_detections; i++)
    add_details(self, i);
  add_classes(self, self->export->result);

  guint mark = add_mark(self);
  for (guint id = 0; id < mark; id++) {
    if (is_foreign(self, id))
      copy_relations(self, id);
    else
      relate(self, mark, GST_ANALYTICS_REL_TYPE_RELATE_TO, id);
  }
}

/* At most. To grow a meta is to copy its matrix. */
static guint count_entries(const Writer *self) {
  const NpuResult *result = self->export->result;
  guint count = self->n_detections + (result && result->classes);

  for (guint i = 0; i < self->n_detections; i++)
    count += get_item(self, i)->detection->tracked + (get_item(self, i)->detection->result != NULL);
  for (guint id = 0; id < self->n_old; id++)
    count += self->foreign[id];
  return count;
}

void npu_analytics_write(const NpuExport *export) {
  GstAnalyticsRelationMeta *old = gst_buffer_get_analytics_relation_meta(export->buffer);
  guint n_detections = MIN(export->detections->len, MAX_DETECTIONS);
  g_autofree gboolean *foreign = old ? find_foreign(old) : NULL;
  g_autofree guint *ids = g_new(guint, n_detections);
  Writer writer = {
      export,  n_detections, old, NULL, old ? gst_analytics_relation_get_length(old) : 0,
      foreign, ids};
  gsize count = count_entries(&writer);

  if (count) {
    GstAnalyticsRelationMetaInitParams room = {count + 1, 64 * (count + 1)};

    writer.new = (GstAnalyticsRelationMeta *)gst_buffer_add_meta(
        export->buffer, GST_ANALYTICS_RELATION_META_INFO, &room);
    write_entries(&writer);
  }
  if (old)
    gst_buffer_remove_meta(export->buffer, (GstMeta *)old);
}
