#include "tools/accuracy/json-file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "runtime/private.h"

static gboolean read_bytes(const gchar *path, gsize limit, GString *bytes, GError **error) {
  FILE *file = fopen(path, "rbe");
  struct stat info;
  gchar block[BUFSIZ];
  gboolean large = file && fstat(fileno(file), &info) == 0 && (gsize)info.st_size > limit;

  while (file && !large && !feof(file) && !ferror(file)) {
    g_string_append_len(bytes, block, (gssize)fread(block, 1, sizeof block, file));
    large = bytes->len > limit;
  }

  gint code = !file || ferror(file) ? errno : 0;
  if (file)
    fclose(file);
  if (code)
    return npu_fail(error, NPU_ERROR_IO, "cannot read %s: %s", path, g_strerror(code));
  return !large ||
         npu_fail(error, NPU_ERROR_LIMIT,
                  "%s: the file passes the limit of %zu MiB\nhint: use a part of the set, "
                  "or leave out the \"segmentation\" lists, which are not read",
                  path, limit >> 20);
}

/* JSON starts with an ASCII character, so its zero bytes tell the encoding. NULL is UTF-8. */
static const gchar *find_encoding(const GString *bytes) {
  const guchar *start = (const guchar *)bytes->str;

  if (bytes->len < 4)
    return NULL;
  if (!start[0] && !start[1])
    return "UTF-32BE";
  if (!start[2] && !start[3])
    return "UTF-32LE";
  if (!start[0] || (start[0] == 0xfe && start[1] == 0xff))
    return "UTF-16BE";
  return !start[1] || (start[0] == 0xff && start[1] == 0xfe) ? "UTF-16LE" : NULL;
}

static gchar *read_text(const gchar *path, gsize limit, GError **error) {
  g_autoptr(GString) bytes = g_string_new(NULL);
  g_autofree gchar *text = NULL;

  if (!read_bytes(path, limit, bytes, error))
    return NULL;

  const gchar *encoding = find_encoding(bytes);
  gsize length = bytes->len;
  text = encoding ? g_convert(bytes->str, (gssize)length, "UTF-8", encoding, NULL, &length, NULL)
                  : g_string_free(g_steal_pointer(&bytes), FALSE);
  if (text && g_utf8_validate_len(text, length, NULL))
    return g_steal_pointer(&text);
  g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
              "%s: the file is not text in a Unicode encoding\nhint: save it as UTF-8", path);
  return NULL;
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

/* The parser recurses, takes the last of several values, and has its own comments and quotes that
 * would hide brackets from this count. */
static gboolean prepare_text(const gchar *path, gchar *text, guint limit, GError **error) {
  guint depth = 0, line = 1, values = 0;
  gboolean quoted = FALSE;

  for (gchar *at = text; *at; at++) {
    if (!quoted)
      blank_non_number(at);
    line += *at == '\n';
    if (quoted && *at == '\\' && at[1])
      at++;
    else if (*at == '"')
      quoted = !quoted;
    else if (!quoted && (*at == '[' || *at == '{'))
      values += depth++ == 0;
    else if (!quoted && (*at == ']' || *at == '}') && depth > 0)
      depth--;
    else if (!quoted && strchr("'/#", *at))
      return npu_fail(error, NPU_ERROR_INVALID,
                      "%s:%u: JSON has no comments and no single quotes\nhint: remove the comment, "
                      "or write the file with a JSON library",
                      path, line);
    if (depth > limit)
      return npu_fail(error, NPU_ERROR_LIMIT,
                      "%s:%u: values are nested more than %u deep, which is the limit", path, line,
                      limit);
    if (values > 1)
      return npu_fail(error, NPU_ERROR_INVALID,
                      "%s:%u: a second JSON value starts here\nhint: merge them into one", path,
                      line);
  }
  return (values == 1 && depth == 0) ||
         npu_fail(error, NPU_ERROR_INVALID, "%s: the file %s", path,
                  values ? "ends in the middle of its JSON" : "holds no JSON object");
}

JsonNode *json_file_read(const gchar *path, gsize max_bytes, guint max_depth, GError **error) {
  g_autofree gchar *text = read_text(path, max_bytes, error);
  g_autoptr(JsonParser) parser = json_parser_new();
  g_autoptr(GError) cause = NULL;

  if (!text)
    return NULL;

  gchar *start = g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text;
  if (!prepare_text(path, start, max_depth, error))
    return NULL;
  if (json_parser_load_from_data(parser, start, -1, &cause) && json_parser_get_root(parser))
    return json_node_ref(json_parser_get_root(parser));

  const gchar *message = cause ? cause->message : "";
  g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "%s%s%s\nhint: the file must be valid JSON",
              path, g_str_has_prefix(message, "<data>") ? "" : ": ",
              g_str_has_prefix(message, "<data>") ? message + strlen("<data>") : message);
  return NULL;
}
