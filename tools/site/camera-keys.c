#include "tools/site/camera-keys.h"

#include "config.h"

#include <math.h>

#include "manifest/yaml/value.h"
#include "manifest/yaml/words.h"
#include "manifest/zones.h"
#include "runtime/base/text.h"
#include "runtime/stage/row.h"
#include "tools/emit/write.h"

#define MAX_MODELS 8
#define LONGEST_AGE_SECONDS 600

const gchar *const site_default_keys[] = {
    "credentials", "frames", "models", "threshold", "interval", "motion",
    "track",       "lines",  "zones",  "redact",    "machine",  NULL,
};

typedef struct {
  SiteCamera *camera;
  const NpuNode *node;
  const SiteCommons *commons;
  gboolean here;
  const gchar *policy;
  const SiteElement *tracker; /* once it has been added */

  /* The labels that the models read so far can give, if all of them have loaded. */
  GPtrArray *labels;
  gboolean knows_labels;
} Reader;

static const NpuNode *get(const Reader *self, const gchar *key) {
  const NpuNode *own = npu_node_get(self->node, key);

  return own ? own : npu_node_get(self->commons->defaults, key);
}

static SiteElement *add(Reader *self, SiteElement *element) {
  g_ptr_array_add(self->camera->elements, element);
  return element;
}

static gboolean is_off(const NpuNode *node) {
  static const gchar *const words[] = {"false", "no", "off", "none"};

  for (guint i = 0; node && node->text && i < G_N_ELEMENTS(words); i++) {
    if (npu_text_same_word(node->text, words[i]))
      return TRUE;
  }
  return FALSE;
}

static void read_source(Reader *self) {
  static const gchar *const frames[] = {"all", "key", NULL};
  const NpuNode *node = npu_node_require(self->node, "source", "rtsp://camera/stream");
  SiteElement *source = add(self, site_element_new("npusrc"));
  const gchar *text = "";

  if (npu_node_text(node, &text) && !strstr(text, "://"))
    npu_node_file(node, &text);

  gboolean is_uri = strstr(text, "://") && !g_str_has_prefix(text, "file:");
  gboolean is_web = g_ascii_strncasecmp(text, "http", strlen("http")) == 0;
  gboolean is_rtsp = g_ascii_strncasecmp(text, "rtsp", strlen("rtsp")) == 0;
  self->camera->is_file = !is_uri && !g_str_has_prefix(text, "/dev/");
  self->policy = self->camera->is_file ? NULL : "drop-oldest";
  site_element_set(source, "uri", text);
  site_element_set(source, "connect-timeout", is_rtsp ? "0" : NULL);
  site_element_read_choice(source, "frames", get(self, "frames"), frames);
  self->camera->key_frames = g_strcmp0(site_element_get(source, "frames"), "key") == 0;

  const NpuNode *own = npu_node_get(self->node, "credentials");
  const gchar *host = is_uri ? strstr(text, "://") + strlen("://") : NULL;
  gboolean takes_credentials = host && host[strcspn(host, "@/")] != '@';
  if (own && *text && !takes_credentials)
    npu_node_fail(own, "are for a source that is a URI with no user in it");
  else if (takes_credentials && self->here)
    site_element_read_credentials(source, get(self, "credentials"));

  /* A recording is played as fast as it was filmed. */
  if (self->camera->is_file || is_web)
    add(self, site_element_new("clocksync"));
}

/* Labels. */

static gboolean gives_embeddings(const SimaPluginBoxDecodeStagePayload *decode) {
  return g_strcmp0(decode->decode_type, "embedding") == 0;
}

static void learn_labels(Reader *self, const SimaPluginBoxDecodeStagePayload *decode) {
  if (gives_embeddings(decode))
    return;
  /* A model that names no classes gives numbers, which need not be known beforehand. */
  self->knows_labels &= decode->labels_len > 0;
  for (guint i = 0; i < decode->labels_len; i++) {
    gboolean kept = decode->keep_classes_len == 0;

    for (guint k = 0; k < decode->keep_classes_len; k++)
      kept |= decode->keep_classes[k] == i;
    if (kept && decode->labels[i])
      g_ptr_array_add(self->labels, (gpointer)decode->labels[i]);
  }
}

/* A slip in a label would count nothing, or hide nothing. */
static void check_label(Reader *self, const NpuNode *node, gboolean any_case) {
  if (!node->text || (!self->knows_labels && g_ascii_isdigit(*node->text)) || !self->here ||
      node->document->n_faults > NPU_MAX_FAULTS || (!self->knows_labels && self->labels->len))
    return;
  for (guint i = 0; i < self->labels->len; i++) {
    if ((any_case ? g_ascii_strcasecmp : strcmp)(self->labels->pdata[i], node->text) == 0)
      return;
  }
  if (self->labels->len == 0) {
    if (node->document->n_faults == 0)
      npu_node_fail(node,
                    "is \"%s\", but no model before it names its classes\n"
                    "hint: add \"labels\" to the manifest's \"decode\"",
                    node->text);
    return;
  }
  g_ptr_array_add(self->labels, NULL);

  g_autofree gchar *hint = npu_text_suggest(node->text, (const gchar *const *)self->labels->pdata);
  g_ptr_array_set_size(self->labels, (gint)self->labels->len - 1);
  npu_node_fail(node, "is \"%s\", which the model does not give%s", node->text, hint);
}

static void read_labels(Reader *self, SiteElement *element, const gchar *property,
                        const NpuNode *node) {
  g_auto(GStrv) labels = npu_node_labels(node);
  g_autofree gchar *joined = labels ? g_strjoinv(",", labels) : NULL;

  for (guint i = 0; labels && i < npu_node_count(node); i++) {
    const NpuNode *item = npu_node_item(node, i);

    if (item != node && item->text && strchr(item->text, ','))
      npu_node_fail(item, "has a comma, which %s cannot take\nhint: rename it in the manifest",
                    element->factory);
    else
      check_label(self, item, FALSE);
  }
  site_element_set(element, property, joined);
}

/* Models. */

static const SimaPluginBoxDecodeStagePayload *find_decode(const NpuPlan *plan) {
  const NpuStageTable *table = npu_plan_get_table(plan);
  const SimaPluginStageSpec *last = &table->stages[table->stages_len - 1];
  gboolean takes_video = FALSE;

  for (guint i = 0; i < table->stages_len; i++)
    takes_video |= npu_stage_is_preprocess(&table->stages[i]);
  return takes_video && last->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE
             ? &last->payload.boxdecode
             : NULL;
}

static NpuPlan *load_plan(const Reader *self, const NpuNode *node, const gchar *path) {
  g_autoptr(GError) error = NULL;
  NpuPlan *plan = NULL;

  if (g_hash_table_lookup_extended(self->commons->plans, path, NULL, (gpointer *)&plan))
    return plan;
  plan = npu_plan_load(path, &error);
  if (!plan) {
    npu_node_fail(node, "cannot be used:\n%s", error->message);
  } else if (!find_decode(plan)) {
    npu_node_fail(node, "does not turn pictures into results\n"
                        "hint: its manifest needs \"preprocess\" and \"decode\"");
    g_clear_pointer(&plan, npu_plan_unref);
  }
  g_hash_table_insert(self->commons->plans, g_strdup(path), plan);
  return plan;
}

static void read_track_interval(const Reader *self, SiteElement *model, const NpuNode *node) {
  if (node && !self->tracker)
    npu_node_fail(node, "is for a model that runs after the tracker\nhint: remove this key");
  else if (node && node->text && npu_text_same_word(node->text, "once"))
    site_element_set(model, "track-interval", "0");
  else
    site_element_read_count(model, "track-interval", node, 0, 100000);
}

static void read_model(Reader *self, const NpuNode *node, gboolean first) {
  static const gchar *const keys[] = {"manifest",   "threshold",  "iou",
                                      "slice-size", "batch-size", NULL};
  static const gchar *const later_keys[] = {"labels", "min-size", "operate-on", "track-interval",
                                            NULL};
  static const gchar *const subjects[] = {"auto", "frame", "detections", NULL};
  SiteElement *model = add(self, site_element_new("npuinfer"));
  const NpuNode *manifest = node, *threshold = npu_node_get(node, "threshold");
  const gchar *path = NULL;

  if (node->kind == NPU_NODE_MAP) {
    npu_node_check_keys(node, keys, first ? NULL : later_keys, NULL);
    manifest = npu_node_require(node, "manifest", "yolox.yaml");
  }

  NpuPlan *plan =
      npu_node_file(manifest, &path) && self->here ? load_plan(self, manifest, path) : NULL;
  model->plan = plan ? npu_plan_ref(plan) : NULL;
  site_element_set(model, "manifest", path);
  site_element_set(model, "policy", self->policy);
  if (first && npu_node_get(self->node, "threshold"))
    threshold = npu_node_get(self->node, "threshold");
  site_element_read_number(model, "threshold",
                           first && !threshold ? get(self, "threshold") : threshold, 0, 1);
  site_element_read_number(model, "iou", npu_node_get(node, "iou"), 0, 1);
  site_element_read_count(model, "slice-size", npu_node_get(node, "slice-size"), 16, 65536);
  site_element_read_count(model, "batch-size", npu_node_get(node, "batch-size"), 1, 64);
  if (first) {
    site_element_read_count(model, "interval", get(self, "interval"), 1, 100000);
    if (!is_off(get(self, "motion")))
      site_element_read_number(model, "motion", get(self, "motion"), 0, 1);
  } else {
    read_labels(self, model, "filter-labels", npu_node_get(node, "labels"));
    site_element_read_count(model, "min-size", npu_node_get(node, "min-size"), 0, 65536);
    site_element_read_choice(model, "operate-on", npu_node_get(node, "operate-on"), subjects);
    read_track_interval(self, model, npu_node_get(node, "track-interval"));
  }
  self->knows_labels &= plan != NULL;
  if (plan)
    learn_labels(self, find_decode(plan));
}

/* The model by whose embeddings the tracker knows an object again. */
static void read_embedder(Reader *self, const NpuNode *node) {
  const GPtrArray *elements = self->camera->elements;

  read_model(self, node, FALSE);

  const SiteElement *model = elements->pdata[elements->len - 1];
  if (model->plan && !gives_embeddings(find_decode(model->plan)))
    npu_node_fail(node, "gives no embeddings\nhint: its manifest needs \"type: embedding\"");
}

/* Gives the property in milliseconds. */
static void read_seconds(SiteElement *tracker, const gchar *name, const NpuNode *node) {
  gchar text[16];
  gfloat seconds;

  if (!npu_node_float(node, 0, LONGEST_AGE_SECONDS, &seconds))
    return;
  g_snprintf(text, sizeof text, "%ld", lroundf(seconds * 1000));
  site_element_set(tracker, name, text);
}

static void read_tracking(Reader *self) {
  static const gchar *const keys[] = {"strong-threshold", "match-iou", "max-age", "embedding",
                                      "similarity",       "memory",    NULL};
  const NpuNode *node = get(self, "track");
  gboolean on = TRUE;

  if (node && node->kind == NPU_NODE_SCALAR)
    npu_node_bool(node, &on);
  else
    npu_node_check_keys(node, keys, NULL);
  if (!on && (get(self, "lines") || get(self, "zones")))
    npu_node_fail(node, "is off, but lines and zones count tracks\nhint: remove this key");
  if (!on)
    return;
  if (npu_node_get(node, "embedding"))
    read_embedder(self, npu_node_get(node, "embedding"));

  SiteElement *tracker = add(self, site_element_new("nputrack"));
  site_element_read_number(tracker, "strong-threshold", npu_node_get(node, "strong-threshold"), 0,
                           1);
  site_element_read_number(tracker, "match-iou", npu_node_get(node, "match-iou"), 0, 1);
  site_element_read_number(tracker, "similarity", npu_node_get(node, "similarity"), 0, 1);
  read_seconds(tracker, "max-age", npu_node_get(node, "max-age"));
  read_seconds(tracker, "memory", npu_node_get(node, "memory"));
  self->tracker = tracker;
}

/* Lines and zones. */

static void write_number(GString *out, const gchar *before, gdouble value) {
  g_string_append(out, before);
  npu_text_append_float(out, (gfloat)value);
}

static void write_shape(GString *out, const NpuShape *shape) {
  npu_write_text(out, shape->name);
  for (guint i = 0; i < shape->n_points; i++) {
    write_number(out, i == 0 ? ": {points: [[" : "], [", shape->points[i].x);
    write_number(out, ", ", shape->points[i].y);
  }
  g_string_append(out, "]]");
  for (guint i = 0; shape->labels && shape->labels[i]; i++) {
    g_string_append(out, i == 0 ? ", labels: [" : ", ");
    npu_write_text(out, shape->labels[i]);
  }
  if (shape->labels)
    g_string_append_c(out, ']');
  if (shape->margin != NPU_DEFAULT_MARGIN)
    write_number(out, ", margin: ", shape->margin);
  if (shape->dwell > 0)
    write_number(out, ", dwell: ", shape->dwell);
  if (shape->to != NPU_SIDE_NONE)
    g_string_append_printf(out, ", to: %s", npu_side_get_name(shape->to));
  g_string_append_c(out, '}');
}

/* The element gets the shapes themselves, so that it never reads a file that has since changed.
 * Lines come first in @shapes. */
static gchar *write_shapes(const GPtrArray *shapes) {
  GString *out = g_string_new("{");

  for (guint i = 0; i < shapes->len; i++) {
    const NpuShape *shape = shapes->pdata[i], *before = i > 0 ? shapes->pdata[i - 1] : NULL;

    if (before && before->is_zone == shape->is_zone)
      g_string_append(out, ", ");
    else
      g_string_append_printf(out, "%s%s: {", before ? "}, " : "",
                             shape->is_zone ? "zones" : "lines");
    write_shape(out, shape);
  }
  return g_string_free(g_string_append(out, "}}"), FALSE);
}

static void check_shape_labels(Reader *self, const NpuNode *map) {
  for (guint i = 0; map && map->kind == NPU_NODE_MAP && i < MIN(map->length, NPU_MAX_SHAPES); i++) {
    const NpuNode *labels = npu_node_get(map->items[i], "labels");

    for (guint k = 0; k < MIN(npu_node_count(labels), NPU_MAX_SHAPE_LABELS); k++)
      check_label(self, npu_node_item(labels, k), TRUE);
  }
}

static void read_zones(Reader *self) {
  g_autoptr(GPtrArray) shapes = npu_zones_read(get(self, "lines"), get(self, "zones"));

  if (shapes->len == 0 || self->node->document->n_faults > 0)
    return;

  SiteElement *zones = add(self, site_element_new("npuzones"));
  g_autofree gchar *text = write_shapes(shapes);
  site_element_set(zones, "config-text", text);
  site_element_set(zones, "max-age", site_element_get(self->tracker, "max-age"));
}

/* Outputs. */

static SiteElement *read_overlay(Reader *self) {
  static const gchar *const keys[] = {"style", "labels", NULL};
  static const gchar *const styles[] = {"blur", "pixelate", "fill", NULL};
  const NpuNode *node = get(self, "redact");
  SiteElement *overlay = site_element_new("npuoverlay");

  if (node && node->kind == NPU_NODE_MAP) {
    npu_node_check_keys(node, keys, NULL);
    site_element_read_choice(overlay, "redact", npu_node_require(node, "style", "blur"), styles);
    read_labels(self, overlay, "redact-labels", npu_node_get(node, "labels"));
  } else if (!is_off(node)) {
    site_element_read_choice(overlay, "redact", node, styles);
  }
  return overlay;
}

static void add_outputs(Reader *self) {
  const SiteCommons *commons = self->commons;
  g_autoptr(SiteElement) overlay = read_overlay(self);
  gboolean redacts = site_element_get(overlay, "redact") != NULL;
  SiteElement *queue = add(self, site_element_new("queue"));

  site_element_set(queue, "max-size-buffers", "4");
  site_element_set(queue, "max-size-bytes", "0");
  site_element_set(queue, "max-size-time", "0");
  if ((commons->has_page || commons->snapshots) && (HAVE_PANGO || redacts)) {
    add(self, g_steal_pointer(&overlay));
    self->camera->needs_all_frames = redacts; /* it holds boxes from one frame to the next */
  }
  if (commons->snapshots)
    site_element_set(add(self, site_element_copy(commons->snapshots)), "source",
                     self->camera->name);

  SiteElement *sink =
      add(self, commons->mqtt ? site_element_copy(commons->mqtt) : site_element_new("fakesink"));
  const gchar *send = site_element_get(sink, "send");
  site_element_set(sink, "source", commons->mqtt ? self->camera->name : NULL);
  site_element_set(sink, "async", "false");
  self->camera->needs_all_frames |= send && !g_str_equal(send, "events");
}

static gchar *sign(const SiteCamera *camera) {
  GString *signature = g_string_new(NULL);

  for (guint i = 0; i < camera->elements->len; i++)
    site_element_sign(camera->elements->pdata[i], signature);
  site_sign_file(site_element_get(camera->elements->pdata[0], "credentials"), signature);
  return g_string_free(signature, FALSE);
}

static void read_keys(Reader *self) {
  const NpuNode *models = get(self, "models");

  read_source(self);
  if (!models)
    npu_node_require(self->node, "models", "[yolox.yaml]");
  else if (npu_node_check_count(models, MAX_MODELS) && npu_node_count(models) == 0)
    npu_node_fail(models, "is empty\nhint: list manifests, as [yolox.yaml]");
  for (guint i = 0; i < MIN(npu_node_count(models), MAX_MODELS); i++) {
    read_model(self, npu_node_item(models, i), i == 0);
    if (i > 0)
      continue;
    read_tracking(self);
    /* Only the first model's detections have tracks. */
    check_shape_labels(self, get(self, "lines"));
    check_shape_labels(self, get(self, "zones"));
  }
  read_zones(self);
  add_outputs(self);
  self->camera->signature = sign(self->camera);
}

SiteCamera *site_camera_read(const NpuNode *node, const SiteCommons *commons, gboolean here) {
  static const gchar *const own_keys[] = {"source", NULL};
  SiteCamera *camera = g_atomic_rc_box_new0(SiteCamera);
  g_autoptr(GPtrArray) labels = g_ptr_array_new();
  Reader reader = {camera, node, commons, here, .labels = labels, .knows_labels = TRUE};

  camera->name = g_strdup(node->key->text);
  camera->elements = g_ptr_array_new_with_free_func((GDestroyNotify)site_element_free);
  if (npu_node_check_keys(node, own_keys, site_default_keys, NULL))
    read_keys(&reader);
  return camera;
}

static void camera_clear(gpointer data) {
  SiteCamera *self = data;

  g_free(self->name);
  g_ptr_array_unref(self->elements);
  g_free(self->signature);
}

void site_camera_unref(SiteCamera *self) {
  g_atomic_rc_box_release_full(self, camera_clear);
}
