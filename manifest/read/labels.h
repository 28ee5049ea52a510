/* Class names, from wherever they are kept. */
#pragma once

#include "manifest/read/reader.h"
#include "runtime/base/private.h"

#define NPU_MAX_CLASSES 1000000

/* One way to read a source of labels. */
typedef struct {
  const gchar **names; /* the document keeps them; an id with no name has its number */
  guint length;
} NpuLabels;

/* A source may be read in more than one way, as "coco" is numbered for 80 classes or for 91. These
 * append each way to @choices, an array of NpuLabels, the likeliest first. */

/* A list, a mapping from ids, the name of a built-in set, or a file. "none" appends nothing. */
gboolean npu_read_labels(const NpuNode *node, GArray *choices);
/* The names in the model's metadata, if it has any that can be read. */
NPU_PRIVATE void npu_labels_from_model(NpuDocument *document, const NpuModel *model,
                                       GArray *choices);
/* FALSE if there is no such set. */
gboolean npu_labels_from_set(NpuDocument *document, const gchar *set, GArray *choices);

/* Counts the names against the manifest's limit. */
gboolean npu_labels_charge(const NpuNode *place, const GArray *choices);

/* Then NULL. */
const gchar *const *npu_label_set_names(void);

/* Appends @length names, filling the gaps. @names is in the document's arena. */
void npu_labels_append(NpuDocument *document, const gchar **names, guint length, GArray *choices);
