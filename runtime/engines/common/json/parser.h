/* Parses strict JSON as it arrives, into json-glib's nodes. json-glib's own parser is not used,
 * since it takes comments and several values, recurses with no limit, and needs the whole text. */
#pragma once

#include <json-glib/json-glib.h>

typedef struct {
  guint max_depth;
  gsize max_bytes; /* of the text besides the long lists */
  /* A list under this key, in any letter case, is a long list. Its millions of items get no nodes:
   * the list's node is [N] for the Nth such list, counted from 0. */
  const gchar *long_key;
  /* Nullable. Takes each item of a long list, whose @owner has the members that came before it.
   * Nested lists are flattened. @text is a number, "true" or "false", and "" for anything else. */
  void (*take_item)(guint list, JsonObject *owner, const gchar *text, gpointer data);
  /* Nullable. May refuse an object once it is complete. */
  gboolean (*check_object)(JsonObject *object, GError **error);
} NpuJsonRules;

typedef struct NpuJsonParser NpuJsonParser;

/* @rules must outlive the parser. */
NpuJsonParser *npu_json_parser_new(const NpuJsonRules *rules, gpointer data);
void npu_json_parser_free(NpuJsonParser *self);

/* After a fault, further text is ignored. */
void npu_json_parser_feed(NpuJsonParser *self, const gchar *text, gsize size);
/* Ends the text. On a fault, @offset (nullable) is where in the text it was found.
 * Returns: (transfer full) (nullable) */
JsonNode *npu_json_parser_finish(NpuJsonParser *self, gsize *offset, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuJsonParser, npu_json_parser_free)
