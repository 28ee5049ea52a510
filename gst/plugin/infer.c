/* npuinfer: a manifest's whole chain. Video or sound goes in, and comes out with results.
 *
 *   gst-launch-1.0 uridecodebin uri=... ! npuinfer manifest=yolox.yaml ! npuoverlay \
 *     ! videoconvert ! autovideosink
 */
#include "gst/plugin/chain.h"
#include "gst/plugin/elements.h"
#include "gst/stage/stage.h"
#include "runtime/base/private.h"
#include "runtime/stage/row.h"

/* These properties of the stages are npuinfer's too. */
static const struct {
  const gchar *name;
  GType (*stage_type)(void);
} forwarded[] = {
    {"memory", gst_npu_stage_get_type},
    {"threshold", gst_npu_box_decode_get_type},
    {"iou", gst_npu_box_decode_get_type},
    {"post-messages", gst_npu_box_decode_get_type},
    {"n-threads", gst_npu_process_cvu_get_type},
    {"policy", gst_npu_process_cvu_get_type},
    {"interval", gst_npu_process_cvu_get_type},
    {"track-interval", gst_npu_process_cvu_get_type},
    {"motion", gst_npu_process_cvu_get_type},
    {"motion-refresh", gst_npu_process_cvu_get_type},
    {"operate-on", gst_npu_process_cvu_get_type},
    {"filter-labels", gst_npu_process_cvu_get_type},
    {"min-size", gst_npu_process_cvu_get_type},
    {"regions", gst_npu_process_cvu_get_type},
    {"slice-size", gst_npu_process_cvu_get_type},
    {"slice-overlap", gst_npu_process_cvu_get_type},
    {"requests", gst_npu_process_mla_get_type},
    {"batch-size", gst_npu_process_mla_get_type},
    {"batch-timeout", gst_npu_process_mla_get_type},
    {"timeout", gst_npu_process_mla_get_type},
    {"on-error", gst_npu_process_mla_get_type},
};

#define N_FORWARDED G_N_ELEMENTS(forwarded)

enum {
  PROP_STATS = NPU_PROP_FIRST_FREE,
  PROP_FORWARDED
};

typedef struct {
  GstBin bin;
  GstPad *sinkpad, *srcpad;
  NpuGate gate;
  GstElement *convert; /* passes through what the first stage reads; NULL until the first start */

  /* Guarded by the object lock. */
  NpuPlanSource plan_source;
  GPtrArray *stages; /* replaced, never changed */
  GValue forwarded[N_FORWARDED];
  NpuPolicy policy;
  gboolean takes_sound;
} GstNpuInfer;

typedef GstBinClass GstNpuInferClass;

G_DEFINE_TYPE(GstNpuInfer, gst_npu_infer, GST_TYPE_BIN)

static GstStaticPadTemplate sink_template = GST_STATIC_PAD_TEMPLATE(
    "sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS(NPU_ANY_VIDEO_CAPS "; " NPU_SOUND_CAPS));
static GstStaticPadTemplate src_template = GST_STATIC_PAD_TEMPLATE(
    "src", GST_PAD_SRC, GST_PAD_ALWAYS,
    GST_STATIC_CAPS(NPU_ANY_VIDEO_CAPS "; " NPU_SOUND_CAPS "; " NPU_BBOX_CAPS
                                       "; " NPU_TENSOR_SRC_CAPS));

static GPtrArray *get_stages(GstNpuInfer *self) {
  GST_OBJECT_LOCK(self);
  GPtrArray *stages = g_ptr_array_ref(self->stages);
  GST_OBJECT_UNLOCK(self);
  return stages;
}

static void forward_property(GstNpuInfer *self, guint index) {
  const gchar *name = forwarded[index].name;
  g_autoptr(GPtrArray) stages = get_stages(self);
  g_auto(GValue) value = G_VALUE_INIT;

  g_object_get_property(G_OBJECT(self), name, &value);
  for (guint i = 0; i < stages->len; i++) {
    if (G_TYPE_CHECK_INSTANCE_TYPE(stages->pdata[i], forwarded[index].stage_type()))
      g_object_set_property(stages->pdata[i], name, &value);
  }
}

/* Every child but the converter, on whose thread a swap runs. The last that was added is first. */
static GList *list_chain(GstNpuInfer *self) {
  GST_OBJECT_LOCK(self);
  GList *children = g_list_copy(GST_BIN_CHILDREN(self));
  GST_OBJECT_UNLOCK(self);
  return g_list_remove(children, self->convert);
}

static void remove_chain(GstNpuInfer *self) {
  g_autoptr(GList) chain = list_chain(self);

  gst_ghost_pad_set_target(GST_GHOST_PAD(self->srcpad), NULL);
  for (GList *link = chain; link; link = link->next) {
    gst_element_set_state(link->data, GST_STATE_NULL);
    gst_bin_remove(GST_BIN(self), link->data);
  }
}

static void start_chain(GstNpuInfer *self) {
  g_autoptr(GList) chain = list_chain(self);

  for (GList *link = chain; link; link = link->next)
    gst_element_sync_state_with_parent(link->data);
}

/* The last chain stays until the next is built, so that its statistics can be read. */
static gboolean build_chain(GstNpuInfer *self, NpuPlan *plan, GError **error) {
  g_autoptr(GPtrArray) stages = g_ptr_array_new_with_free_func(gst_object_unref);

  remove_chain(self);
  if (!npu_chain_build(GST_BIN(self), plan, self->convert, stages, error))
    return FALSE;

  for (guint i = 0; i < stages->len; i++)
    GST_NPU_STAGE(stages->pdata[i])->gated_upstream = TRUE;
  NPU_LOG(INFO, self, "has built %u stages for \"%s\"", stages->len,
          npu_plan_get_table(plan)->name);

  g_autoptr(GstPad) last = gst_element_get_static_pad(stages->pdata[stages->len - 1], "src");
  gst_ghost_pad_set_target(GST_GHOST_PAD(self->srcpad), last);
  GST_OBJECT_LOCK(self);
  GPtrArray *old = self->stages;
  self->stages = g_steal_pointer(&stages);
  GST_OBJECT_UNLOCK(self);
  g_ptr_array_unref(old);
  for (guint i = 0; i < N_FORWARDED; i++)
    forward_property(self, i);
  return TRUE;
}

/* Between two frames, the old chain finishes its work and a new one takes its place: the two may
 * have different stages. */
static GstPadProbeReturn swap_chain(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  GstNpuInfer *self = data;
  g_autoptr(GError) error = NULL;

  if (!g_atomic_int_get(&self->plan_source.swapped))
    return GST_PAD_PROBE_OK;

  npu_chain_drain(GST_BIN(self), pad);
  /* A state change or a flush that is under way has the chain; the next frame tries again. */
  if (GST_PAD_IS_FLUSHING(pad) || !GST_STATE_TRYLOCK(self))
    return GST_PAD_PROBE_OK;

  g_atomic_int_set(&self->plan_source.swapped, FALSE);
  g_autoptr(NpuPlan) plan = npu_plan_source_resolve(&self->plan_source, data, NULL, &error);
  if (plan && build_chain(self, plan, &error))
    start_chain(self);
  else
    npu_report_error(GST_ELEMENT(self), error);
  GST_STATE_UNLOCK(self);
  return GST_PAD_PROBE_OK;
}

/* Under the object lock. A model of sound needs every sample, so none is ever dropped. */
static void apply_policy(GstNpuInfer *self) {
  g_atomic_int_set(&self->gate.policy, self->takes_sound ? NPU_POLICY_BLOCK : self->policy);
}

static gboolean add_converter(GstNpuInfer *self, gboolean for_sound, GError **error) {
  GstElement *convert =
      for_sound ? gst_parse_bin_from_description_full("audioconvert ! audioresample", TRUE, NULL,
                                                      GST_PARSE_FLAG_FATAL_ERRORS, NULL)
                : gst_element_factory_make("videoconvert", "npu-videoconvert");

  if (!convert)
    return npu_fail(error, NPU_ERROR_NOT_FOUND, "npuinfer needs %s\nhint: install gst-plugins-base",
                    for_sound ? "audioconvert and audioresample" : "the element videoconvert");

  g_autoptr(GstPad) pad = gst_element_get_static_pad(convert, "sink");
  g_autoptr(GstPad) converted = gst_element_get_static_pad(convert, "src");
  self->convert = NULL; /* so that the old one goes with the chain */
  remove_chain(self);
  self->convert = convert;
  gst_bin_add(GST_BIN(self), convert);
  gst_ghost_pad_set_target(GST_GHOST_PAD(self->sinkpad), pad);
  gst_pad_add_probe(converted, GST_PAD_PROBE_TYPE_BUFFER, swap_chain, self, NULL);
  GST_OBJECT_LOCK(self);
  self->takes_sound = for_sound;
  apply_policy(self);
  GST_OBJECT_UNLOCK(self);
  return TRUE;
}

/* Only the plan tells whether video or sound comes, so until now the sink pad has taken both. */
static gboolean start(GstNpuInfer *self, GError **error) {
  g_autoptr(NpuPlan) plan =
      npu_plan_source_resolve(&self->plan_source, GST_ELEMENT(self), NULL, error);

  if (!plan)
    return FALSE;

  const SimaPluginStageSpec *entry = npu_stage_find_entry(npu_plan_get_table(plan));
  gboolean for_sound = entry && npu_stage_is_window(entry);
  return ((self->convert && for_sound == self->takes_sound) ||
          add_converter(self, for_sound, error)) &&
         build_chain(self, plan, error);
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition) {
  GstNpuInfer *self = (GstNpuInfer *)element;
  g_autoptr(GError) error = NULL;

  if (!npu_plan_source_change_state(&self->plan_source, element, transition, &error) ||
      (transition == GST_STATE_CHANGE_READY_TO_PAUSED && !start(self, &error))) {
    npu_plan_source_change_state(&self->plan_source, element, GST_STATE_CHANGE_PAUSED_TO_READY,
                                 NULL);
    npu_report_error(element, error);
    return GST_STATE_CHANGE_FAILURE;
  }
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
    npu_pad_queue_set_flushing(&self->gate.queue);

  GstStateChangeReturn result =
      GST_ELEMENT_CLASS(gst_npu_infer_parent_class)->change_state(element, transition);
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
    npu_gate_stop(&self->gate);
  return result;
}

/* The first stage counts it, as it would on its own. */
static void on_drop(GstElement *element, GstBuffer *frame) {
  g_autoptr(GPtrArray) stages = get_stages((GstNpuInfer *)element);

  gst_npu_stage_count_drop(stages->pdata[0], frame, NPU_DROP_REASON);
}

static GstStructure *gather_stats(GstNpuInfer *self) {
  GstStructure *all = gst_structure_new_empty("npu-stats");
  g_autoptr(GPtrArray) stages = get_stages(self);

  for (guint i = 0; i < stages->len; i++) {
    g_autofree gchar *id = NULL;
    g_autoptr(GstStructure) stats = NULL;

    g_object_get(stages->pdata[i], "stage-id", &id, "stats", &stats, NULL);
    gst_structure_set(all, id, GST_TYPE_STRUCTURE, stats, NULL);
  }
  return all;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *pspec) {
  GstNpuInfer *self = (GstNpuInfer *)object;

  if (npu_plan_source_set_property(&self->plan_source, GST_ELEMENT(self), id, value))
    return;
  GST_OBJECT_LOCK(self);
  g_value_copy(value, &self->forwarded[id - PROP_FORWARDED]);
  if (g_str_equal(pspec->name, "policy"))
    self->policy = g_value_get_enum(value);
  apply_policy(self);
  GST_OBJECT_UNLOCK(self);
  forward_property(self, id - PROP_FORWARDED);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *pspec) {
  GstNpuInfer *self = (GstNpuInfer *)object;

  if (id == PROP_STATS) {
    g_value_take_boxed(value, gather_stats(self));
    return;
  }
  GST_OBJECT_LOCK(self);
  if (!npu_plan_source_get_property(&self->plan_source, id, value))
    g_value_copy(&self->forwarded[id - PROP_FORWARDED], value);
  GST_OBJECT_UNLOCK(self);
}

static void finalize(GObject *object) {
  GstNpuInfer *self = (GstNpuInfer *)object;

  npu_pad_queue_clear(&self->gate.queue);
  npu_plan_source_clear(&self->plan_source);
  g_ptr_array_unref(self->stages);
  for (guint i = 0; i < N_FORWARDED; i++)
    g_value_unset(&self->forwarded[i]);
  G_OBJECT_CLASS(gst_npu_infer_parent_class)->finalize(object);
}

/* Gives npuinfer a property of a stage's, with the same range and default. */
static void borrow_property(GstNpuInferClass *klass, guint id, GType stage_type,
                            const gchar *name) {
  g_autoptr(GTypeClass) stage_class = g_type_class_ref(stage_type);
  GParamSpec *from = g_object_class_find_property(G_OBJECT_CLASS(stage_class), name);
  const gchar *nick = g_param_spec_get_nick(from), *blurb = g_param_spec_get_blurb(from);
  GParamSpec *pspec;

  if (G_IS_PARAM_SPEC_DOUBLE(from)) {
    const GParamSpecDouble *range = G_PARAM_SPEC_DOUBLE(from);

    pspec = g_param_spec_double(name, nick, blurb, range->minimum, range->maximum,
                                range->default_value, from->flags);
  } else if (G_IS_PARAM_SPEC_ENUM(from)) {
    pspec = g_param_spec_enum(name, nick, blurb, from->value_type,
                              G_PARAM_SPEC_ENUM(from)->default_value, from->flags);
  } else if (G_IS_PARAM_SPEC_BOOLEAN(from)) {
    pspec = g_param_spec_boolean(name, nick, blurb, G_PARAM_SPEC_BOOLEAN(from)->default_value,
                                 from->flags);
  } else if (G_IS_PARAM_SPEC_STRING(from)) {
    pspec = g_param_spec_string(name, nick, blurb, NULL, from->flags);
  } else {
    const GParamSpecUInt *range = G_PARAM_SPEC_UINT(from);

    pspec = g_param_spec_uint(name, nick, blurb, range->minimum, range->maximum,
                              range->default_value, from->flags);
  }
  g_object_class_install_property(G_OBJECT_CLASS(klass), id, pspec);
}

static void gst_npu_infer_class_init(GstNpuInferClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);

  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  element_class->change_state = change_state;
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);
  gst_element_class_set_static_metadata(
      element_class, "NPU inference chain", "Filter/Analyzer/Video",
      "Runs all the stages of a manifest on video or sound", NPU_ELEMENT_AUTHOR);

  npu_plan_source_install_properties(object_class);
  for (guint i = 0; i < N_FORWARDED; i++)
    borrow_property(klass, PROP_FORWARDED + i, forwarded[i].stage_type(), forwarded[i].name);
  g_object_class_install_property(
      object_class, PROP_STATS,
      g_param_spec_boxed("stats", "Statistics", "Each stage's statistics, by stage id",
                         GST_TYPE_STRUCTURE, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS));
}

static GstPad *add_ghost_pad(GstNpuInfer *self, const gchar *name) {
  GstPad *pad = gst_ghost_pad_new_no_target_from_template(
      name, gst_element_get_pad_template(GST_ELEMENT(self), name));

  gst_element_add_pad(GST_ELEMENT(self), pad);
  return pad;
}

static void gst_npu_infer_init(GstNpuInfer *self) {
  self->stages = g_ptr_array_new();
  for (guint i = 0; i < N_FORWARDED; i++) {
    GParamSpec *pspec = g_object_class_find_property(G_OBJECT_GET_CLASS(self), forwarded[i].name);

    g_param_value_set_default(pspec, g_value_init(&self->forwarded[i], pspec->value_type));
  }
  self->sinkpad = add_ghost_pad(self, "sink");
  self->srcpad = add_ghost_pad(self, "src");
  npu_gate_init(&self->gate, self->sinkpad, on_drop);
}
