#include "tools/accuracy/json-file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/json/parser.h"
#include "manifest/yaml/text.h"
#include "manifest/yaml/words.h"

#define FIRST_ROOM 65536

/* Gives one byte more than @limit if there is one, and a NUL. */
static gchar *read_stream(FILE *file, gsize room, gsize limit, gsize *length) {
  g_autofree gchar *bytes = NULL;

  for (*length = 0; *length <= limit && !feof(file); room = MIN(2 * room, limit + 1)) {
    gchar *grown = g_try_realloc(bytes, room + 1);

    if (!grown) {
      errno = ENOMEM;
      return NULL;
    }
    bytes = grown;
    *length += fread(bytes + *length, 1, room - *length, file);
    bytes[*length] = '\0';
    if (ferror(file))
      return NULL;
  }
  return g_steal_pointer(&bytes);
}

static gchar *read_bytes(const gchar *path, gsize limit, gsize *length, GError **error) {
  FILE *file = fopen(path, "rbe");
  struct stat info;
  gboolean regular = file && fstat(fileno(file), &info) == 0 && S_ISREG(info.st_mode);
  g_autofree gchar *bytes = NULL;

  limit = regular ? limit : limit / 4;
  *length = regular ? (gsize)info.st_size : 0;
  if (file && *length <= limit)
    bytes = read_stream(file, MAX(*length + 1, FIRST_ROOM), limit, length);

  gint code = errno;
  if (file)
    fclose(file);
  if (*length > limit)
    g_set_error(error, NPU_ERROR, NPU_ERROR_LIMIT,
                "%s: the %s passes the limit of %zu MiB\nhint: use a part of the set", path,
                regular ? "file" : "stream", limit >> 20);
  else if (!bytes)
    g_set_error(error, NPU_ERROR, NPU_ERROR_IO, "cannot read %s: %s", path, g_strerror(code));
  else
    return g_steal_pointer(&bytes);
  return NULL;
}

static gchar *read_text(const gchar *path, gsize limit, GError **error) {
  gsize length;
  g_autofree gchar *bytes = read_bytes(path, limit, &length, error);

  return bytes ? npu_text_from_bytes(path, bytes, length, error) : NULL;
}

/* Python writes NaN and Infinity, which JSON lacks, often in fields that nobody reads. Outside
 * strings, each becomes the string "?". @text: (transfer full) */
static gchar *quote_non_numbers(gchar *text) {
  if (!strstr(text, "NaN") && !strstr(text, "Infinity"))
    return text;

  g_autoptr(GRegex) regex =
      g_regex_new("\"(?:[^\"\\\\]++|\\\\.)*+\"(*SKIP)(*FAIL)|NaN|-?Infinity", G_REGEX_RAW, 0, NULL);
  gchar *quoted = g_regex_replace_literal(regex, text, -1, 0, "\"?\"", 0, NULL);
  if (quoted)
    g_free(text);
  return quoted ? quoted : text;
}

/* Of several spellings of one key, the usual one is read. With none of that, there is no choosing.
 */
static gboolean check_spellings(JsonObject *object, GError **error) {
  g_autoptr(GHashTable) unusual = NULL;
  JsonObjectIter members;
  const gchar *key;

  json_object_iter_init(&members, object);
  while (json_object_iter_next(&members, &key, NULL)) {
    if (!key[strspn(key, G_CSET_a_2_z G_CSET_DIGITS "_")])
      continue;
    if (!unusual)
      unusual = g_hash_table_new(npu_text_hash_word, (GEqualFunc)npu_text_same_word);
    if (g_hash_table_add(unusual, (gpointer)key))
      continue;
    g_autofree gchar *shown = npu_text_printable(key);
    return npu_fail(error, NPU_ERROR_INVALID, "duplicate key \"%.80s\"", shown);
  }
  return TRUE;
}

JsonNode *json_file_read(const gchar *path, gsize max_bytes, guint max_depth, const gchar *unread,
                         GError **error) {
  const NpuJsonRules rules = {max_depth, G_MAXSIZE, unread, .check_object = check_spellings};
  g_autoptr(NpuJsonParser) parser = npu_json_parser_new(&rules, NULL);
  g_autofree gchar *text = read_text(path, max_bytes, error);
  g_autoptr(GError) cause = NULL;
  gsize offset = 0;
  guint line = 1;

  if (!text)
    return NULL;
  text = quote_non_numbers(text);
  npu_json_parser_feed(parser, text, strlen(text));

  JsonNode *root = npu_json_parser_finish(parser, &offset, &cause);
  if (root)
    return root;
  for (gsize i = 0; i < offset; i++)
    line += text[i] == '\n';
  g_set_error(error, NPU_ERROR, cause->code, "%s:%u: %s%s", path, line, cause->message,
              cause->code == NPU_ERROR_LIMIT
                  ? ""
                  : "\nhint: the file must be one JSON value, with each key once, and no comments, "
                    "single quotes or trailing commas");
  return NULL;
}

JsonNode *json_file_get_member(JsonObject *object, const gchar *key) {
  JsonNode *node = json_object_get_member(object, key);
  JsonObjectIter members;
  const gchar *name;

  if (node)
    return node;
  json_object_iter_init(&members, object);
  while (json_object_iter_next(&members, &name, &node)) {
    if (npu_text_same_word(name, key))
      return node;
  }
  return NULL;
}
