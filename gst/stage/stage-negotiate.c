/* The base class before a frame flows: finding its row, and checking both of its links. */
#include "gst/stage/row.h"
#include "gst/stage/stage-private.h"
#include "manifest/load.h"
#include "runtime/stage/row.h"

static void set_pool(GstNpuStage *stage, NpuBufferPool *pool) {
  GST_OBJECT_LOCK(stage);
  NpuBufferPool *old = stage->pool;
  stage->pool = pool;
  if (pool)
    npu_buffer_pool_set_flushing(pool, stage->flushing);
  GST_OBJECT_UNLOCK(stage);
  if (old)
    npu_buffer_pool_free(old);
}

void gst_npu_stage_close(GstNpuStage *stage) {
  if (stage->row)
    GST_NPU_STAGE_GET_CLASS(stage)->close(stage);
  stage->row = NULL;
  set_pool(stage, NULL);
  g_clear_pointer(&stage->defaults, npu_buffer_unref);
  g_clear_pointer(&stage->plan, npu_plan_unref);
}

/* Through the walls of bins. */
static GstPad *find_peer(GstPad *pad) {
  g_autoptr(GstPad) peer = gst_pad_get_peer(pad);

  if (!GST_IS_PROXY_PAD(peer))
    return g_steal_pointer(&peer);

  g_autoptr(GstPad) other_side = GST_PAD(gst_proxy_pad_get_internal(GST_PROXY_PAD(peer)));
  return find_peer(other_side);
}

static gchar *name_peer(GstPad *pad) {
  g_autoptr(GstPad) peer = find_peer(pad);
  g_autoptr(GstObject) parent = peer ? gst_object_get_parent(GST_OBJECT(peer)) : NULL;

  return parent ? gst_object_get_name(parent) : g_strdup("its peer");
}

static gboolean check_nnstreamer_can_link(const gchar *from, const gchar *to,
                                          const SimaPluginStageSpec *row, const gchar *verb,
                                          const NpuWire *wire, GError **error) {
  const gchar *obstacle = npu_nnstreamer_find_obstacle(wire);

  if (!obstacle)
    return TRUE;

  g_autoptr(GstCaps) caps = npu_caps_for_wire(wire, NULL);
  g_autofree gchar *tensors = npu_caps_describe(caps);
  return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                  "%s cannot follow %s: stage \"%s\" %s\n  %s\nbut " NPU_NNSTREAMER_CAPS " %s\n"
                  "hint: link NNStreamer before npuquanttess or after npudetessdequant; with "
                  "\"fuse: none\" in the manifest, those are stages of their own",
                  to, from, row->logical_stage_id, verb, tensors, obstacle);
}

static gboolean check_caps(GstNpuStage *stage, const SimaPluginStageSpec *row,
                           const NpuInlet *inlet, const NpuWire *wire, GError **error) {
  gboolean wants_video = npu_stage_is_preprocess(row);

  if (wants_video == npu_caps_is(inlet->caps, "video/x-raw") &&
      npu_caps_match_wire(inlet->caps, wire))
    return TRUE;

  g_autofree gchar *peer = name_peer(inlet->pad);
  gboolean nnstreamer = npu_caps_is(inlet->caps, NPU_NNSTREAMER_CAPS);
  if (nnstreamer &&
      !check_nnstreamer_can_link(peer, GST_ELEMENT_NAME(stage), row, "takes", wire, error))
    return FALSE;

  g_autoptr(GstCaps) caps = nnstreamer ? npu_nnstreamer_caps_for_wire(wire, inlet->caps, NULL)
                                       : npu_caps_for_wire(wire, NULL);
  g_autofree gchar *wanted = wants_video ? g_strdup("video/x-raw") : npu_caps_describe(caps);
  g_autofree gchar *given = inlet->caps ? npu_caps_describe(inlet->caps) : g_strdup("plain bytes");
  return npu_fail(error, NPU_ERROR_INVALID,
                  "%s cannot follow %s: stage \"%s\" takes\n  %s\nbut is given\n  %s\n"
                  "hint: \"gst-npu pipeline\" prints the elements that a manifest needs",
                  GST_ELEMENT_NAME(stage), peer, row->logical_stage_id, wanted, given);
}

gboolean gst_npu_stage_check_inlet(GstNpuStage *stage, NpuInlet *inlet, GError **error) {
  if (!inlet->checked)
    inlet->checked = check_caps(stage, stage->row, inlet, &inlet->wire, error);
  return inlet->checked;
}

static gboolean is_fed(const NpuInlet *inlet) {
  return inlet && gst_pad_is_linked(inlet->pad);
}

static gboolean wire_inlets(GstNpuStage *stage, GError **error) {
  for (guint pad = 0; pad < SIMA_EV_MAX_IO; pad++) {
    NpuInlet *inlet = stage->inlets[pad];
    NpuWire wire = {0};

    if (!inlet)
      continue;
    if (pad == 0 || is_fed(inlet)) {
      npu_wire_init_input(&wire, npu_plan_get_table(stage->plan), stage->row, pad);
      if (pad > 0 && !wire.size)
        return npu_fail(error, NPU_ERROR_INVALID,
                        "%s.sink_%u is linked, but stage \"%s\" has no input on that pad",
                        GST_ELEMENT_NAME(stage), pad, stage->row->logical_stage_id);
    }
    npu_inlet_set_wire(inlet, &wire);
  }
  g_clear_pointer(&stage->defaults, npu_buffer_unref);
  return npu_stage_input_make_defaults(stage->row, stage->inlets, &stage->defaults, error);
}

static gboolean open_row(GstNpuStage *stage, NpuPlan *plan, const SimaPluginStageSpec *row,
                         GError **error) {
  if (stage->outlet && stage->row && !npu_outlet_drain(stage->outlet))
    return npu_fail(error, NPU_ERROR_CANCELLED, "flushing");
  gst_npu_stage_close(stage);
  stage->plan = npu_plan_ref(plan);
  stage->row = row;
  npu_wire_init_output(&stage->wire, row);

  gboolean opened = GST_NPU_STAGE_GET_CLASS(stage)->open(stage, error);
  if (opened && stage->wire.size) {
    GST_OBJECT_LOCK(stage);
    guint max_buffers = stage->max_buffers;
    NpuMemoryKind memory = stage->memory;
    GST_OBJECT_UNLOCK(stage);

    set_pool(stage, npu_wire_pool_new(&stage->wire, memory, max_buffers, error));
    opened = stage->pool != NULL;
  }
  if (!opened)
    gst_npu_stage_close(stage);
  return opened;
}

static const SimaPluginStageSpec *find_row(GstNpuStage *stage, NpuPlan *plan, GError **error) {
  const NpuInlet *inlet = stage->inlets[0];

  GST_OBJECT_LOCK(stage);
  g_autofree gchar *stage_id = g_strdup(stage->stage_id);
  GST_OBJECT_UNLOCK(stage);

  NpuRowQuery query = {
      .element_name = GST_ELEMENT_NAME(stage),
      .factory_name = GST_OBJECT_NAME(gst_element_get_factory(GST_ELEMENT(stage))),
      .can_run = GST_NPU_STAGE_GET_CLASS(stage)->can_run,
      .stage_id = stage_id,
      .upstream_id = inlet->source_id,
      .has_video = npu_caps_is(inlet->caps, "video/x-raw"),
  };
  return npu_row_find(npu_plan_get_table(plan), &query, error);
}

static gboolean fail_peer(GstNpuStage *stage, const gchar *given, const gchar *wanted,
                          GError **error) {
  g_autofree gchar *peer = name_peer(stage->srcpad);

  if (GST_PAD_IS_FLUSHING(stage->srcpad))
    return npu_fail(error, NPU_ERROR_CANCELLED, "flushing");
  return npu_fail(error, NPU_ERROR_INVALID,
                  "%s cannot follow %s: stage \"%s\" gives\n  %s\nbut %s takes\n  %.400s", peer,
                  GST_ELEMENT_NAME(stage), stage->row->logical_stage_id, given, peer, wanted);
}

static gboolean offer_to_nnstreamer(GstNpuStage *stage, const GstCaps *allowed, GstCaps **caps,
                                    GError **error) {
  g_autofree gchar *peer = name_peer(stage->srcpad);

  if (!check_nnstreamer_can_link(GST_ELEMENT_NAME(stage), peer, stage->row, "gives", &stage->wire,
                                 error))
    return FALSE;

  const GstCaps *rate = stage->source ? stage->source : stage->inlets[0]->caps;
  gst_caps_take(caps, npu_nnstreamer_caps_for_wire(&stage->wire, rate, allowed));
  if (!gst_pad_peer_query_accept_caps(stage->srcpad, *caps)) {
    g_autofree gchar *given = npu_nnstreamer_describe(*caps);
    g_autofree gchar *wanted = npu_nnstreamer_describe(allowed);

    return fail_peer(stage, given, wanted, error);
  }
  if (!stage->output_probe)
    stage->output_probe = gst_pad_add_probe(stage->srcpad, GST_PAD_PROBE_TYPE_BUFFER,
                                            npu_nnstreamer_adapt_output, &stage->wire, NULL);
  return TRUE;
}

/* Replaces tensor @caps for a peer that takes only NNStreamer's. */
static gboolean agree_with_peer(GstNpuStage *stage, GstCaps **caps, GError **error) {
  if (gst_pad_peer_query_accept_caps(stage->srcpad, *caps))
    return TRUE;

  g_autoptr(GstCaps) allowed = gst_pad_peer_query_caps(stage->srcpad, NULL);
  g_autoptr(GstCaps) ours = gst_caps_new_empty_simple(NPU_TENSOR_CAPS);
  g_autoptr(GstCaps) theirs = gst_caps_new_empty_simple(NPU_NNSTREAMER_CAPS);
  gboolean tensors = npu_caps_is(*caps, NPU_TENSOR_CAPS);
  if (tensors && gst_caps_can_intersect(allowed, ours))
    gst_caps_take(&allowed, gst_caps_intersect(allowed, ours));
  else if (tensors && gst_caps_can_intersect(allowed, theirs))
    return offer_to_nnstreamer(stage, allowed, caps, error);

  g_autofree gchar *wanted = tensors ? npu_caps_describe(allowed) : gst_caps_to_string(allowed);
  g_autofree gchar *given = tensors ? npu_caps_describe(*caps) : gst_caps_to_string(*caps);
  return fail_peer(stage, given, wanted, error);
}

/* The video that the input is or came from, or NULL. */
static GstCaps *find_source(const NpuInlet *inlet) {
  return npu_caps_get_source(npu_caps_is(inlet->caps, NPU_NNSTREAMER_CAPS) ? inlet->video
                                                                           : inlet->caps);
}

/* A model of free size gets a table for each size of frame. */
static NpuPlan *find_plan(GstNpuStage *stage, GError **error) {
  const NpuInlet *inlet = stage->inlets[0];
  g_autoptr(NpuPlan) plan =
      npu_plan_source_resolve(&stage->plan_source, GST_ELEMENT(stage), inlet->plan, error);
  g_autoptr(GstCaps) source = find_source(inlet);
  GstVideoInfo info;

  if (!plan || plan == inlet->plan || !source || !gst_video_info_from_caps(&info, source))
    return g_steal_pointer(&plan);
  return npu_plan_for_frame(plan, (guint)info.width, (guint)info.height, error);
}

gboolean gst_npu_stage_negotiate(GstNpuStage *stage, GError **error) {
  NpuInlet *inlet = stage->inlets[0];
  g_autoptr(NpuPlan) plan = find_plan(stage, error);
  const SimaPluginStageSpec *row = plan ? find_row(stage, plan, error) : NULL;
  NpuWire wire;

  if (!row)
    return FALSE;
  npu_wire_init_input(&wire, npu_plan_get_table(plan), row, 0);
  if (!check_caps(stage, row, inlet, &wire, error))
    return FALSE;

  gst_clear_caps(&stage->source);
  stage->source = find_source(inlet);
  if ((row != stage->row && !open_row(stage, plan, row, error)) || !wire_inlets(stage, error))
    return FALSE;

  g_autoptr(GstCaps) caps = GST_NPU_STAGE_GET_CLASS(stage)->negotiate(stage, error);
  if (!caps || !agree_with_peer(stage, &caps, error))
    return FALSE;
  if (stage->wire.size)
    gst_npu_stage_send(stage, npu_plan_event_new(plan, row->logical_stage_id, stage->source));
  gst_npu_stage_send(stage, gst_event_new_caps(caps));
  while (stage->pending.head)
    gst_npu_stage_send(stage, g_queue_pop_head(&stage->pending));
  if (stage->pool)
    npu_wire_pool_reserve(stage->pool, gst_npu_stage_count_held(stage));
  stage->negotiated = TRUE;
  return TRUE;
}
