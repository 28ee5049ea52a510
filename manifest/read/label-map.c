/* The file is a protocol buffer in text form, of which GLib's scanner reads the tokens. */
#include "manifest/read/label-files.h"

#define MAX_DEPTH 8

typedef struct {
  GScanner *scanner;
  NpuDocument *document;
  const gchar *fault;
} Parser;

typedef struct {
  const gchar *name, *display_name;
  gint64 id;
} Item;

static GScanner *new_scanner(const gchar *text) {
  GScanner *scanner = g_scanner_new(NULL);

  /* These only separate a field from its value and from the next field. */
  scanner->config->cset_skip_characters = (gchar *)" \t\n:,;";
  scanner->config->scan_identifier_1char = TRUE;
  g_scanner_input_text(scanner, text, (guint)strlen(text));
  return scanner;
}

static gboolean open_item(GScanner *scanner) {
  return g_scanner_get_next_token(scanner) == G_TOKEN_IDENTIFIER &&
         g_str_equal(scanner->value.v_identifier, "item") &&
         g_scanner_get_next_token(scanner) == G_TOKEN_LEFT_CURLY;
}

gboolean npu_is_label_map(const gchar *text) {
  GScanner *scanner = new_scanner(text);
  gboolean is_map = open_item(scanner);

  g_scanner_destroy(scanner);
  return is_map;
}

static gboolean refuse(Parser *self, const gchar *fault) {
  self->fault = fault;
  return FALSE;
}

static gboolean take_name(Parser *self, const gchar **name) {
  GScanner *scanner = self->scanner;

  if (scanner->token != G_TOKEN_STRING || !g_utf8_validate(scanner->value.v_string, -1, NULL))
    return refuse(self, "a name must be UTF-8 text in quotes");
  if (*name)
    return refuse(self, "an item has two names");
  *name = npu_arena_text(self->document->arena, scanner->value.v_string);
  return TRUE;
}

static gboolean take_id(Parser *self, gint64 *id) {
  if (self->scanner->token != G_TOKEN_INT || self->scanner->value.v_int >= NPU_MAX_CLASSES)
    return refuse(self, "an id must be a whole number below " G_STRINGIFY(NPU_MAX_CLASSES));
  if (*id >= 0)
    return refuse(self, "an item has two ids");
  *id = (gint64)self->scanner->value.v_int;
  return TRUE;
}

/* Up to the brace that ends a message. Inner ones, such as keypoints, are read and dropped. */
static gboolean read_fields(Parser *self, guint depth, Item *item) {
  GScanner *scanner = self->scanner;
  gboolean sound = TRUE;

  while (sound && g_scanner_get_next_token(scanner) == G_TOKEN_IDENTIFIER) {
    g_autofree gchar *key = g_strdup(scanner->value.v_identifier);

    if (g_scanner_get_next_token(scanner) == G_TOKEN_LEFT_CURLY)
      sound = depth < MAX_DEPTH ? read_fields(self, depth + 1, &(Item){.id = -1})
                                : refuse(self, "it is nested too deeply");
    else if (g_str_equal(key, "id"))
      sound = take_id(self, &item->id);
    else if (g_str_equal(key, "name"))
      sound = take_name(self, &item->name);
    else if (g_str_equal(key, "display_name"))
      sound = take_name(self, &item->display_name);
  }
  return sound &&
         (scanner->token == G_TOKEN_RIGHT_CURLY || refuse(self, "a field or \"}\" should be here"));
}

static gboolean read_item(Parser *self, GArray *labels) {
  Item item = {.id = -1};

  if (!open_item(self->scanner))
    return refuse(self, "\"item {\" should be here");
  if (!read_fields(self, 1, &item))
    return FALSE;

  NpuLabel label = {(guint)item.id, item.display_name ? item.display_name : item.name};
  if (item.id < 0 || !label.name)
    return refuse(self, "the item that ends here needs an id and a name");
  g_array_append_val(labels, label);
  return TRUE;
}

gboolean npu_read_label_map(NpuDocument *document, const gchar *path, const gchar *text,
                            GArray *choices, GError **error) {
  g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(NpuLabel));
  Parser self = {new_scanner(text), document};

  while (g_scanner_peek_next_token(self.scanner) != G_TOKEN_EOF && read_item(&self, labels))
    continue;

  guint line = g_scanner_cur_line(self.scanner);
  g_scanner_destroy(self.scanner);
  if (self.fault)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "%s:%u: %s\nhint: a label map is a list such as item { id: 1 name: \"cat\" }",
                    path, line, self.fault);
  return npu_labels_append_numbered(document, (const NpuLabel *)labels->data, labels->len,
                                    choices) ||
         npu_fail(error, NPU_ERROR_INVALID, "%s gives one id to two items", path);
}
