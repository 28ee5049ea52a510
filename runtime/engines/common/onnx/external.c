/* An ONNX model's external weights. */
#include "common/makers.h"
#include "common/onnx/file.h"

#define TENSOR_EXTERNAL 13
#define TENSOR_LOCATION 14
#define MAX_DEPTH 100 /* of messages, as in protobuf's own parser */

typedef enum {
  MODEL,
  FUNCTION,
  GRAPH,
  NODE,
  ATTRIBUTE,
  SPARSE,
  TENSOR,
  ENTRY,
} Kind;

typedef struct {
  Kind kind;
  NpuSpan rest;
} Message;

/* Every way from a model to a tensor's external_data, by onnx.proto's field numbers. */
static const struct {
  Kind parent;
  guint field;
  Kind child;
} ways[] = {
    {MODEL, 7, GRAPH},     {MODEL, 25, FUNCTION},   {FUNCTION, 7, NODE},    {GRAPH, 1, NODE},
    {GRAPH, 5, TENSOR},    {GRAPH, 15, SPARSE},     {NODE, 5, ATTRIBUTE},   {ATTRIBUTE, 5, TENSOR},
    {ATTRIBUTE, 6, GRAPH}, {ATTRIBUTE, 10, TENSOR}, {ATTRIBUTE, 11, GRAPH}, {ATTRIBUTE, 22, SPARSE},
    {SPARSE, 1, TENSOR},   {SPARSE, 2, TENSOR},     {TENSOR, 13, ENTRY},
};

static gchar *copy_text(NpuSpan message, guint number) {
  NpuField field;

  if (!npu_protobuf_find(message, number, &field) || field.bytes.size == 0)
    return g_strdup("");
  return g_strndup((const gchar *)field.bytes.data, field.bytes.size);
}

static void note_location(GPtrArray *files, GHashTable *seen, NpuSpan entry) {
  g_autofree gchar *key = copy_text(entry, ENTRY_KEY);
  g_autofree gchar *value = copy_text(entry, ENTRY_VALUE);

  if (g_str_equal(key, "location") && !g_hash_table_contains(seen, value)) {
    g_hash_table_add(seen, value);
    g_ptr_array_add(files, g_steal_pointer(&value));
  }
}

GPtrArray *npu_onnx_list_external_files(const NpuOnnx *onnx) {
  g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(Message));
  g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
  GPtrArray *files = g_ptr_array_new_with_free_func(g_free);

  g_array_append_vals(stack, &(Message){MODEL, onnx->model}, 1);
  while (stack->len > 0) {
    Message *top = &g_array_index(stack, Message, stack->len - 1);
    Kind kind = top->kind;
    NpuField field;

    if (kind == ENTRY)
      note_location(files, seen, top->rest);
    if (kind == ENTRY || !npu_protobuf_read_field(&top->rest, &field)) {
      g_array_set_size(stack, stack->len - 1);
      continue;
    }
    for (guint i = 0; i < G_N_ELEMENTS(ways); i++) {
      if (ways[i].parent == kind && ways[i].field == field.number)
        g_array_append_vals(stack, &(Message){ways[i].child, field.bytes}, 1);
    }
  }
  return files;
}

GPtrArray *npu_onnx_list_files(const gchar *path, GError **error) {
  g_autoptr(NpuOnnx) onnx = npu_onnx_open(path, error);

  return onnx ? npu_onnx_list_external_files(onnx) : NULL;
}

GMappedFile *npu_onnx_map_weights(const gchar *folder, const gchar *name, GError **error) {
  g_auto(GStrv) steps = g_strsplit(name, "/", -1);
  g_autofree gchar *path = g_build_filename(folder, name, NULL);
  g_autoptr(GError) cause = NULL;
  GMappedFile *file = NULL;

  if (g_path_is_absolute(name) || g_strv_contains((const gchar *const *)steps, ".."))
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "its weights \"%s\" are outside the model's folder", name);
  else if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
    g_set_error(error, NPU_ERROR, NPU_ERROR_IO,
                "there is no file %s, which should hold its weights\n"
                "hint: copy it from where the model was exported",
                path);
  else if (!(file = g_mapped_file_new(path, FALSE, &cause)))
    g_set_error_literal(error, NPU_ERROR, NPU_ERROR_IO, cause->message);
  return file;
}

typedef struct {
  const gchar *folder;
  gboolean but_initialisers;
  gsize size; /* of the model, so far */
  GError *error;
} Embedding;

static gchar *find_entry(NpuSpan tensor, const gchar *wanted) {
  for (NpuField entry; npu_protobuf_read_field(&tensor, &entry);) {
    g_autofree gchar *key =
        entry.number == TENSOR_EXTERNAL ? copy_text(entry.bytes, ENTRY_KEY) : NULL;

    if (g_strcmp0(key, wanted) == 0)
      return copy_text(entry.bytes, ENTRY_VALUE);
  }
  return NULL;
}

/* Leaves @value alone if the tensor has no such entry. */
static gboolean read_entry(NpuSpan tensor, const gchar *key, guint64 most, guint64 *value) {
  g_autofree gchar *text = find_entry(tensor, key);

  return !text || g_ascii_string_to_unsigned(text, 10, 0, most, value, NULL);
}

static gboolean find_values(Embedding *self, NpuSpan tensor, GMappedFile *file, const gchar *name,
                            NpuSpan *values) {
  guint64 offset = 0, length = g_mapped_file_get_length(file);
  gboolean fits = read_entry(tensor, "offset", length, &offset);

  length -= offset;
  if (!fits || !read_entry(tensor, "length", length, &length))
    return npu_fail(&self->error, NPU_ERROR_INVALID,
                    "its weights \"%s\" are cut short, or are another model's", name);
  self->size += length;
  if (self->size > NPU_ONNX_MAX_BYTES)
    return npu_fail(&self->error, NPU_ERROR_LIMIT,
                    "this engine must be given these weights inside the model, which holds at most "
                    "2 GiB\nhint: export the model with just the outputs that you need");
  *values = (NpuSpan){(const guint8 *)g_mapped_file_get_contents(file) + offset, length};
  return TRUE;
}

static GString *embed_tensor(Embedding *self, NpuSpan tensor) {
  g_autofree gchar *name = find_entry(tensor, "location");
  g_autoptr(GMappedFile) file =
      name ? npu_onnx_map_weights(self->folder, name, &self->error) : NULL;
  NpuSpan values;

  if (!file || !find_values(self, tensor, file, name, &values))
    return NULL;

  GString *out = g_string_new("");
  for (NpuField field; npu_protobuf_read_field(&tensor, &field);) {
    if (field.number != TENSOR_EXTERNAL && field.number != TENSOR_LOCATION)
      g_string_append_len(out, (const gchar *)field.whole.data, (gssize)field.whole.size);
  }
  npu_protobuf_write_header(out, TENSOR_RAW, values.size);
  return g_string_append_len(out, (const gchar *)values.data, (gssize)values.size);
}

/* The message with its weights in it; NULL if it has none outside, or after an error. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static GString *embed(Embedding *self, Kind kind, NpuSpan message, guint depth) {
  const guint8 *copied = message.data;
  GString *out = NULL;

  if (kind == TENSOR)
    return self->but_initialisers && depth == 2 ? NULL : embed_tensor(self, message);
  if (depth == MAX_DEPTH)
    g_set_error(&self->error, NPU_ERROR, NPU_ERROR_LIMIT, "its graphs are nested too deeply");
  for (NpuField field; !self->error && npu_protobuf_read_field(&message, &field);) {
    g_autoptr(GString) part = NULL;

    for (guint i = 0; i < G_N_ELEMENTS(ways) && !part; i++) {
      if (ways[i].parent == kind && ways[i].field == field.number)
        part = embed(self, ways[i].child, field.bytes, depth + 1);
    }
    if (!part)
      continue;
    out = out ? out : g_string_new("");
    g_string_append_len(out, (const gchar *)copied, field.whole.data - copied);
    npu_protobuf_write_header(out, field.number, part->len);
    g_string_append_len(out, part->str, (gssize)part->len);
    copied = message.data;
  }
  if (out)
    g_string_append_len(out, (const gchar *)copied, message.data + message.size - copied);
  return out;
}

GBytes *npu_onnx_embed_weights(GBytes *bytes, const gchar *folder, gboolean but_initialisers,
                               GError **error) {
  NpuSpan model = {g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)};
  Embedding embedding = {folder, but_initialisers, model.size};
  g_autoptr(GString) out = embed(&embedding, MODEL, model, 0);

  if (embedding.error) {
    g_propagate_error(error, embedding.error);
    return NULL;
  }
  return out ? g_string_free_to_bytes(g_steal_pointer(&out)) : g_bytes_ref(bytes);
}
