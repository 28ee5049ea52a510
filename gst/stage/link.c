#include "gst/stage/link.h"

#include "gst/stage/nnstreamer.h"
#include "runtime/stage/row.h"

/* Through the walls of bins. */
static gchar *name_peer(GstPad *pad) {
  g_autoptr(GstPad) peer = gst_pad_get_peer(pad);

  if (GST_IS_PROXY_PAD(peer)) {
    g_autoptr(GstPad) other_side = GST_PAD(gst_proxy_pad_get_internal(GST_PROXY_PAD(peer)));
    return name_peer(other_side);
  }

  g_autoptr(GstObject) parent = peer ? gst_object_get_parent(GST_OBJECT(peer)) : NULL;
  return parent ? gst_object_get_name(parent) : g_strdup("its peer");
}

/* @theirs is NULL for plain bytes. */
static gboolean fail_link(GstPad *pad, const SimaPluginStageSpec *row, const NpuTensorsInfo *info,
                          const GstCaps *ours, const GstCaps *theirs, GError **error) {
  gboolean is_sink = GST_PAD_IS_SINK(pad);
  const gchar *name = GST_OBJECT_NAME(GST_PAD_PARENT(pad));
  const gchar *obstacle =
      npu_caps_is(theirs, NPU_NNSTREAMER_CAPS) ? npu_nnstreamer_find_obstacle(info) : NULL;
  g_autoptr(GstCaps) tensors = npu_caps_from_info(info, NULL);
  g_autofree gchar *peer = name_peer(pad), *our_text = npu_caps_describe(obstacle ? tensors : ours);
  g_autofree gchar *their_text = theirs ? npu_caps_describe(theirs) : g_strdup("plain bytes");
  g_autofree gchar *start = g_strdup_printf(
      "%s cannot follow %s: stage \"%s\" %s\n  %s\nbut", is_sink ? name : peer,
      is_sink ? peer : name, row->logical_stage_id, is_sink ? "takes" : "gives", our_text);

  if (obstacle)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "%s " NPU_NNSTREAMER_CAPS " %s\n"
                    "hint: link NNStreamer before npuquanttess or after npudetessdequant; with "
                    "\"fuse: none\" in the manifest, those are stages of their own",
                    start, obstacle);
  if (!is_sink)
    return npu_fail(error, NPU_ERROR_INVALID, "%s %s takes\n  %.400s", start, peer, their_text);
  return npu_fail(error, NPU_ERROR_INVALID,
                  "%s is given\n  %s\n"
                  "hint: \"gst-npu pipeline\" prints the elements that a manifest needs",
                  start, their_text);
}

gboolean npu_link_check_input(const NpuInput *input, const SimaPluginStageSpec *row,
                              GError **error) {
  const NpuTensorsInfo *info = &input->info;
  const GstCaps *given = input->caps;
  g_autoptr(GstCaps) wanted = NULL;
  gboolean fits;

  if (!row->logical_inputs_len) {
    const gchar *medium = npu_stage_is_window(row) ? NPU_SOUND_CAPS : "video/x-raw";

    wanted = gst_caps_new_empty_simple(medium);
    fits = npu_caps_is(given, medium);
  } else if (npu_caps_is(given, NPU_NNSTREAMER_CAPS)) {
    wanted = npu_nnstreamer_caps_from_info(info, given, given);
    fits = !npu_nnstreamer_find_obstacle(info) && gst_caps_can_intersect(given, wanted);
  } else {
    wanted = npu_caps_from_info(info, NULL);
    fits = npu_caps_is(given, NPU_TENSOR_CAPS) ? gst_caps_can_intersect(given, wanted)
                                               : !npu_caps_is(given, "video/x-raw");
  }
  return fits || fail_link(input->pad, row, info, wanted, given, error);
}

/* Reduces @allowed to one media type, if it has any of that. */
static gboolean narrow(GstCaps **allowed, const gchar *media_type) {
  g_autoptr(GstCaps) kind = gst_caps_new_empty_simple(media_type);

  if (!gst_caps_can_intersect(*allowed, kind))
    return FALSE;
  gst_caps_take(allowed, gst_caps_intersect_full(*allowed, kind, GST_CAPS_INTERSECT_FIRST));
  return TRUE;
}

gboolean npu_link_agree_output(GstPad *pad, const SimaPluginStageSpec *row,
                               const NpuTensorsInfo *info, const GstCaps *rate, GstCaps **caps,
                               GError **error) {
  if (gst_pad_peer_query_accept_caps(pad, *caps))
    return TRUE;

  g_autoptr(GstCaps) allowed = gst_pad_peer_query_caps(pad, NULL);
  if (info->size && !narrow(&allowed, NPU_TENSOR_CAPS) && narrow(&allowed, NPU_NNSTREAMER_CAPS) &&
      !npu_nnstreamer_find_obstacle(info)) {
    gst_caps_take(caps, npu_nnstreamer_caps_from_info(info, rate, allowed));
    if (gst_pad_peer_query_accept_caps(pad, *caps))
      return TRUE;
  }
  if (GST_PAD_IS_FLUSHING(pad))
    return npu_fail(error, NPU_ERROR_CANCELLED, "flushing");
  return fail_link(pad, row, info, *caps, allowed, error);
}

void npu_link_answer_caps(GstPad *sinkpad, GstPad *srcpad, GstQuery *query) {
  g_autoptr(GstCaps) template = gst_pad_get_pad_template_caps(sinkpad);
  g_autoptr(GstCaps) ours = gst_pad_get_pad_template_caps(srcpad);
  g_autoptr(GstCaps) downstream = gst_pad_peer_query_caps(srcpad, NULL);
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
  gst_caps_take(&offer, gst_caps_intersect_full(offer, template, GST_CAPS_INTERSECT_FIRST));
  gst_query_parse_caps(query, &filter);
  if (filter)
    gst_caps_take(&offer, gst_caps_intersect_full(filter, offer, GST_CAPS_INTERSECT_FIRST));
  gst_query_set_caps_result(query, offer);
  npu_dmabuf_avoid_unknown_layouts(query);
}
