#include "gst/stage/nnstreamer.h"

#include "gst/stage/caps.h"
#include "runtime/tensor/tensor.h"

#define MAX_TENSORS 16

const gchar *npu_nnstreamer_find_obstacle(const NpuWire *wire) {
  if (wire->n_tensors > MAX_TENSORS)
    return "holds " G_STRINGIFY(MAX_TENSORS) " tensors at most";
  for (guint i = 0; i < wire->n_tensors; i++) {
    guint32 dtype = wire->tensors[i].dtype;

    if (!npu_tensor_is_dense(&wire->tensors[i]))
      return "has no tiled or padded layout";
    if (dtype == SIMA_EV_DTYPE_BF16)
      return "has no bfloat16";
    if (dtype == SIMA_EV_DTYPE_BOOL)
      return "has no bool";
  }
  return NULL;
}

static gchar *list_dimensions(const NpuWire *wire) {
  GString *text = g_string_new(NULL);

  for (guint i = 0; i < wire->n_tensors; i++) {
    guint rank = wire->tensors[i].logical.rank;

    g_string_append_printf(text, "%s%s", i ? "," : "", rank ? "" : "1");
    for (guint axis = rank; axis-- > 0;)
      g_string_append_printf(text, "%" G_GINT64_FORMAT "%s", wire->tensors[i].logical.sizes[axis],
                             axis ? ":" : "");
  }
  return g_string_free(text, FALSE);
}

static gchar *list_types(const NpuWire *wire) {
  GString *text = g_string_new(NULL);

  for (guint i = 0; i < wire->n_tensors; i++)
    g_string_append_printf(text, "%s%s", i ? "," : "", npu_dtype_name(wire->tensors[i].dtype));
  return g_string_free(text, FALSE);
}

static const struct {
  const gchar *name;
  gchar *(*list)(const NpuWire *wire);
} fields[] = {{"dimensions", list_dimensions}, {"types", list_types}};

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
static GstStructure *describe_wire(const NpuWire *wire, const GstStructure *peer) {
  GstStructure *ours = gst_structure_new(NPU_NNSTREAMER_CAPS, "format", G_TYPE_STRING, "static",
                                         "num_tensors", G_TYPE_INT, (gint)wire->n_tensors, NULL);

  for (gsize i = 0; i < G_N_ELEMENTS(fields); i++) {
    g_autofree gchar *list = fields[i].list(wire);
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

GstCaps *npu_nnstreamer_caps_for_wire(const NpuWire *wire, const GstCaps *rate,
                                      const GstCaps *peer) {
  for (guint i = 0; peer && i < gst_caps_get_size(peer); i++) {
    const GstStructure *theirs = gst_caps_get_structure(peer, i);
    g_autoptr(GstCaps) caps = add_rate(describe_wire(wire, theirs), rate, theirs);

    if (gst_structure_can_intersect(gst_caps_get_structure(caps, 0), theirs))
      return g_steal_pointer(&caps);
  }
  return add_rate(describe_wire(wire, NULL), rate, NULL);
}

gboolean npu_nnstreamer_caps_match_wire(const GstCaps *caps, const NpuWire *wire) {
  const GstStructure *theirs = gst_caps_get_structure(caps, 0);
  g_autoptr(GstStructure) ours = describe_wire(wire, theirs);

  return !npu_nnstreamer_find_obstacle(wire) && gst_structure_can_intersect(ours, theirs);
}

gchar *npu_nnstreamer_describe(const GstCaps *caps) {
  static const gchar *const shown[] = {"format", "num_tensors", "dimensions", "types", "framerate"};
  const GstStructure *structure = NULL;

  for (guint i = gst_caps_get_size(caps); i-- > 0;) {
    if (gst_structure_has_name(gst_caps_get_structure(caps, i), NPU_NNSTREAMER_CAPS))
      structure = gst_caps_get_structure(caps, i);
  }
  if (!structure)
    return NULL;

  GString *text = g_string_new(NPU_NNSTREAMER_CAPS);
  for (gsize i = 0; i < G_N_ELEMENTS(shown); i++) {
    const GValue *value = gst_structure_get_value(structure, shown[i]);

    if (!value)
      continue;

    g_autofree gchar *word =
        G_VALUE_HOLDS_STRING(value) ? g_value_dup_string(value) : gst_value_serialize(value);
    g_string_append_printf(text, " %s=%s", shown[i], word);
  }
  return g_string_free(text, FALSE);
}

static gsize size_of(const NpuWire *wire, guint index) {
  return npu_tensor_count(&wire->tensors[index]) * npu_dtype_size(wire->tensors[index].dtype);
}

static gsize offset_of(const NpuWire *wire, guint index) {
  return wire->segments[wire->homes[index]].offset +
         wire->tensors[index].storage.storage_offset_bytes;
}

gsize npu_nnstreamer_get_size(const NpuWire *wire) {
  gsize size = 0;

  for (guint i = 0; i < wire->n_tensors; i++)
    size += size_of(wire, i);
  return size;
}

gboolean npu_nnstreamer_lies_alike(const NpuWire *wire) {
  gsize offset = 0;

  for (guint i = 0; i < wire->n_tensors; offset += size_of(wire, i++)) {
    if (offset_of(wire, i) != offset)
      return FALSE;
  }
  return offset == wire->size;
}

void npu_nnstreamer_scatter(GstBuffer *buffer, const NpuWire *wire, const gpointer *segments) {
  gsize offset = 0;

  for (guint i = 0; i < wire->n_tensors; i++) {
    guint8 *segment = segments[wire->segments[wire->homes[i]].physical_index];

    offset += gst_buffer_extract(
        buffer, offset, segment + wire->tensors[i].storage.storage_offset_bytes, size_of(wire, i));
  }
}

/* The memories are shared, not copied. */
static GstBuffer *split(GstBuffer *buffer, const NpuWire *wire) {
  GstBuffer *parts = gst_buffer_new();

  gst_buffer_copy_into(parts, buffer, GST_BUFFER_COPY_METADATA, 0, -1);
  for (guint i = 0; i < wire->n_tensors; i++)
    gst_buffer_copy_into(parts, buffer, GST_BUFFER_COPY_MEMORY, offset_of(wire, i),
                         size_of(wire, i));
  return parts;
}

GstPadProbeReturn npu_nnstreamer_adapt_output(GstPad *pad, GstPadProbeInfo *info, gpointer wire) {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
  GstBuffer *buffer = GST_PAD_PROBE_INFO_BUFFER(info);

  if (!npu_caps_is(caps, NPU_NNSTREAMER_CAPS))
    return GST_PAD_PROBE_OK;
  if (!gst_buffer_get_size(buffer)) {
    if (GST_BUFFER_PTS_IS_VALID(buffer))
      gst_pad_push_event(pad,
                         gst_event_new_gap(GST_BUFFER_PTS(buffer), GST_BUFFER_DURATION(buffer)));
    return GST_PAD_PROBE_DROP;
  }
  GST_PAD_PROBE_INFO_DATA(info) = split(buffer, wire);
  gst_buffer_unref(buffer);
  return GST_PAD_PROBE_OK;
}
