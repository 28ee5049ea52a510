#include "manifest/read/labels.h"

#include "manifest/yaml/text.h"
#include "manifest/yaml/words.h"

#define LABEL_OVERHEAD 16 /* bytes that a name takes beside its text */

typedef struct {
  const gchar *line; /* all of it */
  const gchar *name; /* what follows the id; NULL if there is no id */
  guint id;
  guint cells; /* as a table would count them */
} Row;

void npu_labels_append(NpuDocument *document, const gchar **names, guint length, GArray *choices) {
  NpuLabels labels = {names, length};

  for (guint i = 0; i < length; i++) {
    if (!names[i])
      names[i] = npu_arena_take(document->arena, g_strdup_printf("%u", i));
  }
  g_array_append_val(choices, labels);
}

/* FALSE if a row has no id, or one that another has. */
static gboolean add_numbered(NpuDocument *document, const Row *rows, guint count, GArray *choices) {
  const gchar **names;
  guint length = 0;

  for (guint i = 0; i < count; i++) {
    if (!rows[i].name)
      return FALSE;
    length = MAX(length, rows[i].id + 1);
  }
  names = npu_arena_alloc(document->arena, length, sizeof *names);
  for (guint i = 0; i < count; i++) {
    if (names[rows[i].id])
      return FALSE;
    names[rows[i].id] = rows[i].name;
  }
  if (length > 1 && !names[0] && names[1]) {
    npu_labels_append(document, names, length, choices);
    npu_labels_append(document, names + 1, length - 1, choices); /* ids that count from 1 */
  } else {
    npu_labels_append(document, names, length, choices);
  }
  return TRUE;
}

static void add_in_order(NpuDocument *document, const Row *rows, guint count, GArray *choices) {
  const gchar **names = npu_arena_alloc(document->arena, count, sizeof *names);

  for (guint i = 0; i < count; i++)
    names[i] = rows[i].line;
  npu_labels_append(document, names, count, choices);
}

/* Reads a list or a mapping, perhaps of another document, into @document. */
static gboolean read_collection(NpuDocument *document, const NpuNode *node, GArray *choices) {
  g_autofree Row *rows = g_new0(Row, node->length);

  if (node->length == 0)
    return npu_node_fail(node, "holds no names");
  for (guint i = 0; i < node->length; i++) {
    const NpuNode *item = node->items[i];
    guint64 id = 0;

    if (!item->text)
      return npu_node_fail(item, "must be a name\nhint: put quotes around one that holds \": \"");
    if (item->key &&
        !g_ascii_string_to_unsigned(item->key->text, 10, 0, NPU_MAX_CLASSES - 1, &id, NULL))
      return npu_node_fail(item, "needs a class number as its key\nhint: write \"0: person\"");
    rows[i].id = (guint)id;
    rows[i].line = rows[i].name = npu_arena_text(document->arena, item->text);
  }
  if (node->kind == NPU_NODE_LIST)
    add_in_order(document, rows, node->length, choices);
  else if (!add_numbered(document, rows, node->length, choices))
    return npu_node_fail(node, "gives one class number twice");
  return TRUE;
}

/* YAML, and so JSON and what Python prints for a list or a dict. */
static gboolean read_structured(NpuDocument *document, const gchar *name, const gchar *text,
                                GArray *choices, GError **error) {
  static const gchar *const keys[] = {"names", "id2label", "labels", "classes"};
  g_autoptr(NpuDocument) file = npu_document_parse(name, "", text);
  const NpuNode *node = NULL;

  for (guint i = 0; !node && i < G_N_ELEMENTS(keys); i++)
    node = npu_node_get(file->root, keys[i]);
  npu_node_check_unique(node);
  node = node ? node : file->root;
  if (node)
    read_collection(document, node, choices);
  return npu_document_finish(file, error);
}

/* Trims @text in place, and takes off the quotes that a spreadsheet or Python adds. */
static gchar *clean(gchar *text) {
  gchar *end = text + strlen(text);
  gchar *to;

  while (g_unichar_isspace(g_utf8_get_char(text)))
    text = g_utf8_next_char(text);
  while (end > text && g_unichar_isspace(g_utf8_get_char(g_utf8_prev_char(end))))
    end = g_utf8_prev_char(end);
  *end = '\0';

  const gchar quote = *text;
  if (end - text < 2 || (quote != '"' && quote != '\'') || end[-1] != quote)
    return text;
  for (const gchar *at = text + 1; at < end - 1; at++) {
    if (*at == quote && *++at != quote)
      return text;
  }
  to = text;
  for (const gchar *at = text + 1; at < end - 1; at += *at == quote ? 2 : 1)
    *to++ = *at;
  *to = '\0';
  return text;
}

static Row parse_row(NpuDocument *document, const gchar *line) {
  gsize quotes = line[0] == '"' && line[1 + strspn(line + 1, G_CSET_DIGITS)] == '"';
  gsize digits = strspn(line + quotes, G_CSET_DIGITS);
  const gchar *rest = line + digits + 2 * quotes;
  gsize gap = strspn(rest, " \t:,;=|");
  Row row = {line};

  if (digits > 0 && digits < 7 && gap > 0 && rest[gap]) {
    row.id = (guint)g_ascii_strtoull(line + quotes, NULL, 10);
    row.name = clean((gchar *)npu_arena_text(document->arena, rest + gap));
  }
  return row;
}

/* A comma at the end of a row parts it from the next. */
static gchar *drop_last_comma(gchar *text) {
  gsize length = strlen(g_strchomp(text));

  if (length > 0 && text[length - 1] == ',')
    text[length - 1] = '\0';
  return text;
}

/* Counts up to the last that holds something. The first separator outside quotes is the row's. */
static guint count_cells(const gchar *text) {
  guint cell = 1, count = 1;
  gboolean quoted = FALSE;
  gchar separator = '\0';

  for (; *text; text++) {
    quoted ^= *text == '"';
    if (!quoted && (separator ? *text == separator : strchr(",;\t", *text) != NULL)) {
      separator = *text;
      cell++;
    } else if (*text != ' ' && *text != '"') {
      count = cell;
    }
  }
  return count;
}

/* Cuts @text up. Blank rows and "# comments" do not count. */
static GArray *split_rows(NpuDocument *document, gchar *text, const gchar *separators) {
  GArray *rows = g_array_new(FALSE, FALSE, sizeof(Row));

  while (text && rows->len <= NPU_MAX_CLASSES) {
    gchar *raw = strsep(&text, separators);
    guint cells = count_cells(raw);
    const gchar *line = clean(drop_last_comma(raw));

    if (line[strspn(line, ",; \t")] && !g_str_has_prefix(line, "# ")) {
      Row row = parse_row(document, line);

      row.cells = cells;
      g_array_append_val(rows, row);
    }
  }
  return rows;
}

/* "20 km/h" and "30 km/h" are names, not rows with ids. */
static gboolean look_numbered(const Row *rows, guint count) {
  guint least = G_MAXUINT;
  gboolean alike = count > 1;

  for (guint i = 0; i < count; i++) {
    least = MIN(least, rows[i].id);
    alike = alike && g_strcmp0(rows[i].name, rows[0].name) == 0;
  }
  return least <= 1 && !alike;
}

static void add_rows(NpuDocument *document, const GArray *array, GArray *choices) {
  const Row *rows = (const Row *)array->data;
  guint header = array->len > 2 && !rows[0].name; /* such as "id,name" */

  if (!look_numbered(rows + header, array->len - header) ||
      !add_numbered(document, rows + header, array->len - header, choices))
    add_in_order(document, rows, array->len, choices);
}

/* In other files, a comma is part of a name, as in ImageNet's "tench, Tinca tinca". */
static gboolean check_columns(const gchar *path, const GArray *rows, GError **error) {
  g_autofree gchar *lower = g_ascii_strdown(path, -1);

  for (guint i = 1; g_str_has_suffix(lower, ".csv") && i < rows->len; i++) {
    const Row *row = &g_array_index(rows, Row, i);

    if (row->cells > (row->name ? 2 : 1))
      return npu_fail(error, NPU_ERROR_INVALID,
                      "%s: the row \"%.60s\" is not a name, or an id and then a name\n"
                      "hint: remove other columns, and put quotes around a name with a comma",
                      path, row->line);
  }
  return TRUE;
}

static gboolean read_lines(NpuDocument *document, const gchar *path, const gchar *text,
                           GArray *choices, GError **error) {
  g_autoptr(GArray) rows =
      split_rows(document, (gchar *)npu_arena_text(document->arena, text), "\n");
  const gchar *only = rows->len == 1 ? g_array_index(rows, Row, 0).line : "";

  if (rows->len == 0)
    return npu_fail(error, NPU_ERROR_INVALID, "%s holds no names", path);
  if (rows->len > NPU_MAX_CLASSES)
    return npu_fail(error, NPU_ERROR_LIMIT, "%s has more than %d names, the limit", path,
                    NPU_MAX_CLASSES);
  if (!check_columns(path, rows, error))
    return FALSE;
  if (strpbrk(only, ",;\t")) {
    g_autoptr(GArray) cells =
        split_rows(document, (gchar *)npu_arena_text(document->arena, only), ",;\t");

    if (cells->len > 1 && !g_array_index(rows, Row, 0).name)
      add_rows(document, cells, choices);
  }
  add_rows(document, rows, choices);
  return TRUE;
}

static gboolean check_lengths(const gchar *path, const GArray *choices, GError **error) {
  const NpuLabels *labels = &g_array_index(choices, NpuLabels, 0);

  for (guint i = 0; i < labels->length; i++) {
    if (strlen(labels->names[i]) > NPU_MAX_SCALAR_BYTES)
      return npu_fail(error, NPU_ERROR_LIMIT, "%s: name %u is longer than %d bytes, the limit",
                      path, i, NPU_MAX_SCALAR_BYTES);
  }
  return TRUE;
}

/* A mapping or a list of quoted names, and not a first name such as "[unused]". */
static gboolean look_structured(const gchar *text) {
  const gchar *next = text[0] == '[' ? text + 1 + strspn(text + 1, " \t\n") : "";

  return text[0] == '{' || *next == '"' || *next == '\'';
}

static gboolean read_file(const NpuNode *node, GArray *choices) {
  g_autofree gchar *lower = g_ascii_strdown(node->text, -1);
  gboolean structured = g_str_has_suffix(lower, ".yaml") || g_str_has_suffix(lower, ".yml") ||
                        g_str_has_suffix(lower, ".json");
  g_autofree gchar *text = NULL;
  const gchar *path = NULL;
  GError *error = NULL;

  if (!npu_node_file(node, &path))
    return FALSE;
  if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
    g_autofree gchar *hint = strpbrk(lower, "./")
                                 ? g_strdup("\nhint: a path starts from the manifest's folder")
                                 : npu_text_suggest(lower, npu_label_set_names());

    return npu_node_fail(node, "is not a built-in set, and there is no file %s%s", path, hint);
  }
  text = npu_text_read(path, &error);
  if (text && text[strspn(text, " \t\n")] && (structured || look_structured(text)))
    read_structured(node->document, path, text, choices, &error);
  else if (text && read_lines(node->document, path, text, choices, &error))
    check_lengths(path, choices, &error);
  return npu_reader_accept(!error, node, &error);
}

gboolean npu_read_labels(const NpuNode *node, GArray *choices) {
  const gchar *text = NULL;

  if (!node->text)
    return read_collection(node->document, node, choices);
  return npu_node_text(node, &text) &&
         (npu_labels_from_set(node->document, text, choices) || read_file(node, choices));
}

gboolean npu_labels_charge(const NpuNode *place, const GArray *choices) {
  const NpuLabels *labels = choices->len > 0 ? &g_array_index(choices, NpuLabels, 0) : NULL;
  gsize bytes = 0;

  for (guint i = 0; labels && i < labels->length; i++)
    bytes += strlen(labels->names[i]) + LABEL_OVERHEAD;
  return npu_node_charge(place, bytes);
}
