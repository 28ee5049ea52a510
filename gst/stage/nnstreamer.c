#include "gst/stage/nnstreamer.h"

#include "runtime/tensor/tensor.h"

#define MAX_TENSORS 16

const gchar *npu_nnstreamer_find_obstacle(const NpuTensorsInfo *info) {
  if (info->n_tensors > MAX_TENSORS)
    return "holds " G_STRINGIFY(MAX_TENSORS) " tensors at most";
  for (guint i = 0; i < info->n_tensors; i++) {
    guint32 dtype = info->tensors[i].dtype;

    if (!npu_tensor_is_dense(&info->tensors[i]))
      return "has no tiled or padded layout";
    if (dtype == SIMA_EV_DTYPE_BF16)
      return "has no bfloat16";
    if (dtype == SIMA_EV_DTYPE_BOOL)
      return "has no bool";
  }
  return NULL;
}

static gchar *describe_dimensions(const sima_ev_tensor_desc *desc) {
  GString *text = g_string_new(desc->logical.rank ? NULL : "1");

  for (guint axis = desc->logical.rank; axis-- > 0;)
    g_string_append_printf(text, "%" G_GINT64_FORMAT "%s", desc->logical.sizes[axis],
                           axis ? ":" : "");
  return g_string_free(text, FALSE);
}

static const NpuCapsField fields[] = {{"dimensions", describe_dimensions},
                                      {"types", npu_caps_describe_dtype}};

/* NNStreamer separates tensors by "," or ".", and ignores spaces, letter case, and outer dimensions
 * of 1 or 0. */
static gchar *normalise(const gchar *list) {
  GString *text = g_string_new(NULL);

  for (const gchar *c = list;; c++) {
    if (*c && *c != ',' && *c != '.') {
      if (!g_ascii_isspace(*c))
        g_string_append_c(text, g_ascii_tolower(*c));
      continue;
    }
    while (text->len >= 2 && text->str[text->len - 2] == ':' &&
           strchr("01", text->str[text->len - 1]))
      g_string_truncate(text, text->len - 2);
    if (!*c)
      return g_string_free(text, FALSE);
    g_string_append_c(text, ',');
  }
}

/* The text in @value, which may be NULL or a list, that means the same as @ours. */
static const gchar *find_spelling(const GValue *value, const gchar *ours) {
  const gchar *found = NULL;

  if (value && GST_VALUE_HOLDS_LIST(value)) {
    for (guint i = 0; !found && i < gst_value_list_get_size(value); i++)
      found = find_spelling(gst_value_list_get_value(value, i), ours);
  } else if (G_VALUE_HOLDS_STRING(value) && g_value_get_string(value)) {
    g_autofree gchar *a = normalise(g_value_get_string(value)), *b = normalise(ours);

    found = g_str_equal(a, b) ? g_value_get_string(value) : NULL;
  }
  return found;
}

/* With no frame rate. @peer may be NULL. */
static GstStructure *describe_tensors(const NpuTensorsInfo *info, const GstStructure *peer) {
  GstStructure *ours = gst_structure_new(NPU_NNSTREAMER_CAPS, "format", G_TYPE_STRING, "static",
                                         "num_tensors", G_TYPE_INT, (gint)info->n_tensors, NULL);

  for (gsize i = 0; i < G_N_ELEMENTS(fields); i++) {
    g_autofree gchar *list = npu_caps_list(&fields[i], info);
    const gchar *theirs =
        peer ? find_spelling(gst_structure_get_value(peer, fields[i].name), list) : NULL;

    gst_structure_set(ours, fields[i].name, G_TYPE_STRING, theirs ? theirs : list, NULL);
  }
  return ours;
}

static GstCaps *add_rate(GstStructure *ours, const GstCaps *rate, const GstStructure *peer) {
  const GValue *value =
      rate ? gst_structure_get_value(gst_caps_get_structure(rate, 0), "framerate") : NULL;

  if (!value && peer)
    value = gst_structure_get_value(peer, "framerate");
  if (value)
    gst_structure_set_value(ours, "framerate", value);
  else
    gst_structure_set(ours, "framerate", GST_TYPE_FRACTION, 0, 1, NULL);
  return gst_caps_fixate(gst_caps_new_full(ours, NULL));
}

GstCaps *npu_nnstreamer_caps_from_info(const NpuTensorsInfo *info, const GstCaps *rate,
                                       const GstCaps *peer) {
  for (guint i = 0; peer && i < gst_caps_get_size(peer); i++) {
    const GstStructure *theirs = gst_caps_get_structure(peer, i);
    g_autoptr(GstCaps) caps = add_rate(describe_tensors(info, theirs), rate, theirs);

    if (gst_structure_can_intersect(gst_caps_get_structure(caps, 0), theirs))
      return g_steal_pointer(&caps);
  }
  return add_rate(describe_tensors(info, NULL), rate, NULL);
}

static gsize size_of(const NpuTensorsInfo *info, guint index) {
  return npu_tensor_count(&info->tensors[index]) * npu_dtype_size(info->tensors[index].dtype);
}

static gsize offset_of(const NpuTensorsInfo *info, guint index) {
  return info->segments[info->homes[index]].offset +
         info->tensors[index].storage.storage_offset_bytes;
}

gsize npu_nnstreamer_get_size(const NpuTensorsInfo *info) {
  gsize size = 0;

  for (guint i = 0; i < info->n_tensors; i++)
    size += size_of(info, i);
  return size;
}

gboolean npu_nnstreamer_lies_alike(const NpuTensorsInfo *info) {
  gsize offset = 0;

  for (guint i = 0; i < info->n_tensors; offset += size_of(info, i++)) {
    if (offset_of(info, i) != offset)
      return FALSE;
  }
  return offset == info->size;
}

void npu_nnstreamer_scatter(GstBuffer *buffer, const NpuTensorsInfo *info,
                            const gpointer *segments) {
  gsize offset = 0;

  for (guint i = 0; i < info->n_tensors; i++) {
    guint8 *segment = segments[info->segments[info->homes[i]].physical_index];

    offset += gst_buffer_extract(
        buffer, offset, segment + info->tensors[i].storage.storage_offset_bytes, size_of(info, i));
  }
}

GstFlowReturn npu_nnstreamer_push(GstPad *pad, const NpuTensorsInfo *info, GstBuffer *buffer) {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);

  if (!npu_caps_is(caps, NPU_NNSTREAMER_CAPS))
    return gst_pad_push(pad, buffer);

  g_autoptr(GstBuffer) whole = buffer;
  if (!gst_buffer_get_size(whole)) {
    if (GST_BUFFER_PTS_IS_VALID(whole))
      gst_pad_push_event(pad, gst_event_new_gap(GST_BUFFER_PTS(whole), GST_BUFFER_DURATION(whole)));
    return GST_FLOW_OK;
  }

  GstBuffer *parts = gst_buffer_new();
  gst_buffer_copy_into(parts, whole, GST_BUFFER_COPY_METADATA, 0, -1);
  for (guint i = 0; i < info->n_tensors; i++)
    gst_buffer_copy_into(parts, whole, GST_BUFFER_COPY_MEMORY, offset_of(info, i),
                         size_of(info, i));
  gst_clear_buffer(&whole);
  return gst_pad_push(pad, parts);
}
