/* The index that the ONNX reader keeps of a file. */
#pragma once

#include "common/onnx/onnx.h"
#include "common/onnx/protobuf.h"

/* Field numbers, from onnx.proto. */
enum {
  MODEL_GRAPH = 7,
  MODEL_METADATA = 14,
  ENTRY_KEY = 1,
  ENTRY_VALUE = 2,
  GRAPH_NODE = 1,
  GRAPH_NAME = 2,
  GRAPH_INITIALIZER = 5,
  GRAPH_INPUT = 11,
  GRAPH_OUTPUT = 12,
  NODE_INPUT = 1,
  NODE_OUTPUT = 2,
  NODE_OP = 4,
  NODE_ATTRIBUTE = 5,
  ATTRIBUTE_NAME = 1,
  ATTRIBUTE_INT = 3,
  ATTRIBUTE_TENSOR = 5,
  ATTRIBUTE_GRAPH = 6,
  ATTRIBUTE_INTS = 8,
  TENSOR_TYPE = 2,
  TENSOR_FLOATS = 4,
  TENSOR_INT32S = 5,
  TENSOR_INT64S = 7,
  TENSOR_NAME = 8,
  TENSOR_RAW = 9,
  VALUE_NAME = 1,
  VALUE_TYPE = 2,
  TYPE_TENSOR = 1,
  TENSOR_TYPE_ELEMENT = 1,
  TENSOR_TYPE_SHAPE = 2,
  SHAPE_DIM = 1,
  DIM_VALUE = 1,
  DIM_NAME = 2,
};

typedef struct {
  NpuOnnxNode base;
  NpuField field;
} NpuOnnxFileNode;

typedef struct {
  const NpuOnnxFileNode *producer, *consumer;
  NpuSpan initializer;
  NpuSpan as_output; /* its ValueInfoProto, if it is one of the graph's outputs */
} NpuOnnxEdge;

struct NpuOnnx {
  GMappedFile *file;
  NpuSpan model, graph;
  GStringChunk *strings;
  GPtrArray *nodes;  /* of NpuOnnxFileNode */
  GHashTable *edges; /* of NpuOnnxEdge, by name */
  guint n_names;
};

/* The text in the last field with that number, or "". The file keeps it. */
const gchar *npu_onnx_text(const NpuOnnx *onnx, NpuSpan message, guint number);

/* @model with @graph, which this takes, in place of its own. */
GBytes *npu_onnx_wrap_graph(NpuSpan model, GString *graph);
