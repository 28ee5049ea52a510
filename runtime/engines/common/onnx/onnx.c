#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/makers.h"
#include "common/onnx/file.h"

#define MAX_NAME_BYTES 65536

/* By ONNX's number. */
static const sima_ev_dtype dtypes[] = {
    [1] = SIMA_EV_DTYPE_FP32,    [2] = SIMA_EV_DTYPE_UINT8, [3] = SIMA_EV_DTYPE_INT8,
    [4] = SIMA_EV_DTYPE_UINT16,  [5] = SIMA_EV_DTYPE_INT16, [6] = SIMA_EV_DTYPE_INT32,
    [7] = SIMA_EV_DTYPE_INT64,   [9] = SIMA_EV_DTYPE_BOOL,  [10] = SIMA_EV_DTYPE_FP16,
    [12] = SIMA_EV_DTYPE_UINT32, [16] = SIMA_EV_DTYPE_BF16,
};

sima_ev_dtype npu_dtype_from_onnx(guint64 type) {
  return type < G_N_ELEMENTS(dtypes) ? dtypes[type] : SIMA_EV_DTYPE_INVALID;
}

guint npu_dtype_to_onnx(guint32 dtype) {
  for (guint type = 0; type < G_N_ELEMENTS(dtypes); type++)
    if (dtypes[type] == dtype)
      return type;
  return 0;
}

static const gchar *keep_text(const NpuOnnx *onnx, NpuSpan text) {
  return text.size ? g_string_chunk_insert_len(onnx->strings, (const gchar *)text.data,
                                               (gssize)MIN(text.size, MAX_NAME_BYTES))
                   : "";
}

const gchar *npu_onnx_text(const NpuOnnx *onnx, NpuSpan message, guint number) {
  NpuField field;
  npu_protobuf_find(message, number, &field);
  return keep_text(onnx, field.bytes);
}

static NpuOnnxEdge *get_edge(NpuOnnx *onnx, const gchar *name) {
  NpuOnnxEdge *edge = g_hash_table_lookup(onnx->edges, name);
  if (!edge) {
    edge = g_new0(NpuOnnxEdge, 1);
    g_hash_table_insert(onnx->edges, (gpointer)name, edge);
  }
  return edge;
}

static gboolean refuse_at(const NpuOnnx *onnx, NpuSpan rest, GError **error) {
  return npu_fail(error, NPU_ERROR_INVALID,
                  "this is not an ONNX model, or it is cut short or damaged at byte %zu of %zu\n"
                  "hint: export or download it again",
                  (gsize)(rest.data - onnx->model.data), onnx->model.size);
}

static gboolean count_name(NpuOnnx *onnx, GError **error) {
  return ++onnx->n_names <= NPU_ONNX_MAX_NAMES ||
         npu_fail(error, NPU_ERROR_LIMIT, "the graph is over the limit of %d nodes and names",
                  NPU_ONNX_MAX_NAMES);
}

static gboolean read_node(NpuOnnx *onnx, const NpuField *field, GError **error) {
  guint counts[] = {[NODE_INPUT] = 0, [NODE_OUTPUT] = 0};
  NpuSpan rest = field->bytes;
  for (NpuField part; npu_protobuf_read_field(&rest, &part);) {
    if (part.number > NODE_OUTPUT)
      continue;
    counts[part.number]++;
    if (!count_name(onnx, error))
      return FALSE;
  }
  if (rest.size)
    return refuse_at(onnx, rest, error);

  /* The two lists of names follow the node, in one allocation. */
  NpuOnnxFileNode *node =
      g_malloc0(sizeof *node + (counts[NODE_INPUT] + counts[NODE_OUTPUT] + 2) * sizeof(gchar *));
  const gchar **inputs = (const gchar **)(node + 1), **outputs = inputs + counts[NODE_INPUT] + 1;
  *node = (NpuOnnxFileNode){{npu_onnx_text(onnx, field->bytes, NODE_OP), inputs, outputs}, *field};
  g_ptr_array_add(onnx->nodes, node);
  rest = field->bytes;
  for (NpuField part; npu_protobuf_read_field(&rest, &part);) {
    if (part.number > NODE_OUTPUT)
      continue;
    const gchar *name = keep_text(onnx, part.bytes);
    NpuOnnxEdge *edge = get_edge(onnx, name);
    if (part.number == NODE_OUTPUT) {
      outputs[node->base.n_outputs++] = name;
      edge->producer = *name ? node : NULL;
    } else {
      inputs[node->base.n_inputs++] = name;
      if (!edge->consumer && !g_str_equal(node->base.op, "Shape"))
        edge->consumer = node;
    }
  }
  return TRUE;
}

static gboolean read_graph(NpuOnnx *onnx, GError **error) {
  NpuSpan rest = onnx->graph;
  for (NpuField field; npu_protobuf_read_field(&rest, &field);) {
    if (!count_name(onnx, error) || (field.number == GRAPH_NODE && !read_node(onnx, &field, error)))
      return FALSE;
    if (field.number == GRAPH_INITIALIZER)
      get_edge(onnx, npu_onnx_text(onnx, field.bytes, TENSOR_NAME))->initializer = field.bytes;
    else if (field.number == GRAPH_OUTPUT)
      get_edge(onnx, npu_onnx_text(onnx, field.bytes, VALUE_NAME))->as_output = field.bytes;
  }
  return rest.size == 0 || refuse_at(onnx, rest, error);
}

static gboolean read_model(NpuOnnx *onnx, GError **error) {
  static const gchar lfs[] = "version https://git-lfs";
  NpuSpan rest = onnx->model;
  if (rest.size >= strlen(lfs) && memcmp(rest.data, lfs, strlen(lfs)) == 0)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "this is a Git LFS pointer, not the model itself\nhint: run \"git lfs pull\"");
  for (NpuField field; npu_protobuf_read_field(&rest, &field);) {
    if (!count_name(onnx, error))
      return FALSE;
    if (field.number == MODEL_GRAPH)
      onnx->graph = field.bytes;
  }
  if (rest.size)
    return refuse_at(onnx, rest, error);
  if (onnx->graph.size == 0)
    return npu_fail(error, NPU_ERROR_INVALID, "this is not an ONNX model: it holds no graph");
  return read_graph(onnx, error);
}

/* Does not block on a FIFO. */
static gint open_for_reading(const gchar *path) {
  return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static GMappedFile *map_file(const gchar *path, GError **error) {
  GMappedFile *file = NULL;
  struct stat status;
  gint fd = open_for_reading(path);
  if (fd < 0 || fstat(fd, &status) < 0)
    g_set_error(error, NPU_ERROR, errno == ENOENT ? NPU_ERROR_NOT_FOUND : NPU_ERROR_IO,
                "cannot read the model: %s", g_strerror(errno));
  else if (!S_ISREG(status.st_mode))
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "the model is not a regular file");
  else if (status.st_size == 0)
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "this is not an ONNX model: it is empty");
  else if ((guint64)status.st_size > NPU_ONNX_MAX_BYTES)
    g_set_error(error, NPU_ERROR, NPU_ERROR_LIMIT,
                "an ONNX file holds at most 2 GiB\nhint: save it with external weights");
  else if (!(file = g_mapped_file_new_from_fd(fd, FALSE, NULL)))
    g_set_error(error, NPU_ERROR, NPU_ERROR_LIMIT, "cannot map the model into memory");
  if (fd >= 0)
    close(fd);
  return file;
}

gboolean npu_onnx_recognise(const gchar *path) {
  g_autofree gchar *lower = g_ascii_strdown(path, -1);
  if (g_str_has_suffix(lower, ".onnx"))
    return TRUE;
  g_autoptr(GMappedFile) file = map_file(path, NULL);
  /* The first field is the format's version. */
  return file && g_mapped_file_get_contents(file)[0] == (1 << 3 | NPU_WIRE_VARINT);
}

NpuOnnx *npu_onnx_open(const gchar *path, GError **error) {
  GMappedFile *file = map_file(path, error);
  if (!file)
    return NULL;
  g_autoptr(NpuOnnx) onnx = g_new(NpuOnnx, 1);
  *onnx = (NpuOnnx){
      .file = file,
      .model = {(const guint8 *)g_mapped_file_get_contents(file), g_mapped_file_get_length(file)},
      .strings = g_string_chunk_new(MAX_NAME_BYTES),
      .nodes = g_ptr_array_new_with_free_func(g_free),
      .edges = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
  };
  return read_model(onnx, error) ? g_steal_pointer(&onnx) : NULL;
}

void npu_onnx_free(NpuOnnx *onnx) {
  g_hash_table_unref(onnx->edges);
  g_ptr_array_unref(onnx->nodes);
  g_string_chunk_free(onnx->strings);
  g_mapped_file_unref(onnx->file);
  g_free(onnx);
}

GBytes *npu_onnx_get_bytes(const NpuOnnx *onnx) {
  return g_mapped_file_get_bytes(onnx->file);
}

guint npu_onnx_count_nodes(const NpuOnnx *onnx) {
  return onnx->nodes->len;
}

const NpuOnnxNode *npu_onnx_get_node(const NpuOnnx *onnx, guint index) {
  return onnx->nodes->pdata[index];
}

const NpuOnnxNode *npu_onnx_find_producer(const NpuOnnx *onnx, const gchar *edge) {
  const NpuOnnxEdge *found = g_hash_table_lookup(onnx->edges, edge);
  return found ? (const NpuOnnxNode *)found->producer : NULL;
}

const NpuOnnxNode *npu_onnx_find_consumer(const NpuOnnx *onnx, const gchar *edge) {
  const NpuOnnxEdge *found = g_hash_table_lookup(onnx->edges, edge);
  return found ? (const NpuOnnxNode *)found->consumer : NULL;
}

/* Empty if the node has none of that name. */
static NpuSpan find_attribute(const NpuOnnxNode *node, const gchar *name) {
  NpuSpan rest = ((const NpuOnnxFileNode *)node)->field.bytes;
  for (NpuField field, key; npu_protobuf_read_field(&rest, &field);)
    if (field.number == NODE_ATTRIBUTE && npu_protobuf_find(field.bytes, ATTRIBUTE_NAME, &key) &&
        key.bytes.size == strlen(name) && memcmp(key.bytes.data, name, key.bytes.size) == 0)
      return field.bytes;
  return (NpuSpan){0};
}

/* Adds a field's integers, packed or not, to the @count in @values. */
static guint read_varints(NpuField field, gint64 *values, guint count, guint most) {
  if (field.type == NPU_WIRE_VARINT && count < most)
    values[count++] = (gint64)field.value;
  for (guint64 value; count < most && npu_protobuf_read_varint(&field.bytes, &value);)
    values[count++] = (gint64)value;
  return count;
}

guint npu_onnx_read_ints(const NpuOnnxNode *node, const gchar *attribute, gint64 *values,
                         guint most) {
  NpuSpan rest = find_attribute(node, attribute);
  guint count = 0;
  for (NpuField field; npu_protobuf_read_field(&rest, &field);)
    if (field.number == ATTRIBUTE_INT || field.number == ATTRIBUTE_INTS)
      count = read_varints(field, values, count, most);
  return count;
}

static gdouble decode(guint64 bits, sima_ev_dtype dtype) {
  union {
    guint32 bits;
    gfloat value;
  } single = {(guint32)bits};
  switch (dtype) {
  case SIMA_EV_DTYPE_FP32:
    return single.value;
  case SIMA_EV_DTYPE_INT8:
    return (gint8)bits;
  case SIMA_EV_DTYPE_INT16:
    return (gint16)bits;
  case SIMA_EV_DTYPE_INT32:
    return (gint32)bits;
  default:
    return (gdouble)(gint64)bits;
  }
}

static gboolean take_element(NpuField *field, sima_ev_dtype dtype, guint64 *bits) {
  gsize size = npu_dtype_size(dtype);
  if (field->number == TENSOR_INT32S || field->number == TENSOR_INT64S)
    return npu_protobuf_read_varint(&field->bytes, bits);
  if ((field->number != TENSOR_RAW && field->number != TENSOR_FLOATS) || field->bytes.size < size)
    return FALSE;
  *bits = 0;
  for (gsize i = 0; i < size; i++)
    *bits |= (guint64)field->bytes.data[i] << (8 * i);
  field->bytes = (NpuSpan){field->bytes.data + size, field->bytes.size - size};
  return TRUE;
}

static NpuSpan find_constant(const NpuOnnx *onnx, const gchar *name) {
  const NpuOnnxEdge *edge = g_hash_table_lookup(onnx->edges, name);
  NpuField tensor = {0};
  if (edge && edge->initializer.size)
    return edge->initializer;
  if (edge && edge->producer && g_str_equal(edge->producer->base.op, "Constant"))
    npu_protobuf_find(find_attribute(&edge->producer->base, "value"), ATTRIBUTE_TENSOR, &tensor);
  return tensor.bytes;
}

GArray *npu_onnx_read_constant(const NpuOnnx *onnx, const gchar *edge) {
  NpuSpan rest = find_constant(onnx, edge);
  NpuField field;
  npu_protobuf_find(rest, TENSOR_TYPE, &field);
  sima_ev_dtype dtype = npu_dtype_from_onnx(field.value);
  if (dtype == SIMA_EV_DTYPE_INVALID || dtype == SIMA_EV_DTYPE_FP16 || dtype == SIMA_EV_DTYPE_BF16)
    return NULL;

  g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(gdouble));
  while (npu_protobuf_read_field(&rest, &field)) {
    for (guint64 bits; take_element(&field, dtype, &bits);) {
      gdouble value = decode(bits, dtype);
      if (values->len == NPU_ONNX_MAX_CONSTANT)
        return NULL;
      g_array_append_val(values, value);
    }
  }
  return values->len ? g_steal_pointer(&values) : NULL;
}
