/* What the user sets in a pack's index. */
#include <string.h>

#include "manifest/yaml/text.h"
#include "manifest/yaml/words.h"
#include "tools/pack/draft-private.h"

typedef enum {
  ARCHITECTURE,
  DEVICES,
  ENGINE,
  CORE_MODE,
  MAX_BATCH_SIZE,
  MAX_SEQ_LEN,
  LABELS,
  DATA,
} Key;

static const gchar *const keys[] = {"architecture", "devices",        "engine",
                                    "core-mode",    "max-batch-size", "max-seq-len",
                                    "labels",       "data",           NULL};

static gboolean choose(const gchar *word, const gchar *const *words, guint *index, GError **error) {
  for (*index = 0; words[*index]; ++*index) {
    if (npu_text_same_word(word, words[*index]))
      return TRUE;
  }

  g_autofree gchar *hint = npu_text_suggest(word, words);
  return npu_fail(error, NPU_ERROR_INVALID, "\"%s\" is not known%s", word, hint);
}

/* The limits are a KV cache's, to which the application passes the count. */
static gboolean set_count(guint *count, const gchar *value, guint fixed, guint most,
                          GError **error) {
  guint64 number;

  if (!g_ascii_string_to_unsigned(value, 10, 1, most, &number, NULL))
    return npu_fail(error, NPU_ERROR_INVALID, "the value must be a whole number from 1 to %u",
                    most);
  if (fixed > 0 && number != fixed)
    return npu_fail(error, NPU_ERROR_INVALID, "the model fixes it at %u", fixed);
  *count = number;
  return TRUE;
}

static gboolean set_devices(NpuArena *arena, NpuPackModel *facts, const gchar *value,
                            GError **error) {
  gchar **devices = npu_arena_take(arena, g_strsplit(value, ",", -1));

  for (guint i = 0; devices[i]; i++)
    npu_arena_take(arena, g_strstrip(devices[i]));
  facts->devices = (const gchar *const *)devices;
  return !g_strv_contains(facts->devices, "") ||
         npu_fail(error, NPU_ERROR_INVALID, "a device has no name");
}

static gboolean apply(NpuPackDraft *self, NpuModelDraft *draft, Key key, const gchar *value,
                      GError **error) {
  switch (key) {
  case ARCHITECTURE:
    draft->facts.architecture = npu_arena_text(self->arena, value);
    return TRUE;
  case DEVICES:
    return set_devices(self->arena, &draft->facts, value, error);
  case ENGINE:
    draft->facts.engine = npu_arena_text(self->arena, value);
    return TRUE;
  case CORE_MODE:
    return choose(value, npu_core_mode_names, &draft->facts.core_mode, error);
  case MAX_BATCH_SIZE:
    return set_count(&draft->llm.max_batch_size, value, draft->cache.batch, NPU_KV_MAX_BATCH,
                     error);
  case MAX_SEQ_LEN:
    return set_count(&draft->llm.max_seq_len, value, draft->cache.length, NPU_KV_MAX_LENGTH, error);
  default:
    return npu_pack_draft_add_file(self, draft,
                                   key == LABELS ? NPU_SECTION_LABELS : NPU_SECTION_DATA, value,
                                   error) != NULL;
  }
}

/* Why @key is not for @draft, or NULL. */
static const gchar *find_obstacle(const NpuModelDraft *draft, Key key) {
  if ((key == ENGINE || key == CORE_MODE || key == LABELS) && draft->has_manifest)
    return "a model with a manifest takes this from there";
  if ((key == MAX_BATCH_SIZE || key == MAX_SEQ_LEN) && !draft->facts.llm)
    return "only a language model has this";
  return NULL;
}

static gboolean set(NpuPackDraft *self, gchar *setting, GError **error) {
  gchar *value = strchr(setting, '=');
  const gchar *obstacle = "no model has that name";
  gboolean applied = FALSE;
  guint key;

  if (!value || !value[1])
    return npu_fail(error, NPU_ERROR_INVALID, "write KEY=VALUE or MODEL.KEY=VALUE");
  *value++ = '\0';

  gchar *dot = strrchr(setting, '.');
  if (dot)
    *dot = '\0';
  if (!choose(dot ? dot + 1 : setting, keys, &key, error))
    return FALSE;
  for (guint i = 0; i < self->models->len; i++) {
    NpuModelDraft *draft = self->models->pdata[i];

    if ((dot && !g_str_equal(draft->facts.name, setting)) || (obstacle = find_obstacle(draft, key)))
      continue;
    if (!apply(self, draft, key, value, error))
      return FALSE;
    applied = TRUE;
  }
  return applied || npu_fail(error, NPU_ERROR_INVALID, "%s", obstacle);
}

gboolean npu_pack_draft_set(NpuPackDraft *self, const gchar *setting, GError **error) {
  g_autofree gchar *copy = g_strdup(setting);

  if (set(self, copy, error))
    return TRUE;
  g_prefix_error(error, "cannot set %s: ", setting);
  return FALSE;
}
