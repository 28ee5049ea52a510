#include "tools/accuracy/json-file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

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

/* Python writes these for numbers that JSON lacks, often in fields that nobody reads. Each becomes
 * the string "?", padded to the same length. */
static void blank_non_number(gchar *at) {
  static const gchar *const words[] = {"NaN", "Infinity", "-Infinity"};

  for (guint i = 0; i < G_N_ELEMENTS(words); i++) {
    if (*at == *words[i] && strncmp(at, words[i], strlen(words[i])) == 0) {
      memset(at, ' ', strlen(words[i]));
      at[0] = at[2] = '"';
      at[1] = '?';
    }
  }
}

typedef struct {
  const gchar *path;
  const gchar *unread;
  guint max_depth;
  guint depth, line, values;
  guint unread_depth; /* inside a list that is left out, its depth; else 0 */
  gboolean after_unread_key;
} Scan;

/* Which half of a surrogate pair the escape at @at is: 1, 2, or 0 for neither. */
static gint find_half(const gchar *at) {
  if (at[0] != '\\' || at[1] != 'u' || g_ascii_tolower(at[2]) != 'd' ||
      g_ascii_xdigit_value(at[3]) < 8)
    return 0;
  return g_ascii_xdigit_value(at[3]) < 12 && g_ascii_isxdigit(at[4]) && g_ascii_isxdigit(at[5]) ? 1
                                                                                                : 2;
}

/* Gives the closing quote of the string at @at. json-glib before 1.8 aborts on half a pair. */
static gchar *skip_string(const Scan *self, gchar *at, GError **error) {
  for (at++; *at && *at != '"' && *at != '\n'; at++) {
    gint half = find_half(at);

    if (half == 2 || (half == 1 && (find_half(at + 6) != 2 || !g_ascii_isxdigit(at[10]) ||
                                    !g_ascii_isxdigit(at[11])))) {
      g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                  "%s:%u: a \\u escape is half of a character\nhint: write the text as UTF-8",
                  self->path, self->line);
      return NULL;
    }
    at += half == 1 ? 11 : *at == '\\' && at[1];
  }
  if (*at == '"')
    return at;
  g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
              *at ? "%s:%u: a string is not closed on its line"
                  : "%s:%u: the file ends in the middle of its JSON",
              self->path, self->line);
  return NULL;
}

static gboolean scan_symbol(Scan *self, gchar symbol, GError **error) {
  self->line += symbol == '\n';
  if (symbol == '[' || symbol == '{') {
    self->values += self->depth++ == 0;
    if (symbol == '[' && self->after_unread_key && !self->unread_depth)
      self->unread_depth = self->depth;
  } else if ((symbol == ']' || symbol == '}') && self->depth > 0) {
    if (self->depth-- == self->unread_depth)
      self->unread_depth = 0;
  } else if (symbol == '\'' || symbol == '/' || symbol == '#') {
    return npu_fail(error, NPU_ERROR_INVALID,
                    "%s:%u: JSON has no comments and no single quotes\nhint: remove the comment, "
                    "or write the file with a JSON library",
                    self->path, self->line);
  }
  self->after_unread_key = self->after_unread_key && (symbol == ':' || g_ascii_isspace(symbol));
  if (self->depth > self->max_depth)
    return npu_fail(error, NPU_ERROR_LIMIT,
                    "%s:%u: values are nested more than %u deep, which is the limit", self->path,
                    self->line, self->max_depth);
  return self->values <= 1 ||
         npu_fail(error, NPU_ERROR_INVALID,
                  "%s:%u: a second JSON value starts here\nhint: merge them into one", self->path,
                  self->line);
}

/* The parser recurses, takes the last of several values, and has its own comments and quotes that
 * would hide brackets from this count. The text shrinks, but keeps its lines. */
static gboolean prepare_text(Scan *self, gchar *text, GError **error) {
  gsize key_length = strlen(self->unread);
  gchar *out = text;

  for (gchar *at = text, *end; *at; at = end + 1) {
    gboolean was_unread = self->unread_depth > 0;

    if (self->depth == 0 && (guchar)*at > ' ' && !strchr("[{'/#", *at))
      return npu_fail(error, NPU_ERROR_INVALID,
                      "%s:%u: this text is outside any JSON object\n"
                      "hint: remove it, or check that this is the right file",
                      self->path, self->line);
    blank_non_number(at);
    end = *at == '"' ? skip_string(self, at, error) : at;
    if (!end || (end == at && !scan_symbol(self, *at, error)))
      return FALSE;
    if (end > at)
      self->after_unread_key = (gsize)(end - at) == key_length + 1 &&
                               g_ascii_strncasecmp(at + 1, self->unread, key_length) == 0;
    for (; at <= end && (!was_unread || !self->unread_depth || *at == '\n'); at++)
      *out++ = *at;
  }
  *out = '\0';
  return (self->values == 1 && self->depth == 0) ||
         npu_fail(error, NPU_ERROR_INVALID, "%s: the file %s", self->path,
                  self->values ? "ends in the middle of its JSON" : "holds no JSON object");
}

/* The parser keeps the last of two members with one name, and says nothing. */
typedef struct {
  GArray *counts; /* of the members of each open object */
  gchar *duplicate;
  guint line;
} Watch;

static void enter_object(JsonParser *parser, Watch *self) {
  g_array_set_size(self->counts, self->counts->len + 1);
}

static void note_duplicate(JsonParser *parser, const gchar *key, Watch *self) {
  if (!self->duplicate) {
    self->duplicate = npu_text_printable(key);
    self->line = json_parser_get_current_line(parser);
  }
}

/* Of several spellings of one key, the usual one is read. With none of that, there is no choosing.
 */
static void check_spellings(JsonParser *parser, JsonObject *object, Watch *self) {
  g_autoptr(GHashTable) unusual = NULL;
  JsonObjectIter members;
  const gchar *key;

  json_object_iter_init(&members, object);
  while (json_object_iter_next(&members, &key, NULL)) {
    if (!key[strspn(key, G_CSET_a_2_z G_CSET_DIGITS "_")])
      continue;
    unusual =
        unusual ? unusual : g_hash_table_new(npu_text_hash_word, (GEqualFunc)npu_text_same_word);
    if (!g_hash_table_add(unusual, (gpointer)key))
      note_duplicate(parser, key, self);
  }
}

static void leave_object(JsonParser *parser, JsonObject *object, Watch *self) {
  check_spellings(parser, object, self);
  g_array_set_size(self->counts, self->counts->len - 1);
}

static void count_member(JsonParser *parser, JsonObject *object, const gchar *key, Watch *self) {
  if (++g_array_index(self->counts, guint, self->counts->len - 1) > json_object_get_size(object))
    note_duplicate(parser, key, self);
}

static JsonNode *parse(const gchar *path, const gchar *text, GError **error) {
  g_autoptr(JsonParser) parser = json_parser_new();
  g_autoptr(GArray) counts = g_array_new(FALSE, TRUE, sizeof(guint));
  g_autoptr(GError) cause = NULL;
  Watch watch = {counts};

  g_signal_connect(parser, "object-start", G_CALLBACK(enter_object), &watch);
  g_signal_connect(parser, "object-member", G_CALLBACK(count_member), &watch);
  g_signal_connect(parser, "object-end", G_CALLBACK(leave_object), &watch);

  gboolean parsed =
      json_parser_load_from_data(parser, text, -1, &cause) && json_parser_get_root(parser);
  g_autofree gchar *duplicate = watch.duplicate;
  const gchar *message = cause ? cause->message : "";
  if (duplicate)
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "%s:%u: duplicate key \"%.80s\"\nhint: keep one of the two", path, watch.line,
                duplicate);
  else if (parsed)
    return json_node_ref(json_parser_get_root(parser));
  else
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "%s%s%s\nhint: the file must be valid JSON",
                path, g_str_has_prefix(message, "<data>") ? "" : ": ",
                g_str_has_prefix(message, "<data>") ? message + strlen("<data>") : message);
  return NULL;
}

JsonNode *json_file_read(const gchar *path, gsize max_bytes, guint max_depth, const gchar *unread,
                         GError **error) {
  g_autofree gchar *text = read_text(path, max_bytes, error);
  Scan scan = {path, unread, max_depth, .line = 1};

  return text && prepare_text(&scan, text, error) ? parse(path, text, error) : NULL;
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
