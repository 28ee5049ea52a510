/* Collects a document's faults, and shows each with its line and a caret. */
#include "manifest/yaml/document.h"

#include "runtime/secrets/secrets.h"

/* Characters of a long line that are shown on each side of the caret. */
#define CONTEXT 80

typedef struct {
  guint line, column;
  const gchar *message;
} Fault;

void npu_document_fail(NpuDocument *self, guint line, guint column, NpuError code,
                       const gchar *message) {
  Fault fault = {line, column, NULL};

  if (!self->faults) {
    self->faults = g_array_new(FALSE, FALSE, sizeof(Fault));
    self->code = code;
  }
  if (self->n_faults++ >= NPU_MAX_FAULTS)
    return;
  g_autofree gchar *shown = npu_text_hide_secrets(message);
  fault.message = npu_arena_take(self->arena, g_utf8_make_valid(shown, -1));
  g_array_append_val(self->faults, fault);
}

static void append_path(GString *out, const NpuNode *node) {
  const NpuNode *parent = node->parent;

  if (!parent)
    return;
  append_path(out, parent);
  if (node->key)
    g_string_append_printf(out, "%s%s", out->len > 0 ? "." : "", node->key->text);
  for (guint i = 0; parent->kind == NPU_NODE_LIST && i < parent->length; i++) {
    if (parent->items[i] == node)
      g_string_append_printf(out, "[%u]", i);
  }
}

gchar *npu_node_path(const NpuNode *node) {
  GString *path = g_string_new(NULL);

  /* A fault past the limit is not shown, and a long list's index takes time to find. */
  if (node->document->n_faults < NPU_MAX_FAULTS)
    append_path(path, node);
  if (path->len == 0)
    g_string_append(path, node->document->kind->noun);
  return g_string_free(path, FALSE);
}

/* A block starts on the line after its key, and the key is the better thing to show. */
static void fail_at(const NpuNode *node, NpuError code, const gchar *message) {
  const NpuNode *place =
      node->key && !node->text && node->key->line != node->line ? node->key : node;

  npu_document_fail(node->document, place->line, place->column, code, message);
}

gboolean npu_node_fail(const NpuNode *node, const gchar *format, ...) {
  g_autofree gchar *path = npu_node_path(node);
  g_autoptr(GString) message = g_string_new(path);
  va_list args;

  g_string_append_c(message, ' ');
  va_start(args, format);
  g_string_append_vprintf(message, format, args);
  va_end(args);
  fail_at(node, NPU_ERROR_INVALID, message->str);
  return FALSE;
}

gboolean npu_node_fail_error(const NpuNode *node, const GError *error) {
  fail_at(node, error->domain == NPU_ERROR ? error->code : NPU_ERROR_FAILED, error->message);
  return FALSE;
}

gboolean npu_node_charge(const NpuNode *node, gsize bytes) {
  g_autofree gchar *message = NULL;

  node->document->data_bytes += bytes;
  if (node->document->data_bytes <= NPU_MAX_DATA_BYTES)
    return TRUE;
  message = g_strdup_printf(
      "the manifest's constants, labels, priors and scales pass the limit of %zu MiB here",
      NPU_MAX_DATA_BYTES >> 20);
  fail_at(node, NPU_ERROR_LIMIT, message);
  return FALSE;
}

/* Control characters would act on the terminal. */
static void append_visible(GString *out, gunichar character) {
  gboolean hidden = g_unichar_iscntrl(character) && character != '\t' && character != '\n';

  g_string_append_unichar(out, hidden ? '?' : character);
}

static void append_message(GString *out, const gchar *text, const gchar *end) {
  for (; text < end; text = g_utf8_next_char(text))
    append_visible(out, g_utf8_get_char(text));
}

static void append_line(GString *out, const gchar *text, guint column) {
  g_autoptr(GString) caret = g_string_new(NULL);
  guint first = column > CONTEXT ? column - CONTEXT : 0;

  g_string_append_c(out, '\n');
  for (guint i = 0; *text && i < column + CONTEXT; i++) {
    gunichar character = g_utf8_get_char(text);

    if (i >= first)
      append_visible(out, character);
    if (i >= first && i < column && !g_unichar_iszerowidth(character))
      g_string_append(caret, character == '\t' ? "\t" : g_unichar_iswide(character) ? "  " : " ");
    text = g_utf8_next_char(text);
  }
  g_string_append_printf(out, "\n%s^", caret->str);
}

/* The line is shown without its secrets, so the caret moves by those that came before it. */
static void append_excerpt(GString *out, const gchar *text, const Fault *fault) {
  for (guint line = 0; line < fault->line && *text; text++)
    line += *text == '\n';
  if (!*text || *text == '\n')
    return;

  /* A line may be megabytes long. Any value that is shown lies within this part of it. */
  glong length = g_utf8_strlen(text, (gssize)strcspn(text, "\n"));
  glong column = MIN(fault->column, length), reach = NPU_MAX_SCALAR_BYTES + CONTEXT;
  glong first = MAX(column - reach, 0);
  g_autofree gchar *line = g_utf8_substring(text, first, MIN(column + reach, length));
  g_autofree gchar *before = g_utf8_substring(text, first, column);
  g_autofree gchar *shown = npu_line_hide_secrets(line);
  g_autofree gchar *shown_before = npu_line_hide_secrets(before);
  append_line(out, shown, g_utf8_strlen(shown_before, -1));
}

static gint compare_places(gconstpointer first, gconstpointer second) {
  const Fault *a = first;
  const Fault *b = second;

  return a->line != b->line ? (gint)a->line - (gint)b->line : (gint)a->column - (gint)b->column;
}

gboolean npu_document_finish(NpuDocument *self, GError **error) {
  g_autoptr(GString) out = NULL;

  if (!self->faults)
    return TRUE;
  out = g_string_new(NULL);
  g_array_sort(self->faults, compare_places);
  for (guint i = 0; i < self->faults->len; i++) {
    const Fault *fault = &g_array_index(self->faults, Fault, i);
    const gchar *end = fault->message + strlen(fault->message);
    const gchar *hint = strstr(fault->message, "\nhint: ");

    if (i > 0 && compare_places(fault - 1, fault) == 0 &&
        g_str_equal(fault[-1].message, fault->message))
      continue;
    g_string_append_printf(out, "%s%s:%u:%u: ", i > 0 ? "\n" : "", self->name, fault->line + 1,
                           fault->column + 1);
    append_message(out, fault->message, hint ? hint : end);
    append_excerpt(out, self->text, fault);
    append_message(out, hint ? hint : end, end);
  }
  if (self->n_faults > NPU_MAX_FAULTS)
    g_string_append_printf(out, "\n%s: and %u more faults", self->name,
                           self->n_faults - NPU_MAX_FAULTS);
  return npu_fail(error, self->code, "%s", out->str);
}
