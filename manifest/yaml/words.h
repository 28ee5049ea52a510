/* Matching the words that people write to those that are known. */
#pragma once

#include "runtime/base/private.h"

/* Whether the two differ only in letter case, "-", "_" and spaces. */
gboolean npu_text_same_word(const gchar *a, const gchar *b);
/* A hash that is equal for such words. */
guint npu_text_hash_word(gconstpointer word);

/* The one of @words, which ends in NULL, that @word is probably a slip for; or NULL. */
const gchar *npu_text_nearest(const gchar *word, const gchar *const *words);

/* A hint line, with its leading "\n", that offers the nearest of @words, or else lists them. */
gchar *npu_text_suggest(const gchar *word, const gchar *const *words);
