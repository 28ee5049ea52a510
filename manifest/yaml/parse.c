/* libyaml's events to a tree, within the limits. */
#include "manifest/yaml/document.h"

#include <yaml.h>

typedef struct {
  const NpuNode *node;
  gsize nodes, bytes; /* what a copy of it costs */
  guint height;
} Anchor;

typedef struct {
  NpuDocument *document;
  const gchar *text; /* what libyaml reads */
  yaml_parser_t yaml;
  yaml_event_t event;
  GHashTable *anchors;
  gsize nodes, bytes;
  guint deepest;
} Parser;

static NpuNode *parse_node(Parser *self, guint depth);

G_GNUC_PRINTF(4, 5)
static gpointer fail(Parser *self, yaml_mark_t mark, NpuError code, const gchar *format, ...) {
  g_autofree gchar *message = NULL;
  va_list args;

  va_start(args, format);
  message = g_strdup_vprintf(format, args);
  va_end(args);
  npu_document_fail(self->document, mark.line, mark.column, code, message);
  return NULL;
}

static const gchar *find_line(const gchar *text, gsize number) {
  for (gsize line = 0; line < number && *text; text++)
    line += *text == '\n';
  return text;
}

static yaml_mark_t find_mark(const gchar *text, gsize offset) {
  yaml_mark_t mark = {0};

  for (gsize i = 0; i < offset && text[i]; i++) {
    mark.line += text[i] == '\n';
    mark.column = text[i] == '\n' ? 0 : mark.column + ((text[i] & 0xc0) != 0x80);
  }
  return mark;
}

static const gchar *hint_at_syntax(const gchar *problem, const gchar *line) {
  if (g_str_has_prefix(line, "```"))
    return "remove the Markdown fence around the text";
  if (strstr(problem, "escape") || strstr(problem, "hexdecimal"))
    return "a backslash is special between double quotes; use single quotes";
  if (strstr(problem, "mapping values") || strstr(problem, "expected ':'"))
    return "write \"key: value\" with a space, line up a section's keys, and quote any text that "
           "holds \": \"";
  if (strstr(problem, "end of stream") || strstr(problem, "expected ','"))
    return "close the quote or the bracket";
  if (strstr(problem, "expected key") || strstr(problem, "expected '-'"))
    return "indent the entries of one section alike";
  return "put quotes around text that starts with a symbol";
}

static void fail_syntax(Parser *self) {
  const gchar *text = self->text;
  const gchar *problem = self->yaml.problem ? self->yaml.problem : "out of memory";
  yaml_mark_t mark = self->yaml.problem_mark;
  const gchar *line = find_line(text, mark.line);
  gsize spaces = strspn(line, " ");
  /* YAML reads this as text, and stumbles only on a later line. */
  const gchar *no_break = g_strstr_len(text, line + strcspn(line, "\n") - text, ":\xc2\xa0");

  if (self->yaml.error == YAML_READER_ERROR) {
    mark = find_mark(text, self->yaml.problem_offset);
    fail(self, mark, NPU_ERROR_INVALID, "%s\nhint: delete the invisible character here", problem);
  } else if (no_break) {
    fail(self, find_mark(text, no_break + 1 - text), NPU_ERROR_INVALID,
         "a no-break space follows this colon\nhint: type an ordinary space");
  } else if (line[spaces] == '\t') {
    mark.column = spaces;
    fail(self, mark, NPU_ERROR_INVALID,
         "this line is indented with a tab, which YAML does not allow\nhint: indent with spaces");
  } else {
    if (self->yaml.context &&
        (!*line || strstr(problem, "expected ':'") || strstr(problem, "expected ','")))
      mark = self->yaml.context_mark;
    fail(self, mark, NPU_ERROR_INVALID, "this is not valid YAML: %s\nhint: %s", problem,
         hint_at_syntax(problem, find_line(text, mark.line)));
  }
}

static gboolean advance(Parser *self) {
  yaml_event_delete(&self->event);
  if (yaml_parser_parse(&self->yaml, &self->event))
    return TRUE;
  fail_syntax(self);
  return FALSE;
}

static gboolean charge(Parser *self, gsize nodes, gsize bytes, guint depth) {
  self->nodes += nodes;
  self->bytes += bytes;
  self->deepest = MAX(self->deepest, depth);
  if (depth > NPU_MAX_DEPTH)
    fail(self, self->event.start_mark, NPU_ERROR_LIMIT,
         "values are nested more than %d deep, which is the limit", NPU_MAX_DEPTH);
  else if (self->nodes > NPU_MAX_NODES || self->bytes > NPU_MAX_EXPANDED_BYTES)
    fail(self, self->event.start_mark, NPU_ERROR_LIMIT,
         "with its aliases expanded, the file passes the limit of %d values or %zu MiB",
         NPU_MAX_NODES, NPU_MAX_EXPANDED_BYTES >> 20);
  else
    return TRUE;
  return FALSE;
}

static NpuNode *new_node(Parser *self, NpuNodeKind kind) {
  NpuNode *node = npu_arena_alloc(self->document->arena, 1, sizeof *node);

  node->document = self->document;
  node->kind = kind;
  node->line = self->event.start_mark.line;
  node->column = self->event.start_mark.column;
  return node;
}

static NpuNode *parse_scalar(Parser *self) {
  static const gchar *const nulls[] = {"", "~", "null", "Null", "NULL", NULL};
  const gchar *text = (const gchar *)self->event.data.scalar.value;
  const gchar *tag = (const gchar *)self->event.data.scalar.tag;
  gsize length = self->event.data.scalar.length;
  NpuNode *node;

  if (tag && !g_str_has_prefix(tag, "tag:yaml.org,2002:"))
    return fail(self, self->event.start_mark, NPU_ERROR_INVALID,
                "YAML reads \"%.80s\" as a tag, not as text\n"
                "hint: put quotes around text that starts with \"!\"",
                tag);
  if (length > NPU_MAX_SCALAR_BYTES)
    return fail(self, self->event.start_mark, NPU_ERROR_LIMIT,
                "this value has %zu bytes; the limit is %d", length, NPU_MAX_SCALAR_BYTES);
  if (!g_utf8_validate_len(text, length, NULL))
    return fail(self, self->event.start_mark, NPU_ERROR_INVALID,
                "this value holds a zero byte, which text cannot");
  if (!charge(self, 0, length, 0))
    return NULL;
  node = new_node(self, self->event.data.scalar.plain_implicit && g_strv_contains(nulls, text)
                            ? NPU_NODE_NULL
                            : NPU_NODE_SCALAR);
  node->text = npu_arena_text(self->document->arena, text);
  return node;
}

/* An alias has its own place, and shares its anchor's items. */
static NpuNode *parse_alias(Parser *self, guint depth) {
  const gchar *name = (const gchar *)self->event.data.alias.anchor;
  const Anchor *anchor = g_hash_table_lookup(self->anchors, name);
  NpuNode *node;

  if (!anchor)
    return fail(self, self->event.start_mark, NPU_ERROR_INVALID,
                "no anchor \"&%s\" is complete before this alias\n"
                "hint: put quotes around text that starts with \"*\"",
                name);
  if (!charge(self, anchor->nodes, anchor->bytes, depth + anchor->height))
    return NULL;
  node = new_node(self, anchor->node->kind);
  node->text = anchor->node->text;
  node->items = anchor->node->items;
  node->length = anchor->node->length;
  return node;
}

static void merge(const NpuNode *from, GPtrArray *items, GHashTable *keys) {
  if (from->kind != NPU_NODE_MAP && from->kind != NPU_NODE_LIST)
    npu_node_fail(from, "must be an alias of a mapping, or a list of them");
  for (guint i = 0; i < from->length; i++) {
    NpuNode *item = from->items[i];

    if (from->kind == NPU_NODE_LIST) {
      merge(item, items, keys);
    } else if (g_hash_table_insert(keys, (gpointer)item->key->text, item)) {
      item = npu_arena_copy(from->document->arena, item, sizeof *item);
      item->merged = TRUE;
      g_ptr_array_add(items, item);
    }
  }
}

static NpuNode *parse_pair(Parser *self, guint depth) {
  yaml_mark_t mark = self->event.start_mark;
  NpuNode *key = parse_node(self, depth);
  NpuNode *value;

  if (key && !key->text)
    return fail(self, mark, NPU_ERROR_INVALID, "a key must be plain text");
  value = key && advance(self) ? parse_node(self, depth) : NULL;
  if (value)
    value->key = key;
  return value;
}

static gboolean parse_items(Parser *self, NpuNode *node, guint depth, GPtrArray *items) {
  g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
  const NpuNode *inherited = NULL;

  while (advance(self)) {
    const NpuNode *first;
    NpuNode *item;

    if (self->event.type == YAML_SEQUENCE_END_EVENT || self->event.type == YAML_MAPPING_END_EVENT) {
      if (inherited)
        merge(inherited, items, keys);
      return TRUE;
    }
    item = node->kind == NPU_NODE_MAP ? parse_pair(self, depth) : parse_node(self, depth);
    if (!item)
      return FALSE;
    item->parent = node;
    first = item->key ? g_hash_table_lookup(keys, item->key->text) : NULL;
    if (first) {
      fail(self, (yaml_mark_t){0, item->key->line, item->key->column}, NPU_ERROR_INVALID,
           "duplicate key \"%s\": it is also on line %u\nhint: keep one of the two",
           item->key->text, first->key->line + 1);
      continue;
    }
    if (item->key)
      g_hash_table_insert(keys, (gpointer)item->key->text, item);
    if (item->key && g_str_equal(item->key->text, "<<"))
      inherited = item;
    else
      g_ptr_array_add(items, item);
  }
  return FALSE;
}

static NpuNode *parse_collection(Parser *self, NpuNodeKind kind, guint depth) {
  g_autoptr(GPtrArray) items = g_ptr_array_new();
  NpuNode *node = new_node(self, kind);

  if (!parse_items(self, node, depth + 1, items))
    return NULL;
  node->length = items->len;
  node->items = npu_arena_copy(self->document->arena, items->pdata, items->len * sizeof(gpointer));
  return node;
}

/* The event in hand is the node's first; on return it is its last. */
static NpuNode *parse_node(Parser *self, guint depth) {
  const yaml_event_t *event = &self->event;
  Anchor anchor = {NULL, self->nodes, self->bytes, 0};
  guint deepest = self->deepest;
  g_autofree gchar *name = NULL;
  NpuNode *node;

  if (event->type == YAML_ALIAS_EVENT)
    return parse_alias(self, depth);
  self->deepest = depth;
  if (!charge(self, 1, 0, depth))
    return NULL;
  if (event->type == YAML_SCALAR_EVENT) {
    name = g_strdup((const gchar *)event->data.scalar.anchor);
    node = parse_scalar(self);
  } else if (event->type == YAML_SEQUENCE_START_EVENT) {
    name = g_strdup((const gchar *)event->data.sequence_start.anchor);
    node = parse_collection(self, NPU_NODE_LIST, depth);
  } else {
    name = g_strdup((const gchar *)event->data.mapping_start.anchor);
    node = parse_collection(self, NPU_NODE_MAP, depth);
  }
  if (node && name) {
    anchor = (Anchor){node, self->nodes - anchor.nodes, self->bytes - anchor.bytes,
                      self->deepest - depth};
    g_hash_table_insert(self->anchors, g_steal_pointer(&name), g_memdup2(&anchor, sizeof anchor));
  }
  self->deepest = MAX(self->deepest, deepest);
  return node;
}

/* Documents that hold nothing, as a stray "---" makes, do not count. */
static const NpuNode *parse_stream(Parser *self) {
  const NpuNode *root = NULL;

  while (advance(self)) {
    yaml_mark_t mark = self->event.start_mark;
    const NpuNode *node;

    if (self->event.type == YAML_STREAM_END_EVENT)
      return root ? root
                  : fail(self, (yaml_mark_t){0}, NPU_ERROR_INVALID, "%s is empty\nhint: %s",
                         self->document->kind->noun, self->document->kind->start);
    if (self->event.type != YAML_DOCUMENT_START_EVENT)
      continue;
    node = advance(self) ? parse_node(self, 0) : NULL;
    if (!node)
      return NULL;
    if (root && node->kind != NPU_NODE_NULL)
      return fail(self, mark, NPU_ERROR_INVALID,
                  "a second document starts here\nhint: give each a file of its own");
    if (node->kind != NPU_NODE_NULL)
      root = node;
  }
  return NULL;
}

static gboolean join_surrogates(const GMatchInfo *match, GString *out, gpointer data) {
  g_autofree gchar *text = g_match_info_fetch(match, 0);

  if (text[1] == '\\')
    g_string_append(out, text);
  else
    g_string_append_printf(out, "\\U%08x",
                           0x10000 + ((guint)g_ascii_strtoull(text + 2, NULL, 16) % 0x400 << 10) +
                               (guint)g_ascii_strtoull(text + 8, NULL, 16) % 0x400);
  return FALSE;
}

/* JSON is YAML, but for its surrogate pairs. Each becomes one escape. NULL if there is none. */
static gchar *rewrite_json(const gchar *text) {
  gchar first = text[strspn(text, " \t\n")];

  if ((first != '{' && first != '[') || !strstr(text, "\\u"))
    return NULL;

  g_autoptr(GRegex) pairs = g_regex_new("\\\\\\\\|\\\\ud[89ab][0-9a-f]{2}\\\\ud[c-f][0-9a-f]{2}",
                                        G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
  return g_regex_replace_eval(pairs, text, -1, 0, 0, join_surrogates, NULL, NULL);
}

/* libyaml reads these before its first event, at a cost that grows as the square of their number.
 */
static gboolean refuse_tag_directive(Parser *self) {
  g_autoptr(GRegex) directive = g_regex_new(
      "(^|[\\n\\r]|\\xc2\\x85|\\xe2\\x80[\\xa8\\xa9])\\K%TAG[ \\t]", G_REGEX_RAW, 0, NULL);
  g_autoptr(GMatchInfo) match = NULL;
  yaml_mark_t mark = {0};
  gint start;

  if (!g_regex_match(directive, self->text, 0, &match))
    return FALSE;
  g_match_info_fetch_pos(match, 0, &start, NULL);
  for (gint i = 0; i < start; i++)
    mark.line += self->text[i] == '\n';
  fail(self, mark, NPU_ERROR_UNSUPPORTED,
       "YAML's %%TAG directive is not supported\nhint: remove it");
  return TRUE;
}

NpuDocument *npu_document_parse(const gchar *name, const gchar *folder, const gchar *text) {
  static const NpuDocumentKind manifest = {"the manifest", "\"gst-npu init MODEL\" writes one"};

  return npu_document_parse_as(&manifest, name, folder, text);
}

NpuDocument *npu_document_parse_as(const NpuDocumentKind *kind, const gchar *name,
                                   const gchar *folder, const gchar *text) {
  NpuDocument *document = g_new(NpuDocument, 1);
  g_autofree gchar *json = rewrite_json(text);
  Parser self = {.document = document, .text = json ? json : text};

  *document = (NpuDocument){
      .kind = kind, .name = name, .folder = folder, .text = text, .arena = npu_arena_new()};
  document->files = g_array_new(FALSE, FALSE, sizeof(NpuNamedFile));
  if (strstr(self.text, "%TAG") && refuse_tag_directive(&self))
    return document;
  if (!yaml_parser_initialize(&self.yaml)) {
    npu_document_fail(document, 0, 0, NPU_ERROR_LIMIT, "out of memory");
    return document;
  }
  self.anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
  yaml_parser_set_input_string(&self.yaml, (const guchar *)self.text, strlen(self.text));
  document->root = parse_stream(&self);
  yaml_event_delete(&self.event);
  yaml_parser_delete(&self.yaml);
  g_hash_table_unref(self.anchors);
  return document;
}

void npu_document_free(NpuDocument *self) {
  g_clear_pointer(&self->faults, g_array_unref);
  g_array_unref(self->files);
  g_ptr_array_unref(self->arena);
  g_free(self);
}
