#include "gst/stage/caps.h"

#include "runtime/tensor/tensor.h"

#define SOURCE_PREFIX "source-"

/* "system" or "dmabuf", in place of the source's caps feature. Without it, either will do. */
#define MEMORY_FIELD SOURCE_PREFIX "memory"

gboolean npu_caps_is(const GstCaps *caps, const gchar *media_type) {
  return caps && gst_caps_get_size(caps) > 0 &&
         gst_structure_has_name(gst_caps_get_structure(caps, 0), media_type);
}

static GstStructure *structure_to_video(const GstStructure *from) {
  if (gst_structure_has_name(from, "video/x-raw"))
    return gst_structure_copy(from);

  gboolean is_sound = gst_structure_has_field(from, SOURCE_PREFIX "rate");
  GstStructure *video = gst_structure_new_empty(is_sound ? NPU_SOUND_CAPS : "video/x-raw");
  for (gint i = 0; i < gst_structure_n_fields(from); i++) {
    const gchar *field = gst_structure_nth_field_name(from, i);

    if (g_str_has_prefix(field, SOURCE_PREFIX) && !g_str_equal(field, MEMORY_FIELD))
      gst_structure_set_value(video, field + strlen(SOURCE_PREFIX),
                              gst_structure_get_value(from, field));
  }
  return video;
}

GstCaps *npu_caps_to_video(const GstCaps *caps) {
  if (gst_caps_is_any(caps))
    return gst_caps_from_string(NPU_ANY_VIDEO_CAPS);

  GstCaps *video = gst_caps_new_empty();
  for (guint i = 0; i < gst_caps_get_size(caps); i++) {
    const GstStructure *from = gst_caps_get_structure(caps, i);
    const GstCapsFeatures *features = gst_caps_get_features(caps, i);
    const gchar *memory = gst_structure_get_string(from, MEMORY_FIELD);
    gboolean system = gst_caps_features_is_any(features) ||
                      gst_caps_features_is_equal(features, GST_CAPS_FEATURES_MEMORY_SYSTEM_MEMORY);
    gboolean dmabuf = gst_caps_features_contains(features, NPU_DMABUF_FEATURE);

    if (!gst_structure_has_name(from, "video/x-raw")) {
      system = g_strcmp0(memory, "dmabuf") != 0;
      dmabuf = g_strcmp0(memory, "system") != 0;
    }
    if (gst_structure_has_name(from, NPU_NNSTREAMER_CAPS))
      continue;
    if (system)
      video = gst_caps_merge_structure(video, structure_to_video(from));
    if (dmabuf)
      video = gst_caps_merge_structure_full(video, structure_to_video(from),
                                            gst_caps_features_new(NPU_DMABUF_FEATURE, NULL));
  }
  return video;
}

static void add_source(GstStructure *tensors, const GstCaps *caps, guint index) {
  const GstStructure *video = gst_caps_get_structure(caps, index);

  gst_structure_set(tensors, MEMORY_FIELD, G_TYPE_STRING,
                    npu_dmabuf_has_feature(caps, index) ? "dmabuf" : "system", NULL);
  for (gint i = 0; i < gst_structure_n_fields(video); i++) {
    const gchar *field = gst_structure_nth_field_name(video, i);
    g_autofree gchar *prefixed = g_strconcat(SOURCE_PREFIX, field, NULL);

    gst_structure_set_value(tensors, prefixed, gst_structure_get_value(video, field));
  }
}

GstCaps *npu_caps_from_video(const GstCaps *video) {
  GstCaps *caps = gst_caps_new_empty();

  for (guint i = 0; i < gst_caps_get_size(video); i++) {
    GstStructure *tensors = gst_structure_new_empty(NPU_TENSOR_CAPS);

    add_source(tensors, video, i);
    gst_caps_append_structure(caps, tensors);
  }
  return caps;
}

GstCaps *npu_caps_get_source(const GstCaps *caps) {
  if (!caps || npu_caps_is(caps, NPU_SOUND_CAPS))
    return caps ? gst_caps_copy(caps) : NULL;

  g_autoptr(GstCaps) video = npu_caps_to_video(caps);
  if (gst_caps_is_empty(video) ||
      !gst_structure_has_field(gst_caps_get_structure(video, 0), "format"))
    return NULL;
  return gst_caps_copy_nth(video, 0);
}

gchar *npu_caps_describe_dtype(const sima_ev_tensor_desc *desc) {
  return g_strdup(npu_dtype_name(desc->dtype));
}

static gchar *describe_shape(const sima_ev_tensor_desc *desc) {
  GString *text = g_string_new(desc->logical.rank ? NULL : "scalar");

  for (guint i = 0; i < desc->logical.rank; i++)
    g_string_append_printf(text, "%s%" G_GINT64_FORMAT, i ? "x" : "", desc->logical.sizes[i]);
  return g_string_free(text, FALSE);
}

/* Per-axis parameters are too many to list, so they are named by a digest. */
static gchar *describe_quant(const sima_ev_tensor_desc *desc) {
  const sima_ev_quant_desc *quant = &desc->quant;
  gchar scale[G_ASCII_DTOSTR_BUF_SIZE];

  if (quant->scheme == SIMA_EV_QUANT_NONE)
    return g_strdup("none");
  if (quant->scheme == SIMA_EV_QUANT_PER_TENSOR_AFFINE)
    return g_strdup_printf("%s:%d", g_ascii_formatd(scale, sizeof scale, "%.9g", quant->scale),
                           quant->zero_point);

  g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
  g_checksum_update(digest, (const guchar *)(guintptr)quant->scale_addr,
                    (gssize)(quant->param_count * sizeof(gfloat)));
  g_checksum_update(digest, (const guchar *)(guintptr)quant->zero_point_addr,
                    (gssize)(quant->param_count * sizeof(gint32)));
  return g_strdup_printf("axis%u:%.8s", quant->quant_axis, g_checksum_get_string(digest));
}

static const NpuCapsField tensor_fields[] = {
    {"dtype", npu_caps_describe_dtype},
    {"shape", describe_shape},
    {"layout", npu_tensor_layout_string},
    {"quant", describe_quant},
};

gchar *npu_caps_list(const NpuCapsField *field, const NpuTensorsInfo *info) {
  g_auto(GStrv) items = g_new0(gchar *, info->n_tensors + 1);

  for (guint i = 0; i < info->n_tensors; i++)
    items[i] = field->describe(&info->tensors[i]);
  return g_strjoinv(",", items);
}

GstCaps *npu_caps_from_info(const NpuTensorsInfo *info, const GstCaps *source) {
  GstStructure *tensors = gst_structure_new_empty(NPU_TENSOR_CAPS);

  for (gsize i = 0; i < G_N_ELEMENTS(tensor_fields); i++) {
    g_autofree gchar *list = npu_caps_list(&tensor_fields[i], info);

    gst_structure_set(tensors, tensor_fields[i].name, G_TYPE_STRING, list, NULL);
  }
  if (source)
    add_source(tensors, source, 0);
  return gst_caps_new_full(tensors, NULL);
}

static gboolean append_field(GQuark field, const GValue *value, gpointer text) {
  g_autofree gchar *word =
      G_VALUE_HOLDS_STRING(value) ? g_value_dup_string(value) : gst_value_serialize(value);

  if (!g_str_has_prefix(g_quark_to_string(field), SOURCE_PREFIX))
    g_string_append_printf(text, " %s=%s", g_quark_to_string(field), word);
  return TRUE;
}

gchar *npu_caps_describe(const GstCaps *caps) {
  gboolean ours = npu_caps_is(caps, NPU_TENSOR_CAPS);

  if (!ours && !npu_caps_is(caps, NPU_NNSTREAMER_CAPS))
    return gst_caps_to_string(caps);

  GString *text = g_string_new(ours ? NULL : NPU_NNSTREAMER_CAPS);
  gst_structure_foreach(gst_caps_get_structure(caps, 0), append_field, text);
  return g_strchug(g_string_free(text->len ? text : g_string_append(text, NPU_TENSOR_CAPS), FALSE));
}
