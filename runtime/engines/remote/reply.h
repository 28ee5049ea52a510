/* A server's reply, which may be anything. It is read as it arrives, so that the text of its
 * numbers, which is several times their size, is never held. */
#pragma once

#include "common/json/parser.h"
#include "remote/values.h"

/* Its memory is used again for each reply. */
typedef struct {
  GString *start;   /* the first few kilobytes, to quote */
  GString *raw;     /* the tensors that follow the JSON */
  JsonNode *root;   /* once it is finished */
  GPtrArray *lists; /* a RemoteValues for each "data" list, whose node holds its index here */
  gsize size;
  NpuJsonParser *parser;
} RemoteReply;

RemoteReply *remote_reply_new(void);
void remote_reply_free(RemoteReply *self);

void remote_reply_begin(RemoteReply *self);
/* The first @json_size bytes of the whole reply are its JSON. */
void remote_reply_add(RemoteReply *self, const gchar *bytes, gsize size, gsize json_size);
/* Returns: (transfer none) (nullable) */
JsonObject *remote_reply_finish(RemoteReply *self, GError **error);

/* The "data" of @tensor, which may be empty; NULL if that is not a list. */
RemoteValues *remote_reply_get_data(RemoteReply *self, JsonObject *tensor);

/* These give NULL or FALSE for a member that is absent or of another type. */
const gchar *remote_json_get_text(JsonObject *object, const gchar *key);
JsonArray *remote_json_get_array(JsonObject *object, const gchar *key);
JsonObject *remote_json_as_object(JsonNode *node);
gboolean remote_json_as_int(JsonNode *node, gint64 *value);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(RemoteReply, remote_reply_free)
