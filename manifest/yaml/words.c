#include "manifest/yaml/words.h"

#define MAX_WORD 64
#define MAX_LISTED 64

static const gchar *skip_joiners(const gchar *text) {
  return text + strspn(text, "-_ ");
}

guint npu_text_hash_word(gconstpointer word) {
  guint hash = 2166136261u;

  for (const gchar *at = skip_joiners(word); *at; at = skip_joiners(at + 1))
    hash = (hash ^ (guchar)g_ascii_tolower(*at)) * 16777619u;
  return hash;
}

gboolean npu_text_same_word(const gchar *a, const gchar *b) {
  for (;; a++, b++) {
    a = skip_joiners(a);
    b = skip_joiners(b);
    if (g_ascii_tolower(*a) != g_ascii_tolower(*b))
      return FALSE;
    if (!*a)
      return TRUE;
  }
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static guint edit_distance(const gchar *a, gsize a_length, const gchar *b, gsize b_length) {
  guint cost[MAX_WORD + 1][MAX_WORD + 1];

  for (gsize i = 0; i <= a_length; i++) {
    for (gsize j = 0; j <= b_length; j++) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] =
          MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost[a_length][b_length];
}

const gchar *npu_text_nearest(const gchar *word, const gchar *const *words) {
  g_autofree gchar *ours = g_ascii_strdown(word, -1);
  gsize length = strlen(ours);
  const gchar *best = NULL;
  guint best_distance = G_MAXUINT;

  for (; *words && length <= MAX_WORD; words++) {
    g_autofree gchar *theirs = g_ascii_strdown(*words, -1);
    gsize their_length = strlen(theirs);
    gboolean nested;
    guint distance;

    if (their_length > MAX_WORD)
      continue;
    nested = MIN(length, their_length) >= 3 && (strstr(ours, theirs) || strstr(theirs, ours));
    distance = edit_distance(ours, length, theirs, their_length);
    if (distance < best_distance && (nested || distance <= (MAX(length, their_length) + 1) / 3)) {
      best = *words;
      best_distance = distance;
    }
  }
  return best;
}

gchar *npu_text_suggest(const gchar *word, const gchar *const *words) {
  const gchar *nearest = npu_text_nearest(word, words);
  GString *hint;

  if (nearest)
    return g_strdup_printf("\nhint: did you mean \"%s\"?", nearest);
  if (!words[0])
    return g_strdup("");
  hint = g_string_new("\nhint: choose from ");
  for (guint i = 0; words[i] && i <= MAX_LISTED; i++)
    g_string_append_printf(hint, "%s%s", i > 0 ? ", " : "", i < MAX_LISTED ? words[i] : "...");
  return g_string_free(hint, FALSE);
}
