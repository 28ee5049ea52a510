/* Collecting the ways in which a source of labels can be read. */
#include "manifest/read/label-files.h"

void npu_labels_append(NpuDocument *document, const gchar **names, guint length, GArray *choices) {
  NpuLabels labels = {names, length};

  for (guint i = 0; i < length; i++) {
    if (!names[i])
      names[i] = npu_arena_take(document->arena, g_strdup_printf("%u", i));
  }
  g_array_append_val(choices, labels);
}

gboolean npu_labels_append_numbered(NpuDocument *document, const NpuLabel *labels, guint count,
                                    GArray *choices) {
  const gchar **names;
  guint length = 0;

  for (guint i = 0; i < count; i++)
    length = MAX(length, labels[i].id + 1);
  names = npu_arena_alloc(document->arena, length, sizeof *names);
  for (guint i = 0; i < count; i++) {
    if (names[labels[i].id])
      return FALSE;
    names[labels[i].id] = labels[i].name;
  }

  gboolean from_one = length > 1 && !names[0] && names[1];
  npu_labels_append(document, names, length, choices);
  if (from_one) {
    g_array_index(choices, NpuLabels, choices->len - 1).doubt = NPU_LABELS_FROM_ONE;
    npu_labels_append(document, names + 1, length - 1, choices);
  }
  return TRUE;
}
