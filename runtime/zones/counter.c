#include "runtime/zones/counter.h"

#include <math.h>

#include "runtime/zones/geometry.h"

/* The object's size that a margin is a share of lies between these shares of the frame's diagonal.
 */
#define LEAST_SIZE 0.02
#define GREATEST_SIZE 0.16

/* One sighting is believed at once if it is this many margins away. */
#define FAR_MARGINS 4

/* An object that rests within the margin is believed if it keeps this share of it for so long. */
#define RESTING_SHARE 0.25
#define RESTING_SECONDS 3

/* A tracker may give an id back for this long, and the object may have crossed a line meanwhile. */
#define MEMORY_SECONDS 30

/* What is known of one track at one shape. */
typedef struct {
  gboolean settled; /* it has been clear of the shape, so it has a side to leave */
  gint passes;      /* through a line since then: see npu_shape_count_passes() */
  gboolean inside;  /* a zone, as the events have told */
  gboolean dwelt;
  gdouble entered, last_inside;

  /* The side of its last sightings, which may not be believed yet. */
  NpuPlace place;
  guint n_clear;         /* of them in a row beyond the margin */
  gdouble side_since;    /* when it came to that side */
  gdouble resting_since; /* when it was last too near to be resting */
} Standing;

typedef struct {
  guint64 id;
  const gchar *label; /* interned */
  NpuPoint foot;
  gdouble seen;
  guint64 result; /* the number of the last one that had it */
  gboolean ended;
  Standing standings[];
} Track;

/* For each, the count of each label. */
typedef struct {
  GTree *left, *right, *inside, *entered;
} Counts;

struct NpuCounter {
  GPtrArray *shapes;
  Counts *counts;
  GTree *tracks; /* by id */
  gdouble now;
  guint64 n_results;
  GPtrArray *events; /* for the next frame */
  GVariant *summary; /* NULL when a count has changed */
};

static gint compare_ids(gconstpointer a, gconstpointer b, gpointer unused) {
  return (*(const guint64 *)a > *(const guint64 *)b) - (*(const guint64 *)a < *(const guint64 *)b);
}

NpuCounter *npu_counter_new(GPtrArray *shapes) {
  NpuCounter *self = g_new0(NpuCounter, 1);

  self->shapes = g_ptr_array_ref(shapes);
  self->counts = g_new(Counts, shapes->len);
  for (guint i = 0; i < shapes->len; i++)
    self->counts[i] = (Counts){g_tree_new((GCompareFunc)strcmp), g_tree_new((GCompareFunc)strcmp),
                               g_tree_new((GCompareFunc)strcmp), g_tree_new((GCompareFunc)strcmp)};
  self->tracks = g_tree_new_full(compare_ids, NULL, NULL, g_free);
  self->events = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
  return self;
}

void npu_counter_free(NpuCounter *self) {
  for (guint i = 0; i < self->shapes->len; i++) {
    g_tree_unref(self->counts[i].left);
    g_tree_unref(self->counts[i].right);
    g_tree_unref(self->counts[i].inside);
    g_tree_unref(self->counts[i].entered);
  }
  g_free(self->counts);
  g_ptr_array_unref(self->shapes);
  g_tree_unref(self->tracks);
  g_ptr_array_unref(self->events);
  g_clear_pointer(&self->summary, g_variant_unref);
  g_free(self);
}

/* Events and counts. */

static void count(NpuCounter *self, GTree *counts, const Track *track, gint change) {
  gsize before = GPOINTER_TO_SIZE(g_tree_lookup(counts, track->label));

  g_tree_insert(counts, (gpointer)track->label, GSIZE_TO_POINTER(before + change));
  g_clear_pointer(&self->summary, g_variant_unref);
}

static void put(GVariantBuilder *fields, const gchar *key, GVariant *value) {
  g_variant_builder_add(fields, "{sv}", key, value);
}

/* @key may be NULL. */
static void emit(NpuCounter *self, const gchar *type, const NpuShape *shape, const Track *track,
                 const gchar *key, GVariant *value) {
  GVariantBuilder event;

  g_variant_builder_init(&event, G_VARIANT_TYPE_VARDICT);
  put(&event, "id", g_variant_new_take_string(g_uuid_string_random()));
  put(&event, "type", g_variant_new_string(type));
  put(&event, "name", g_variant_new_string(shape->name));
  put(&event, "track", g_variant_new_uint64(track->id));
  put(&event, "label", g_variant_new_string(track->label));
  if (key)
    put(&event, key, value);
  g_ptr_array_add(self->events, g_variant_ref_sink(g_variant_builder_end(&event)));
}

static GVariant *describe_stay(const Standing *standing) {
  return g_variant_new_double(round((standing->last_inside - standing->entered) * 1e3) / 1e3);
}

static GVariant *describe_counts(GTree *counts) {
  GVariantBuilder labels;

  g_variant_builder_init(&labels, G_VARIANT_TYPE("a{st}"));
  for (GTreeNode *node = g_tree_node_first(counts); node; node = g_tree_node_next(node))
    g_variant_builder_add(&labels, "{st}", g_tree_node_key(node),
                          (guint64)GPOINTER_TO_SIZE(g_tree_node_value(node)));
  return g_variant_builder_end(&labels);
}

static GVariant *describe_shape(const NpuShape *shape, const Counts *counts) {
  GVariantBuilder fields;

  g_variant_builder_init(&fields, G_VARIANT_TYPE_VARDICT);
  put(&fields, "kind", g_variant_new_string(shape->is_zone ? "zone" : "line"));
  put(&fields, "points",
      g_variant_new_fixed_array(G_VARIANT_TYPE("(dd)"), shape->points, shape->n_points,
                                sizeof *shape->points));
  if (shape->is_zone) {
    put(&fields, "inside", describe_counts(counts->inside));
    put(&fields, "entered", describe_counts(counts->entered));
  } else {
    put(&fields, "left", describe_counts(counts->left));
    put(&fields, "right", describe_counts(counts->right));
  }
  return g_variant_builder_end(&fields);
}

static GVariant *get_summary(NpuCounter *self) {
  GVariantBuilder shapes;

  if (self->summary)
    return self->summary;
  g_variant_builder_init(&shapes, G_VARIANT_TYPE_VARDICT);
  for (guint i = 0; i < self->shapes->len; i++) {
    const NpuShape *shape = self->shapes->pdata[i];

    put(&shapes, shape->name, describe_shape(shape, &self->counts[i]));
  }
  self->summary = g_variant_ref_sink(g_variant_builder_end(&shapes));
  return self->summary;
}

/* Sets the value @name to the items that it has, and then those of the array @more. */
static void extend_value(NpuResult *result, const gchar *name, GVariant *more) {
  GVariant *parts[] = {npu_result_get_value(result, name), more};
  GVariantBuilder both;

  if (!parts[0] || !g_variant_is_of_type(parts[0], g_variant_get_type(more))) {
    npu_result_set_value(result, name, more);
    return;
  }
  g_variant_builder_init(&both, g_variant_get_type(more));
  for (guint part = 0; part < G_N_ELEMENTS(parts); part++) {
    for (gsize i = 0; i < g_variant_n_children(parts[part]); i++) {
      g_autoptr(GVariant) item = g_variant_get_child_value(parts[part], i);

      g_variant_builder_add_value(&both, item);
    }
  }
  npu_result_set_value(result, name, g_variant_builder_end(&both));
}

/* One track at one shape. */

static void leave(NpuCounter *self, Track *track, guint index) {
  Standing *standing = &track->standings[index];

  standing->inside = FALSE;
  count(self, self->counts[index].inside, track, -1);
  emit(self, "leave", self->shapes->pdata[index], track, "seconds", describe_stay(standing));
}

static void enter(NpuCounter *self, Track *track, guint index) {
  Standing *standing = &track->standings[index];

  standing->inside = TRUE;
  standing->dwelt = FALSE;
  standing->entered = standing->side_since;
  count(self, self->counts[index].inside, track, 1);
  count(self, self->counts[index].entered, track, 1);
  emit(self, "enter", self->shapes->pdata[index], track, NULL, NULL);
}

/* Believes the side of the last sighting. */
static void settle(NpuCounter *self, Track *track, guint index) {
  const NpuShape *shape = self->shapes->pdata[index];
  Standing *standing = &track->standings[index];
  NpuSide side = standing->place.side;

  if (standing->place.inside && !standing->inside)
    enter(self, track, index);
  else if (!standing->place.inside && standing->inside)
    leave(self, track, index);
  if (standing->settled && standing->passes * side > 0 && shape->to != -side) {
    count(self, side == NPU_SIDE_LEFT ? self->counts[index].left : self->counts[index].right, track,
          1);
    emit(self, "cross", shape, track, "to", g_variant_new_string(npu_side_get_name(side)));
  }
  standing->settled = TRUE;
  standing->passes = 0;
}

static void observe(NpuCounter *self, Track *track, guint index, NpuPlace place, gdouble margin) {
  const NpuShape *shape = self->shapes->pdata[index];
  Standing *standing = &track->standings[index];
  gboolean same_side =
      shape->is_zone ? place.inside == standing->place.inside : place.side == standing->place.side;

  if (track->ended || !same_side) {
    standing->n_clear = 0;
    standing->side_since = standing->resting_since = self->now;
  }
  standing->place = place;
  standing->n_clear = place.distance > margin ? MIN(standing->n_clear + 1, 2) : 0;
  if (place.distance <= RESTING_SHARE * margin)
    standing->resting_since = self->now;
  if (place.inside)
    standing->last_inside = self->now;

  /* The first sighting has none before it to contradict. */
  if (standing->n_clear >= (track->result ? 2 : 1) || place.distance > FAR_MARGINS * margin ||
      self->now - standing->resting_since >= RESTING_SECONDS)
    settle(self, track, index);

  if (standing->inside && place.inside && shape->dwell > 0 && !standing->dwelt &&
      self->now - standing->entered >= shape->dwell - 1e-6) {
    standing->dwelt = TRUE;
    emit(self, "dwell", shape, track, "seconds", describe_stay(standing));
  }
}

/* Tracks. */

static void end_track(NpuCounter *self, Track *track) {
  for (guint i = 0; !track->ended && i < self->shapes->len; i++) {
    if (track->standings[i].n_clear > 0)
      settle(self, track, i);
    if (track->standings[i].inside)
      leave(self, track, i);
  }
  track->ended = TRUE;
}

static Track *find_track(NpuCounter *self, guint64 id, const gchar *label) {
  Track *track = g_tree_lookup(self->tracks, &id);

  if (!track) {
    track = g_malloc0(sizeof *track + self->shapes->len * sizeof *track->standings);
    track->id = id;
    track->label = g_intern_string(label);
    track->ended = TRUE;
    g_tree_insert(self->tracks, &track->id, track);
  }
  return track;
}

static void follow(NpuCounter *self, const NpuDetection *detection, NpuPoint size) {
  gfloat x, y, width, height, angle;
  guint64 id;

  npu_detection_get_box(detection, &x, &y, &width, &height);
  if (!npu_detection_get_angle(detection, &angle))
    angle = 0;

  gdouble drop = (height * fabsf(cosf(angle)) + width * fabsf(sinf(angle))) / 2;
  NpuPoint foot = {(x + width / 2.) / size.x, (y + height / 2. + drop) / size.y};
  gdouble diagonal = hypot(size.x, size.y), extent = sqrt((gdouble)width * height);
  if (!npu_detection_get_track(detection, &id) || npu_detection_is_predicted(detection) ||
      !isfinite(foot.x + foot.y + extent))
    return;

  Track *track = find_track(self, id, npu_detection_get_label(detection));
  foot = (NpuPoint){CLAMP(foot.x, 0, 1), CLAMP(foot.y, 0, 1)};
  extent = CLAMP(extent, LEAST_SIZE * diagonal, GREATEST_SIZE * diagonal);
  for (guint i = 0; i < self->shapes->len; i++) {
    const NpuShape *shape = self->shapes->pdata[i];

    if (!npu_shape_takes_label(shape, track->label))
      continue;
    if (!shape->is_zone && track->result)
      track->standings[i].passes += npu_shape_count_passes(shape, track->foot, foot);

    NpuPlace place = npu_shape_locate(shape, foot, size);
    observe(self, track, i, place, MIN(shape->margin * extent, place.room / 2));
  }
  track->foot = foot;
  track->seen = self->now;
  track->result = self->n_results;
  track->ended = FALSE;
}

/* Only a detector's result shows that an object is missing. Skipped frames show nothing. */
static void end_missing_tracks(NpuCounter *self, gdouble max_age) {
  g_autoptr(GSList) forgotten = NULL;

  for (GTreeNode *node = g_tree_node_first(self->tracks); node; node = g_tree_node_next(node)) {
    Track *track = g_tree_node_value(node);

    if (track->result != self->n_results && self->now - track->seen > max_age)
      end_track(self, track);
    if (track->ended && self->now - track->seen > MEMORY_SECONDS)
      forgotten = g_slist_prepend(forgotten, &track->id);
  }
  for (GSList *link = forgotten; link; link = link->next)
    g_tree_remove(self->tracks, link->data);
}

void npu_counter_end_tracks(NpuCounter *self) {
  for (GTreeNode *node = g_tree_node_first(self->tracks); node; node = g_tree_node_next(node))
    end_track(self, g_tree_node_value(node));
  g_tree_remove_all(self->tracks);
}

void npu_counter_step(NpuCounter *self, NpuResult *result, const NpuCounterFrame *frame) {
  self->now += frame->elapsed;
  if (npu_result_has_detections(result) && !npu_result_is_predicted(result)) {
    self->n_results++;
    for (guint i = 0; i < npu_result_get_n_detections(result); i++)
      follow(self, npu_result_get_detection(result, i), (NpuPoint){frame->width, frame->height});
  }
  end_missing_tracks(self, frame->max_age);

  if (self->events->len > 0) {
    g_autoptr(GVariant) events = g_variant_ref_sink(
        g_variant_new_array(NULL, (GVariant **)self->events->pdata, self->events->len));

    extend_value(result, "events", events);
    g_ptr_array_set_size(self->events, 0);
  }
  extend_value(result, "zones", get_summary(self));
}
