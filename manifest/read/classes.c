/* The keys of a decoder that name classes. */
#include "manifest/read/decode.h"

#include "manifest/read/labels.h"
#include "manifest/yaml/words.h"

#define AMBIGUOUS G_MAXUINT

typedef struct {
  SimaPluginBoxDecodeStagePayload *payload;
  /* A label to its class: as it is spelled, and in any letter case and with any joiners. */
  GHashTable *exact, *loose;
} Classes;

static void index_labels(Classes *self) {
  self->exact = g_hash_table_new(g_str_hash, g_str_equal);
  self->loose = g_hash_table_new(npu_text_hash_word, (GEqualFunc)npu_text_same_word);
  for (guint id = 0; id < self->payload->labels_len; id++) {
    gpointer label = (gpointer)self->payload->labels[id];

    if (g_hash_table_contains(self->exact, label))
      continue;
    g_hash_table_insert(self->exact, label, GUINT_TO_POINTER(id));
    g_hash_table_insert(
        self->loose, label,
        GUINT_TO_POINTER(g_hash_table_contains(self->loose, label) ? AMBIGUOUS : id));
  }
}

/* Takes @message. */
static gboolean refuse(const NpuNode *node, gchar *message) {
  npu_document_fail(node->document, node->line, node->column, NPU_ERROR_INVALID, message);
  g_free(message);
  return FALSE;
}

static gboolean read_class(const Classes *self, const NpuNode *node, guint *id) {
  const SimaPluginBoxDecodeStagePayload *payload = self->payload;
  guint classes = payload->num_classes > 0 ? payload->num_classes : NPU_MAX_CLASSES;
  const gchar *text = NULL;
  gpointer found;
  guint64 number;

  if (!npu_node_text(node, &text))
    return FALSE;
  if (g_ascii_string_to_unsigned(text, 10, 0, classes - 1, &number, NULL)) {
    *id = (guint)number;
    return TRUE;
  }
  if (g_hash_table_lookup_extended(self->exact, text, NULL, &found) ||
      g_hash_table_lookup_extended(self->loose, text, NULL, &found)) {
    *id = GPOINTER_TO_UINT(found);
    return *id != AMBIGUOUS ||
           refuse(node, g_strdup_printf("\"%s\" could be any of several labels\n"
                                        "hint: spell it exactly, or give the class number",
                                        text));
  }

  g_autofree const gchar **names = g_new0(const gchar *, payload->labels_len + 1);
  for (guint i = 0; i < payload->labels_len; i++)
    names[i] = payload->labels[i];

  g_autofree gchar *hint = npu_text_suggest(text, names);
  return refuse(node, g_strdup_printf("\"%s\" is neither a label nor a class number below %u%s",
                                      text, classes, hint));
}

static gboolean read_keep(const Classes *self, const NpuNode *node) {
  guint count = npu_node_count(node);
  guint *ids = npu_arena_alloc(node->document->arena, count, sizeof *ids);

  if (count == 0)
    return npu_node_fail(node, "names no class\nhint: remove the key to keep them all");
  for (guint i = 0; i < count; i++) {
    if (!read_class(self, npu_node_item(node, i), &ids[i]))
      return FALSE;
  }
  self->payload->keep_classes = ids;
  self->payload->keep_classes_len = count;
  return TRUE;
}

static gboolean read_thresholds(const Classes *self, const NpuNode *node) {
  SimaPluginBoxDecodeStagePayload *payload = self->payload;
  g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(gfloat));
  const gfloat unset = -1;

  if (node->kind == NPU_NODE_LIST)
    return npu_read_field(node, npu_field_find(npu_decode_fields, "class_thresholds"), payload);
  if (node->kind != NPU_NODE_MAP)
    return npu_node_fail(node,
                         "must map classes to numbers\nhint: one number for all is \"threshold\"");
  for (guint i = 0; i < node->length; i++) {
    const NpuNode *item = node->items[i];
    guint id = 0;

    if (!read_class(self, item->key, &id))
      return FALSE;
    while (values->len < MAX(id + 1, payload->num_classes))
      g_array_append_val(values, unset);

    gfloat *value = &g_array_index(values, gfloat, id);
    if (*value == unset)
      npu_node_float(item, 0, 1, value);
    else if (!item->merged)
      return refuse(item->key, g_strdup_printf("duplicate key \"%s\": class %u has a threshold "
                                               "already\nhint: keep one of the two",
                                               item->key->text, id));
  }
  if (!npu_node_charge(node, values->len * sizeof(gfloat)))
    return FALSE;
  payload->class_thresholds =
      npu_arena_copy(node->document->arena, values->data, values->len * sizeof(gfloat));
  payload->class_thresholds_len = values->len;
  return TRUE;
}

void npu_read_class_keys(const NpuNode *section, SimaPluginBoxDecodeStagePayload *payload) {
  const NpuNode *keep = npu_node_get(section, "keep");
  const NpuNode *thresholds = npu_node_get(section, "thresholds");
  Classes self = {payload};

  if (!keep && !thresholds)
    return;
  index_labels(&self);
  if (keep)
    read_keep(&self, keep);
  if (thresholds)
    read_thresholds(&self, thresholds);
  g_hash_table_unref(self.exact);
  g_hash_table_unref(self.loose);
}
