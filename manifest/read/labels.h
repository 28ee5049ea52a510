/* Class names, from wherever they are kept. */
#pragma once

#include "manifest/read/reader.h"
#include "runtime/base/private.h"

#define NPU_MAX_CLASSES 1000000

/* Why a reading of labels may be off by a row. The next reading is then the other one. */
typedef enum {
  NPU_LABELS_SURE,
  NPU_LABELS_FROM_ONE, /* the ids start from 1, and the model's may start from 0 */
  NPU_LABELS_HEADED,   /* the first name may be a title */
} NpuLabelsDoubt;

/* One way to read a source of labels. */
typedef struct {
  const gchar **names; /* the document keeps them; an id with no name has its number */
  guint length;
  NpuLabelsDoubt doubt;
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

/* The same for a text recogniser, whose files hold one character on each line. */
gboolean npu_read_alphabet(const NpuNode *node, GArray *choices);
void npu_alphabet_from_model(NpuDocument *document, const NpuModel *model, GArray *choices);

/* A class count chooses among @choices. For heads that have none, this puts the right one first, or
 * refuses the decode @section. @counts_from_zero: the family's first class is known to be 0. */
gboolean npu_labels_choose_uncounted(const NpuNode *section, gboolean counts_from_zero,
                                     GArray *choices);

/* Counts the names against the manifest's limit. */
gboolean npu_labels_charge(const NpuNode *place, const GArray *choices);

/* Then NULL. */
const gchar *const *npu_label_set_names(void);

/* Appends @length names, filling the gaps. @names is in the document's arena. */
void npu_labels_append(NpuDocument *document, const gchar **names, guint length, GArray *choices);
