#include "manifest/read/label-files.h"

#define SEPARATORS ",;\t"
/* How many rows may come before the names. */
#define MAX_HEADING 8

typedef struct {
  const gchar *line; /* all of it */
  const gchar *name; /* what follows the id; NULL if there is no id */
  guint id;
  guint cells;        /* as a table would count them */
  gboolean tabular;   /* a table's separator follows the id */
  gboolean after_gap; /* a blank row is above it */
} Row;

/* A file that was joined from others, or ended by DOS, has marks that show as nothing. */
static gboolean is_blank(const gchar *at) {
  gunichar character = g_utf8_get_char(at);

  return g_unichar_isspace(character) || character == 0xfeff || character == 0x1a;
}

/* Trims @text in place, and takes off the quotes that a spreadsheet or Python adds. */
static gchar *clean(gchar *text) {
  gchar *end = text + strlen(text);
  gchar *to;

  while (is_blank(text))
    text = g_utf8_next_char(text);
  while (end > text && is_blank(g_utf8_prev_char(end)))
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
    row.tabular = strcspn(rest, SEPARATORS) < gap;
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
    if (!quoted && (separator ? *text == separator : strchr(SEPARATORS, *text) != NULL)) {
      separator = *text;
      cell++;
    } else if (*text != ' ' && *text != '"') {
      count = cell;
    }
  }
  return count;
}

/* Cuts @text up. Blank rows, "# comments" and Markdown fences do not count. */
static GArray *split_rows(NpuDocument *document, gchar *text, const gchar *separators) {
  GArray *rows = g_array_new(FALSE, FALSE, sizeof(Row));
  gboolean after_gap = FALSE;

  while (text && rows->len <= NPU_MAX_CLASSES) {
    gchar *raw = strsep(&text, separators);
    guint cells = count_cells(raw);
    const gchar *line = clean(drop_last_comma(raw));

    if (!line[strspn(line, SEPARATORS " ")]) {
      after_gap = TRUE;
    } else if (!g_str_has_prefix(line, "# ") && !g_str_has_prefix(line, "```")) {
      Row row = parse_row(document, line);

      row.cells = cells;
      row.after_gap = after_gap;
      after_gap = FALSE;
      g_array_append_val(rows, row);
    }
  }
  return rows;
}

/* How many words of @line are among @words, and in @others how many are not. */
static guint count_words(const gchar *line, const gchar *const *words, guint *others) {
  g_autofree gchar *lower = g_ascii_strdown(line, MIN((gssize)strlen(line), 256));
  g_auto(GStrv) parts = g_strsplit_set(lower, SEPARATORS " \"'#:|_-", -1);
  guint count = 0;

  *others = 0;
  for (gchar **part = parts; *part; part++) {
    if (g_strv_contains(words, *part))
      count++;
    else if (**part)
      ++*others;
  }
  return count;
}

/* Such as "id,name" or "Class name". */
static gboolean is_header(const Row *row) {
  const gchar *const *words =
      NPU_KEYS("id", "index", "idx", "no", "number", "name", "names", "label", "labels", "class",
               "classes", "category", "categories", "display", "classid", "classname", "labelname",
               "displayname", "description");
  guint others, count = count_words(row->line, words, &others);

  return count > 0 && others == 0 && !(count == 1 && g_ascii_strcasecmp(row->line, "no") == 0);
}

/* Such as "Classes of the fruit model", or a row that stands apart from all the others. */
static gboolean starts_with_title(const Row *rows, guint count) {
  guint others, gaps = 0;

  for (guint i = 1; i < count; i++)
    gaps += rows[i].after_gap;
  return count_words(rows[0].line,
                     NPU_KEYS("labels", "classes", "names", "categories", "export", "exported"),
                     &others) > 0 ||
         g_str_has_suffix(rows[0].line, ":") || (count > 2 && gaps == 1 && rows[1].after_gap);
}

/* "20 km/h" and "30 km/h" are names, not rows with ids. */
static gboolean look_numbered(const Row *rows, guint count) {
  guint least = G_MAXUINT;
  gboolean alike = count > 1;

  for (guint i = 0; i < count; i++) {
    least = rows[i].name ? MIN(least, rows[i].id) : least;
    alike = alike && g_strcmp0(rows[i].name, rows[0].name) == 0;
  }
  return least <= 1 && !alike;
}

/* FALSE if a row has no id, or one that another has. */
static gboolean add_numbered(NpuDocument *document, const Row *rows, guint count, GArray *choices) {
  g_autofree NpuLabel *labels = g_new(NpuLabel, count);

  for (guint i = 0; i < count; i++) {
    if (!rows[i].name)
      return FALSE;
    labels[i] = (NpuLabel){rows[i].id, rows[i].name};
  }
  return npu_labels_append_numbered(document, labels, count, choices);
}

static void add_in_order(NpuDocument *document, const Row *rows, guint count, GArray *choices) {
  const gchar **names = npu_arena_alloc(document->arena, count, sizeof *names);

  for (guint i = 0; i < count; i++)
    names[i] = rows[i].line;
  npu_labels_append(document, names, count, choices);
}

typedef struct {
  NpuDocument *document;
  const gchar *path;
  const Row *rows;
  guint count;
  guint start;       /* the row after a table's header, or 0 */
  gboolean is_table; /* elsewhere a comma is part of a name, as in "tench, Tinca tinca" */
} File;

/* Outside a table, a lone word such as "name" may be a class. */
static void find_header(File *self) {
  for (guint i = 0; i + 1 < MIN(self->count, MAX_HEADING + 1); i++) {
    if (is_header(&self->rows[i]) && (self->is_table || self->rows[i].cells > 1)) {
      self->start = i + 1;
      self->is_table = TRUE;
      return;
    }
  }
}

/* The first row with an id, if those above it can only be a heading. */
static guint find_numbered(const File *self) {
  guint first = self->start;

  while (first < MIN(self->count, MAX_HEADING) && !self->rows[first].name)
    first++;
  return self->start == 0 && 2 * first < self->count ? first : self->start;
}

static gboolean has_id_column(const File *self) {
  return self->start > 0 && self->rows[self->start - 1].cells > 1;
}

static gboolean check_columns(const File *self, guint first, GError **error) {
  for (const Row *row = self->rows + first; self->is_table && row < self->rows + self->count;
       row++) {
    const gchar *name = row->name ? row->name : row->line;

    if (name[0] == '"' && !strchr(name + 1, '"'))
      return npu_fail(
          error, NPU_ERROR_INVALID,
          "%s: the quotes in the row %.60s do not close\nhint: keep each name on one line",
          self->path, row->line);
  }
  for (guint i = MAX(first, 1); self->is_table && i < self->count; i++) {
    const Row *row = &self->rows[i];

    if (row->cells > (row->name ? 2 : 1))
      return npu_fail(error, NPU_ERROR_INVALID,
                      "%s: the row \"%.60s\" is not a name, or an id and then a name\n"
                      "hint: remove other columns, and put quotes around a name with a comma",
                      self->path, row->line);
  }
  return TRUE;
}

/* A table of ids and names that could not be read as one must not pass for a list of names. */
static gboolean check_not_numbered(const File *self, guint first, GError **error) {
  g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
  const Row *odd = NULL;
  guint tabular = 0;

  for (const Row *row = self->rows + first; row < self->rows + self->count; row++) {
    tabular += row->tabular;
    if (!odd && (!row->name || !g_hash_table_add(ids, GUINT_TO_POINTER(row->id))))
      odd = row;
  }
  if (!odd || (2 * tabular <= self->count - first && !has_id_column(self)))
    return TRUE;
  return npu_fail(error, NPU_ERROR_INVALID,
                  "%s: the row \"%.60s\" %s\nhint: give each row an id of its own, and a name",
                  self->path, odd->line,
                  odd->name ? "has the id of an earlier row" : "lacks an id or a name");
}

static void add_names(const File *self, GArray *choices) {
  const Row *rows = self->rows + self->start;
  guint count = self->count - self->start;

  add_in_order(self->document, rows, count, choices);
  if (self->start > 0 || count < 2 || !(is_header(rows) || starts_with_title(rows, count)))
    return;

  guint heading = count > 2 && is_header(&rows[1]) ? 2 : 1;
  g_array_index(choices, NpuLabels, choices->len - 1).doubt = NPU_LABELS_HEADED;
  add_in_order(self->document, rows + heading, count - heading, choices);
}

static gboolean add_rows(File *self, const GArray *array, GArray *choices, GError **error) {
  g_assert(array->data);
  self->rows = (const Row *)array->data;
  self->count = array->len;
  self->start = 0;
  find_header(self);

  guint first = find_numbered(self), count = self->count - first;
  gboolean has_ids = has_id_column(self) || look_numbered(self->rows + first, count);
  if (!check_columns(self, first, error))
    return FALSE;
  if (has_ids && add_numbered(self->document, self->rows + first, count, choices))
    return TRUE;
  if (has_ids && !check_not_numbered(self, first, error))
    return FALSE;
  add_names(self, choices);
  return TRUE;
}

gboolean npu_read_label_lines(NpuDocument *document, const gchar *path, const gchar *text,
                              GArray *choices, GError **error) {
  g_autofree gchar *lower = g_ascii_strdown(path, -1);
  g_autoptr(GArray) rows =
      split_rows(document, (gchar *)npu_arena_text(document->arena, text), "\n");
  const Row *only = rows->len == 1 ? &g_array_index(rows, Row, 0) : NULL;
  File file = {document, path};

  if (rows->len == 0)
    return npu_fail(error, NPU_ERROR_INVALID, "%s holds no names", path);
  if (rows->len > NPU_MAX_CLASSES)
    return npu_fail(error, NPU_ERROR_LIMIT, "%s has more than %d names, the limit", path,
                    NPU_MAX_CLASSES);
  if (only && !only->name && strpbrk(only->line, SEPARATORS)) {
    g_autoptr(GArray) cells =
        split_rows(document, (gchar *)npu_arena_text(document->arena, only->line), SEPARATORS);

    if (cells->len > 1 && !add_rows(&file, cells, choices, error))
      return FALSE;
  }
  file.is_table = g_str_has_suffix(lower, ".csv");
  return add_rows(&file, rows, choices, error);
}
