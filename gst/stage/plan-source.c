#include "gst/stage/plan-source.h"

#include <gst/video/video.h>
#include <npu/model.h>

#include "gst/stage/caps.h"
#include "gst/stage/report.h"
#include "manifest/load.h"
#include "runtime/base/private.h"
#include "runtime/model/zeros.h"
#include "runtime/preprocess/preprocess.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"

#define TRIAL_TIMEOUT_US (60 * (gint64)G_USEC_PER_SEC)

void npu_plan_source_install_properties(GObjectClass *klass) {
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING;

  g_object_class_install_property(
      klass, NPU_PROP_MANIFEST,
      g_param_spec_string("manifest", "Manifest", "Path of the model's manifest", NULL, flags));
  g_object_class_install_property(klass, NPU_PROP_PLAN,
                                  g_param_spec_boxed("plan", "Plan",
                                                     "A loaded plan, in place of a manifest",
                                                     NPU_TYPE_PLAN, flags));
  g_object_class_install_property(
      klass, NPU_PROP_PLAN_NAME,
      g_param_spec_string("plan-name", "Plan name",
                          "Which table to take, when the application's context holds several", NULL,
                          flags ^ (GST_PARAM_MUTABLE_PLAYING | GST_PARAM_MUTABLE_READY)));
}

static NpuPlan *read_manifest(GstElement *element, const gchar *path, GError **error) {
  NpuPlan *plan = npu_plan_load(path, error);
  g_autofree const gchar **warnings = plan ? npu_plan_list_warnings(plan) : NULL;

  for (guint i = 0; warnings && warnings[i]; i++)
    GST_ELEMENT_WARNING(element, RESOURCE, SETTINGS, ("%s: %s", path, warnings[i]), (NULL));
  return plan;
}

/* A model that loads may still fail every request, so each is given one. */
static GPtrArray *launch_models(NpuPlan *plan, GError **error) {
  const NpuStageTable *table = npu_plan_get_table(plan);
  g_autoptr(GPtrArray) models = g_ptr_array_new_with_free_func((GDestroyNotify)npu_model_unref);

  for (guint i = 0; i < table->stages_len; i++) {
    if (table->stages[i].payload_kind != SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA)
      continue;

    g_autoptr(NpuModel) model = npu_model_new_for_stage(&table->stages[i], error);
    if (!model || !npu_model_launch(model, error) || !npu_model_try(model, TRIAL_TIMEOUT_US, error))
      return NULL;
    g_ptr_array_add(models, g_steal_pointer(&model));
  }
  return g_steal_pointer(&models);
}

static const SimaPluginStageSpec *last_stage(NpuPlan *plan) {
  const NpuStageTable *table = npu_plan_get_table(plan);

  return &table->stages[table->stages_len - 1];
}

/* 0 for tensors, -1 for video, and for sound the bytes in a second. */
static gint64 describe_start(NpuPlan *plan) {
  const SimaPluginStageSpec *row = npu_stage_find_entry(npu_plan_get_table(plan));

  if (!row || !npu_stage_is_window(row))
    return row ? -1 : 0;
  return (gint64)(row->payload.window.rate * npu_dtype_size(row->logical_outputs->desc.dtype));
}

/* The elements around the stages have been linked for what the old plan takes and gives. */
static gboolean check_ends(NpuPlan *old, NpuPlan *plan, GError **error) {
  if (describe_start(old) == describe_start(plan) &&
      !last_stage(old)->logical_outputs_len == !last_stage(plan)->logical_outputs_len)
    return TRUE;
  return npu_fail(
      error, NPU_ERROR_INVALID,
      "\"%s\" does not start and end as \"%s\" does\n"
      "hint: both must take video, tensors or the same sound, and have a decode or none",
      npu_plan_get_table(plan)->name, npu_plan_get_table(old)->name);
}

/* The elements from the plan's start to its end, as in a launch line. */
static gchar *list_elements(NpuPlan *plan) {
  const NpuStageTable *table = npu_plan_get_table(plan);
  const SimaPluginStageSpec *row = last_stage(plan);
  GString *line = g_string_new(row->plugin_kind);

  while ((row = npu_stage_find_source(table, row, 0)))
    g_string_prepend(g_string_prepend(line, " ! "), row->plugin_kind);
  return g_string_free(line, FALSE);
}

static gboolean check_elements(NpuPlan *old, NpuPlan *plan, GError **error) {
  g_autofree gchar *linked = list_elements(old), *needed = list_elements(plan);

  return g_str_equal(linked, needed) ||
         npu_fail(error, NPU_ERROR_INVALID,
                  "\"%s\" needs %s, but \"%s\" runs on %s\n"
                  "hint: npuinfer can swap models with different stages",
                  npu_plan_get_table(plan)->name, needed, npu_plan_get_table(old)->name, linked);
}

static gboolean takes_frames(NpuPlan *plan, const GstVideoInfo *info, GError **error) {
  g_autoptr(NpuPlan) fitted = npu_plan_for_frame(plan, info->width, info->height, error);
  const NpuStageTable *table = fitted ? npu_plan_get_table(fitted) : NULL;

  for (guint i = 0; table && i < table->stages_len; i++) {
    const SimaPluginStageSpec *row = &table->stages[i];
    NpuPreprocessMeta meta;

    if (!npu_stage_is_preprocess(row))
      continue;

    sima_ev_tensor_desc canvas = npu_stage_output_desc(row, 0, NULL);
    if (!npu_preprocess_describe(&row->payload.processcvu, &canvas, info->width, info->height,
                                 &meta, error))
      return FALSE;
  }
  return table != NULL;
}

/* If the old plan cannot take a whole frame either, the element is shown only parts of them. */
static gboolean check_frames(GstElement *element, NpuPlan *old, NpuPlan *plan, GError **error) {
  g_autoptr(GstPad) pad = gst_element_get_static_pad(element, "sink");
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
  g_autoptr(GError) cause = NULL;
  GstVideoInfo info;

  if (!npu_caps_is(caps, "video/x-raw") || !gst_video_info_from_caps(&info, caps) ||
      takes_frames(plan, &info, &cause) || !takes_frames(old, &info, NULL))
    return TRUE;
  g_propagate_error(error, g_steal_pointer(&cause));
  return FALSE;
}

/* What would otherwise stop the stream at the next frame. A bin builds the elements that it needs.
 */
static gboolean check_fit(GstElement *element, NpuPlan *old, NpuPlan *plan, GError **error) {
  return !old || (check_ends(old, plan, error) &&
                  (GST_IS_BIN(element) || check_elements(old, plan, error)) &&
                  check_frames(element, old, plan, error));
}

static void store(NpuPlanSource *source, const gchar *manifest, NpuPlan *plan) {
  g_free(source->manifest);
  g_clear_pointer(&source->plan, npu_plan_unref);
  source->manifest = g_strdup(manifest);
  source->plan = plan ? npu_plan_ref(plan) : NULL;
}

static void swap(NpuPlanSource *source, GstElement *element, const gchar *manifest,
                 NpuPlan *given) {
  g_autoptr(GError) error = NULL;
  g_autoptr(GPtrArray) models = NULL;
  g_autoptr(NpuPlan) plan = manifest ? read_manifest(element, manifest, &error) : NULL;

  GST_OBJECT_LOCK(element);
  g_autoptr(NpuPlan) old = source->plan ? npu_plan_ref(source->plan) : NULL;
  GST_OBJECT_UNLOCK(element);
  if (given)
    plan = npu_plan_ref(given);
  if (plan && check_fit(element, old, plan, &error))
    models = launch_models(plan, &error);
  if (!models) {
    GST_ELEMENT_WARNING(element, RESOURCE, SETTINGS,
                        ("%s keeps its model, since the new one cannot run:\n%s",
                         GST_ELEMENT_NAME(element), error ? error->message : "none is named"),
                        (NULL));
    return;
  }

  NPU_LOG(INFO, element, "swapping to \"%s\"", npu_plan_get_table(plan)->name);
  GST_OBJECT_LOCK(element);
  g_autoptr(GPtrArray) unwanted = source->models; /* freed after the unlock */
  store(source, manifest, plan);
  source->models = g_steal_pointer(&models);
  g_atomic_int_set(&source->swapped, TRUE);
  GST_OBJECT_UNLOCK(element);
}

static void set_plan(NpuPlanSource *source, GstElement *element, const gchar *manifest,
                     NpuPlan *plan) {
  GST_OBJECT_LOCK(element);
  gboolean running = source->running;
  if (!running)
    store(source, manifest, plan);
  GST_OBJECT_UNLOCK(element);
  if (running)
    swap(source, element, manifest, plan);
}

gboolean npu_plan_source_set_property(NpuPlanSource *source, GstElement *element, guint id,
                                      const GValue *value) {
  switch (id) {
  case NPU_PROP_MANIFEST:
    set_plan(source, element, g_value_get_string(value), NULL);
    return TRUE;
  case NPU_PROP_PLAN:
    set_plan(source, element, NULL, g_value_get_boxed(value));
    return TRUE;
  case NPU_PROP_PLAN_NAME:
    GST_OBJECT_LOCK(element);
    g_free(source->plan_name);
    source->plan_name = g_value_dup_string(value);
    GST_OBJECT_UNLOCK(element);
    return TRUE;
  default:
    return FALSE;
  }
}

gboolean npu_plan_source_get_property(const NpuPlanSource *source, guint id, GValue *value) {
  switch (id) {
  case NPU_PROP_MANIFEST:
    g_value_set_string(value, source->manifest);
    return TRUE;
  case NPU_PROP_PLAN:
    g_value_set_boxed(value, source->plan);
    return TRUE;
  case NPU_PROP_PLAN_NAME:
    g_value_set_string(value, source->plan_name);
    return TRUE;
  default:
    return FALSE;
  }
}

void npu_plan_source_clear(NpuPlanSource *source) {
  store(source, NULL, NULL);
  g_clear_pointer(&source->plan_name, g_free);
}

gboolean npu_plan_source_change_state(NpuPlanSource *source, GstElement *element,
                                      GstStateChange transition, GError **error) {
  GST_OBJECT_LOCK(element);
  gboolean running = GST_STATE_TRANSITION_NEXT(transition) >= GST_STATE_PAUSED;
  g_autofree gchar *path = running && !source->plan ? g_strdup(source->manifest) : NULL;
  GST_OBJECT_UNLOCK(element);

  g_autoptr(NpuPlan) plan = path ? read_manifest(element, path, error) : NULL;
  if (path && !plan)
    return FALSE;

  GST_OBJECT_LOCK(element);
  g_autoptr(GPtrArray) unwanted = running ? NULL : g_steal_pointer(&source->models);
  if (plan && !source->plan)
    store(source, path, plan);
  if (transition == GST_STATE_CHANGE_READY_TO_NULL && source->manifest)
    g_clear_pointer(&source->plan, npu_plan_unref);
  if (!running)
    g_atomic_int_set(&source->swapped, FALSE);
  source->running = running;
  GST_OBJECT_UNLOCK(element);
  return TRUE;
}

static GstContext *ask_for_context(GstElement *element) {
  GstContext *context = gst_element_get_context(element, NPU_GST_CONTEXT_TYPE);

  if (context)
    return context;
  gst_element_post_message(element,
                           gst_message_new_need_context(GST_OBJECT(element), NPU_GST_CONTEXT_TYPE));
  return gst_element_get_context(element, NPU_GST_CONTEXT_TYPE);
}

static NpuPlan *plan_from_context(GstElement *element, const gchar *name, GError **error) {
  g_autoptr(GstContext) context = ask_for_context(element);
  const GValue *plans =
      context ? gst_structure_get_value(gst_context_get_structure(context), "plans") : NULL;

  if (!plans) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND,
                "%s has no manifest, and gets no stage table from upstream or the application\n"
                "hint: set manifest=FILE on it, or on the first stage of its chain",
                GST_ELEMENT_NAME(element));
    return NULL;
  }

  g_autoptr(GString) names = g_string_new(NULL);
  guint count = gst_value_array_get_size(plans);
  for (guint i = 0; i < count; i++) {
    NpuPlan *plan = g_value_get_boxed(gst_value_array_get_value(plans, i));
    const gchar *table_name = npu_plan_get_table(plan)->name;

    if (name ? g_strcmp0(name, table_name) == 0 : count == 1)
      return npu_plan_ref(plan);
    g_string_append_printf(names, "%s\"%s\"", i ? ", " : "", table_name);
  }
  g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND,
              "%s cannot choose among the application's tables: %s\n"
              "hint: set plan-name to one of them",
              GST_ELEMENT_NAME(element), names->str);
  return NULL;
}

NpuPlan *npu_plan_source_resolve(NpuPlanSource *source, GstElement *element, NpuPlan *upstream,
                                 GError **error) {
  GST_OBJECT_LOCK(element);
  NpuPlan *plan = source->plan ? source->plan : upstream;
  g_autofree gchar *name = g_strdup(source->plan_name);
  if (plan)
    npu_plan_ref(plan);
  GST_OBJECT_UNLOCK(element);
  return plan ? plan : plan_from_context(element, name, error);
}
