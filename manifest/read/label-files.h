/* The kinds of label file that are not YAML. Each reader appends to @choices as npu_read_labels()
 * does, and its messages start with @path. */
#pragma once

#include "manifest/read/labels.h"

typedef struct {
  guint id;
  const gchar *name; /* in the document's arena */
} NpuLabel;

/* FALSE if two have one id. */
gboolean npu_labels_append_numbered(NpuDocument *document, const NpuLabel *labels, guint count,
                                    GArray *choices);

/* A name on each line, perhaps after an id, and perhaps under a title and a header. */
gboolean npu_read_label_lines(NpuDocument *document, const gchar *path, const gchar *text,
                              GArray *choices, GError **error);

/* The label map of TensorFlow's Object Detection API: item { id: 1 name: "cat" }. */
gboolean npu_is_label_map(const gchar *text);
gboolean npu_read_label_map(NpuDocument *document, const gchar *path, const gchar *text,
                            GArray *choices, GError **error);
