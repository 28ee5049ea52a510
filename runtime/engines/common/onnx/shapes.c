/* Takes stale shapes out of a model. When the inputs of an exported file are made free by hand, its
 * other tensors go on stating the sizes of the export, and ONNX Runtime holds them to those. */
#include "common/onnx/file.h"

#define GRAPH_VALUE_INFO 13

/* Where a tensor has free sizes. */
typedef struct {
  gboolean first, others;
} Freedom;

/* Returns the rank. @value is a ValueInfoProto. */
static guint add_freedom(NpuSpan value, Freedom *freedom) {
  NpuField type, tensor, shape, size;
  guint rank = 0;
  npu_protobuf_find(value, VALUE_TYPE, &type);
  npu_protobuf_find(type.bytes, TYPE_TENSOR, &tensor);
  npu_protobuf_find(tensor.bytes, TENSOR_TYPE_SHAPE, &shape);
  for (NpuField dim; npu_protobuf_read_field(&shape.bytes, &dim); rank++) {
    npu_protobuf_find(dim.bytes, DIM_VALUE, &size);
    if (rank == 0)
      freedom->first |= (gint64)size.value <= 0;
    else
      freedom->others |= (gint64)size.value <= 0;
  }
  return rank;
}

/* Whether a shape shows no sign of a freedom that the inputs have. */
static gboolean may_be_stale(NpuSpan value, Freedom inputs) {
  Freedom own = {FALSE, FALSE};
  guint rank = add_freedom(value, &own);
  return (rank > 0 && inputs.first && !own.first) || (rank > 1 && inputs.others && !own.others);
}

static void append_bytes(GString *out, guint number, gconstpointer data, gsize size) {
  npu_protobuf_write_header(out, number, size);
  g_string_append_len(out, data, (gssize)size);
}

/* Keeps the tensor's name and its element type. */
static void append_without_shape(GString *graph, const NpuField *value) {
  NpuField name, type, tensor, element;
  npu_protobuf_find(value->bytes, VALUE_NAME, &name);
  npu_protobuf_find(value->bytes, VALUE_TYPE, &type);
  npu_protobuf_find(type.bytes, TYPE_TENSOR, &tensor);
  npu_protobuf_find(tensor.bytes, TENSOR_TYPE_ELEMENT, &element);
  g_autoptr(GString) bare_type = g_string_new(""), bare = g_string_new("");
  append_bytes(bare_type, TYPE_TENSOR, element.whole.data, element.whole.size);
  append_bytes(bare, VALUE_NAME, name.bytes.data, name.bytes.size);
  append_bytes(bare, VALUE_TYPE, bare_type->str, bare_type->len);
  append_bytes(graph, value->number, bare->str, bare->len);
}

GBytes *npu_onnx_drop_stale_shapes(GBytes *bytes) {
  NpuSpan model = {g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)}, rest;
  NpuField graph, field;
  Freedom inputs = {FALSE, FALSE};
  gboolean any = FALSE;
  npu_protobuf_find(model, MODEL_GRAPH, &graph);
  for (rest = graph.bytes; npu_protobuf_read_field(&rest, &field);)
    if (field.number == GRAPH_INPUT)
      add_freedom(field.bytes, &inputs);
  for (rest = graph.bytes; npu_protobuf_read_field(&rest, &field);)
    any |= field.number == GRAPH_OUTPUT && may_be_stale(field.bytes, inputs);
  if (!any)
    return g_bytes_ref(bytes);

  GString *out = g_string_sized_new(model.size);
  for (rest = graph.bytes; npu_protobuf_read_field(&rest, &field);) {
    if ((field.number == GRAPH_OUTPUT || field.number == GRAPH_VALUE_INFO) &&
        may_be_stale(field.bytes, inputs))
      append_without_shape(out, &field);
    else
      g_string_append_len(out, (const gchar *)field.whole.data, (gssize)field.whole.size);
  }
  return npu_onnx_wrap_graph(model, out);
}
