/* The fixture decoder in plain C. It never moves an entry: it only hides them. */
#pragma once

#include "tests/model/helpers.h"

enum {
  VOCABULARY = 16,
  LAYERS = 2,
  HEADS = 2,
  HEAD_SIZE = 4,
  WIDTH = HEADS * HEAD_SIZE
};
enum {
  MAX_ENTRIES = 64
};

typedef struct {
  guint length;
  gboolean hidden[MAX_ENTRIES];
  gdouble keys[LAYERS][MAX_ENTRIES][WIDTH], values[LAYERS][MAX_ENTRIES][WIDTH];
  gdouble logits[VOCABULARY]; /* of the last token */
} Reference;

gdouble reference_embed(gint64 token, guint index);
void reference_add(Reference *reference, gint64 token, gint64 position);
/* Runs a token, and checks that its logits are @logits. */
void reference_check(Reference *reference, gint64 token, gint64 position, const gfloat *logits,
                     gdouble tolerance);

NpuKvCache *new_cache(const gchar *file, guint max_batch, guint max_length);

/* Runs @text, in which A is token 0 and a slash starts the next sequence. Returns the logits, which
 * last until the next call, or NULL. */
const gfloat *try_text(NpuKvCache *cache, guint cache_size, const gchar *text,
                       const sima_ev_tensor_desc *positions, const sima_ev_tensor_desc *mask,
                       GError **error);

/* Runs @text after all that the cache holds, and checks it against a reference for each sequence,
 * with positions from @position. */
void check_text(NpuKvCache *cache, Reference *references, const gchar *text, gint64 position);
