/* The base class's answers to upstream, which let the source frame ride through the stages. */
#include "gst/stage/allocator.h"
#include "gst/stage/stage-private.h"

#define ROOM_QUERY "npu-room"

/* Any tensors, as long as their source is video that downstream takes. */
static gboolean query_caps(GstNpuStage *stage, GstPad *pad, GstQuery *query) {
  g_autoptr(GstCaps) template = gst_pad_get_pad_template_caps(pad);
  g_autoptr(GstCaps) ours = gst_pad_get_pad_template_caps(stage->srcpad);
  g_autoptr(GstCaps) downstream = gst_pad_peer_query_caps(stage->srcpad, NULL);
  g_autoptr(GstCaps) usable = gst_caps_intersect_full(downstream, ours, GST_CAPS_INTERSECT_FIRST);
  g_autoptr(GstCaps) video = npu_caps_to_video(usable);
  /* First, because NNStreamer warns of any other type there. */
  g_autoptr(GstCaps) offer = gst_caps_new_empty_simple(NPU_NNSTREAMER_CAPS);
  GstCaps *filter;

  if (gst_caps_is_empty(video))
    gst_caps_take(&video, npu_caps_to_video(ours));
  offer = gst_caps_merge(offer, gst_caps_ref(video));
  offer = gst_caps_merge(offer, npu_caps_from_video(video));
  offer = gst_caps_merge_structure(offer, gst_structure_new_empty("application/octet-stream"));

  g_autoptr(GstCaps) allowed = gst_caps_intersect_full(offer, template, GST_CAPS_INTERSECT_FIRST);
  gst_query_parse_caps(query, &filter);
  g_autoptr(GstCaps) result =
      filter ? gst_caps_intersect_full(filter, allowed, GST_CAPS_INTERSECT_FIRST)
             : gst_caps_ref(allowed);
  gst_query_set_caps_result(query, result);
  return TRUE;
}

static void ask_for_more_frames(GstQuery *query, GstCaps *caps, guint count) {
  GstVideoInfo info;

  if (!gst_query_get_n_allocation_pools(query) && gst_video_info_from_caps(&info, caps))
    gst_query_add_allocation_pool(query, NULL, (guint)info.size, 0, 0);
  for (guint i = 0; i < gst_query_get_n_allocation_pools(query); i++) {
    g_autoptr(GstBufferPool) pool = NULL;
    guint size, min, max;

    gst_query_parse_nth_allocation_pool(query, i, &pool, &size, &min, &max);
    gst_query_set_nth_allocation_pool(query, i, pool, size, min + count, max ? max + count : 0);
  }
}

/* A serialized query must not overtake the frames in flight. */
static gboolean drain(GstNpuStage *stage) {
  return !stage->outlet || npu_outlet_drain(stage->outlet);
}

static void copy_metas(GstQuery *to, GstQuery *from) {
  for (guint i = 0; i < gst_query_get_n_allocation_metas(from); i++) {
    const GstStructure *params;
    GType api = gst_query_parse_nth_allocation_meta(from, i, &params);

    gst_query_add_allocation_meta(to, api, params);
  }
}

/* A consumer that offered no memory is not asked again, since asking leaves one request in flight.
 * A query comes with every image of a new size, and from libav with every frame whose width is not
 * a multiple of 16. */
static void ask_downstream(GstNpuStage *stage, GstQuery *query) {
  g_autoptr(GstCaps) output = NULL;

  if (stage->outlet && !gst_pad_check_reconfigure(stage->srcpad) && stage->plain_answer) {
    copy_metas(query, stage->plain_answer);
    return;
  }
  gst_clear_query(&stage->plain_answer);
  if (drain(stage))
    output = gst_pad_get_current_caps(stage->srcpad);
  if (!output || npu_caps_is(output, NPU_BBOX_CAPS) || npu_caps_is(output, NPU_NNSTREAMER_CAPS))
    return;

  gst_pad_peer_query(stage->srcpad, query);
  if (!gst_query_get_n_allocation_pools(query) && !gst_query_get_n_allocation_params(query) &&
      !GST_PAD_IS_FLUSHING(stage->srcpad))
    stage->plain_answer = gst_query_copy(query);
}

/* In place of downstream's first choice, since the user asked for this kind. */
static gboolean offer_memory(GstNpuStage *stage, GstQuery *query) {
  GstAllocationParams params = {0};

  GST_OBJECT_LOCK(stage);
  NpuMemoryKind memory = stage->memory;
  GST_OBJECT_UNLOCK(stage);
  if (memory == NPU_MEMORY_HOST)
    return FALSE;
  if (!gst_query_get_n_allocation_params(query))
    gst_query_add_allocation_param(query, NULL, &params);
  gst_query_parse_nth_allocation_param(query, 0, NULL, &params);
  gst_query_set_nth_allocation_param(query, 0, npu_allocator_get(memory), &params);
  return TRUE;
}

/* The query keeps the source's caps all the way to the frame's consumer. Strides are always
 * welcome: npuboxdecode copies the frame for a consumer that cannot take them. */
static gboolean query_allocation(GstNpuStage *stage, gboolean forward, GstQuery *query) {
  GstCaps *caps;

  gst_query_parse_allocation(query, &caps, NULL);
  if (!npu_caps_is(caps, "video/x-raw"))
    return offer_memory(stage, query);

  if (forward)
    ask_downstream(stage, query);
  offer_memory(stage, query);
  if (!gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL))
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);

  guint held = (guint)g_atomic_int_get(&stage->frames_held);
  if (held)
    ask_for_more_frames(query, caps, held);
  return TRUE;
}

/* Asks the next stage with requests in flight. The answer is empty if there is none. */
static GstStructure *ask_for_room(GstNpuStage *stage) {
  g_autoptr(GstQuery) query =
      gst_query_new_custom(GST_QUERY_CUSTOM, gst_structure_new_empty(ROOM_QUERY));

  gst_pad_peer_query(stage->srcpad, query);
  return gst_structure_copy(gst_query_get_structure(query));
}

gboolean gst_npu_stage_would_wait(GstNpuStage *stage) {
  g_autoptr(GstStructure) room = ask_for_room(stage);
  gboolean full = FALSE;

  gst_structure_get_boolean(room, "full", &full);
  return full;
}

guint gst_npu_stage_count_held(GstNpuStage *stage) {
  g_autoptr(GstStructure) room = ask_for_room(stage);
  gint held = 0;

  gst_structure_get_int(room, "held", &held);
  return (guint)MAX(held, g_atomic_int_get(&stage->frames_held));
}

static gboolean answers_room(GstNpuStage *stage, GstQuery *query) {
  const GstStructure *structure = gst_query_get_structure(query);

  if (!stage->outlet || !structure || !gst_structure_has_name(structure, ROOM_QUERY))
    return FALSE;
  gst_structure_set(gst_query_writable_structure(query), "full", G_TYPE_BOOLEAN,
                    npu_outlet_is_full(stage->outlet), "held", G_TYPE_INT,
                    g_atomic_int_get(&stage->frames_held), NULL);
  return TRUE;
}

gboolean gst_npu_stage_sink_query(GstPad *pad, GstObject *parent, GstQuery *query) {
  GstNpuStage *stage = GST_NPU_STAGE(parent);
  gboolean is_main = pad == stage->inlets[0]->pad;

  if (GST_QUERY_TYPE(query) == GST_QUERY_CAPS && is_main)
    return query_caps(stage, pad, query);
  if (answers_room(stage, query))
    return TRUE;
  if (GST_QUERY_IS_SERIALIZED(query) && is_main)
    gst_npu_stage_catch_up(stage);
  if (GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION)
    return query_allocation(stage, is_main, query);
  if (GST_QUERY_IS_SERIALIZED(query) && (!is_main || !drain(stage)))
    return FALSE;
  return gst_pad_query_default(pad, parent, query);
}
