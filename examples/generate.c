/* Writes text with a decoder language model: generate MODEL VOCABULARY COUNT [PROMPT]
 *
 * VOCABULARY is a Llama's SentencePiece table as JSON: [{"piece": " the", "score": -6}, ...], in
 * the order of the tokens. It prints the prompt, then the likeliest token up to COUNT times. */
#include <json-glib/json-glib.h>
#include <npu/model.h>
#include <stdio.h>

enum {
  START = 1,
  END = 2,
  MAX_COUNT = 65536
};

static JsonObject *get_entry(JsonArray *vocabulary, gint64 token) {
  return json_array_get_object_element(vocabulary, token);
}

static const gchar *get_piece(JsonArray *vocabulary, gint64 token) {
  return json_object_get_string_member(get_entry(vocabulary, token), "piece");
}

static JsonArray *read_vocabulary(const gchar *path, guint n_words, GError **error) {
  g_autoptr(JsonParser) parser = json_parser_new();
  if (!json_parser_load_from_file(parser, path, error))
    return NULL;
  JsonNode *root = json_parser_get_root(parser);
  JsonArray *array = root && JSON_NODE_HOLDS_ARRAY(root) ? json_node_get_array(root) : NULL;
  gboolean ok = array && n_words > END && json_array_get_length(array) == n_words;
  for (guint i = 0; ok && i < n_words; i++)
    ok = JSON_NODE_HOLDS_OBJECT(json_array_get_element(array, i)) &&
         json_object_has_member(get_entry(array, i), "piece") && get_piece(array, i);
  if (ok)
    return json_array_ref(array);
  g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "%s: not a list of %u pieces", path, n_words);
  return NULL;
}

static gint64 find_piece(JsonArray *vocabulary, const gchar *piece) {
  for (guint i = 0; i < json_array_get_length(vocabulary); i++)
    if (g_str_equal(get_piece(vocabulary, i), piece))
      return i;
  return -1;
}

/* Joins the two neighbours that make the best-scored piece, if any do. */
static gboolean merge_pair(JsonArray *vocabulary, GArray *tokens) {
  gint64 *ids = (gint64 *)tokens->data, best = -1;
  gdouble best_score = -G_MAXDOUBLE;
  guint place = 0;
  for (guint i = 0; i + 1 < tokens->len; i++) {
    g_autofree gchar *pair =
        g_strconcat(get_piece(vocabulary, ids[i]), get_piece(vocabulary, ids[i + 1]), NULL);
    gint64 id = find_piece(vocabulary, pair);
    gdouble score =
        id < 0 ? -G_MAXDOUBLE
               : json_object_get_double_member_with_default(get_entry(vocabulary, id), "score", 0);
    if (score > best_score) {
      best = id;
      best_score = score;
      place = i;
    }
  }
  if (best >= 0) {
    ids[place] = best;
    g_array_remove_index(tokens, place + 1);
  }
  return best >= 0;
}

/* A text starts with a space, and a byte that has no piece of its own is spelled <0xNN>. */
static GArray *tokenise(JsonArray *vocabulary, const gchar *prompt) {
  g_autofree gchar *text = g_strconcat(*prompt ? " " : "", prompt, NULL);
  GArray *tokens = g_array_new(FALSE, FALSE, sizeof(gint64));
  for (const gchar *byte = text; *byte; byte++) {
    g_autofree gchar *spelled = g_strdup_printf("<0x%02X>", (guchar)*byte);
    gint64 id = find_piece(vocabulary, (gchar[]){*byte, '\0'});
    id = id >= 0 ? id : MAX(find_piece(vocabulary, spelled), 0);
    g_array_append_val(tokens, id);
  }
  while (merge_pair(vocabulary, tokens))
    continue;
  return g_array_prepend_vals(tokens, &(gint64){START}, 1);
}

static void print_piece(const gchar *piece, gboolean first) {
  guint byte;
  if (sscanf(piece, "<0x%2X>", &byte) == 1)
    putchar((int)byte);
  else
    fputs(piece + (first && *piece == ' '), stdout);
  fflush(stdout);
}

/* Runs @n_tokens tokens after those in the cache. Returns the likeliest next one, or -1. */
static gint64 predict(NpuKvCache *cache, gint64 *tokens, gint64 n_tokens, gfloat *logits,
                      GError **error) {
  gint64 n_words = npu_kv_cache_get_vocabulary_size(cache), best = 0;
  sima_ev_tensor_desc in, out;
  if (!npu_tensor_wrap(&in, tokens, n_tokens * sizeof *tokens, SIMA_EV_DTYPE_INT64, 1, &n_tokens,
                       NULL, error) ||
      !npu_tensor_wrap(&out, logits, n_tokens * n_words * sizeof *logits, SIMA_EV_DTYPE_FP32, 2,
                       (gint64[]){n_tokens, n_words}, NULL, error) ||
      !npu_kv_cache_infer(cache, npu_kv_cache_get_length(cache), &in, NULL, NULL, &out, error))
    return -1;
  const gfloat *last = logits + (n_tokens - 1) * n_words;
  for (gint64 i = 1; i < n_words; i++)
    best = last[i] > last[best] ? i : best;
  return best;
}

static gboolean generate(const gchar *model_path, const gchar *vocabulary_path, guint count,
                         const gchar *prompt, GError **error) {
  g_autoptr(NpuModel) model = npu_model_new(model_path, NULL, NULL, NULL, 0, error);
  if (!model || !npu_model_set_cores(model, NPU_CORES_GLOBAL, NULL, 0, error) ||
      !npu_model_launch(model, error))
    return FALSE;
  g_autoptr(NpuKvCache) cache = npu_kv_cache_new(model, 1, 2 + strlen(prompt) + count, error);
  if (!cache)
    return FALSE;
  guint n_words = npu_kv_cache_get_vocabulary_size(cache);
  g_autoptr(JsonArray) vocabulary = read_vocabulary(vocabulary_path, n_words, error);
  if (!vocabulary)
    return FALSE;
  g_autoptr(GArray) tokens = tokenise(vocabulary, prompt);
  g_autofree gfloat *logits = g_new(gfloat, (gsize)tokens->len * n_words);

  fputs(prompt, stdout);
  gint64 token = predict(cache, (gint64 *)tokens->data, tokens->len, logits, error);
  for (guint i = 0; token >= 0 && token != START && token != END; i++) {
    print_piece(get_piece(vocabulary, token), i == 0 && !*prompt);
    if (i + 1 == count)
      break;
    token = predict(cache, &token, 1, logits, error);
  }
  putchar('\n');
  return token >= 0;
}

int main(int argc, char **argv) {
  g_autoptr(GError) error = NULL;
  guint64 count;
  if (argc < 4 || argc > 5 ||
      !g_ascii_string_to_unsigned(argv[3], 10, 1, MAX_COUNT, &count, NULL)) {
    g_printerr("usage: generate MODEL VOCABULARY COUNT [PROMPT]\n");
    return 2;
  }
  if (generate(argv[1], argv[2], count, argc == 5 ? argv[4] : "", &error))
    return 0;
  g_printerr("%s\n", error->message);
  return 1;
}
