/* Reading an ONNX file's graph without its weights. The reader never recurses, and takes time and
 * memory in proportion to the number of nodes and names. */
#pragma once

#include <npu/engine.h>

#define NPU_ONNX_MAX_BYTES ((gsize)G_MAXINT32) /* protobuf's own limit */
#define NPU_ONNX_MAX_NAMES 1000000             /* of nodes, edges, initialisers and metadata */
#define NPU_ONNX_MAX_CONSTANT 65536            /* elements that npu_onnx_read_constant() reads */

typedef struct NpuOnnx NpuOnnx;

typedef struct {
  const gchar *op;
  /* Edge names, then NULL. An optional one that is left out is "". */
  const gchar *const *inputs, *const *outputs;
  guint n_inputs, n_outputs;
} NpuOnnxNode;

/* Whether the file has ONNX's extension, or starts as ONNX files do. */
gboolean npu_onnx_recognise(const gchar *path);

/* Messages do not name the file. */
NpuOnnx *npu_onnx_open(const gchar *path, GError **error);
void npu_onnx_free(NpuOnnx *onnx);

/* In the file's order, in which a node follows those that feed it. */
guint npu_onnx_count_nodes(const NpuOnnx *onnx);
const NpuOnnxNode *npu_onnx_get_node(const NpuOnnx *onnx, guint index);
/* The node that writes @edge, and the first that reads its values; NULL if there is none. */
const NpuOnnxNode *npu_onnx_find_producer(const NpuOnnx *onnx, const gchar *edge);
const NpuOnnxNode *npu_onnx_find_consumer(const NpuOnnx *onnx, const gchar *edge);

/* Stores up to @most values of an attribute that is one integer or several; returns how many. */
guint npu_onnx_read_ints(const NpuOnnxNode *node, const gchar *attribute, gint64 *values,
                         guint most);
/* The doubles of a small initialiser or Constant node, or NULL. */
GArray *npu_onnx_read_constant(const NpuOnnx *onnx, const gchar *edge);

/* Adds the metadata, the inputs, and @outputs or else the graph's own. Axes get their meanings from
 * the nearest convolution, and integers their scales from the nearest quantising node. */
gboolean npu_onnx_describe(const NpuOnnx *onnx, const gchar *const *outputs, NpuModelInfo *info,
                           GError **error);
gboolean npu_onnx_describe_file(const gchar *path, const gchar *const *outputs, NpuModelInfo *info,
                                GError **error);

/* Where the model says that its external weights are, once each, relative to its folder.
 * Returns: (transfer full) (element-type utf8) */
GPtrArray *npu_onnx_list_external_files(const NpuOnnx *onnx);

/* The same for a file, as an engine's list_files(). */
GPtrArray *npu_onnx_list_files(const gchar *path, GError **error);

/* The model with @outputs as its outputs, and without the nodes that they do not need. */
GBytes *npu_onnx_cut(const NpuOnnx *onnx, const gchar *const *outputs);

/* The whole file. */
GBytes *npu_onnx_get_bytes(const NpuOnnx *onnx);

/* Maps the file of external weights that a model in @folder calls @name. */
GMappedFile *npu_onnx_map_weights(const gchar *folder, const gchar *name, GError **error);

/* These two give a changed model, or another reference to @bytes if there is nothing to change. */

/* Puts the external weights into the model. With @but_initialisers, the initialisers of the main
 * graph stay outside. */
GBytes *npu_onnx_embed_weights(GBytes *bytes, const gchar *folder, gboolean but_initialisers,
                               GError **error);
/* If the inputs have free sizes and an output shows no sign of them, leaves the shapes of all such
 * tensors for the engine to work out. */
GBytes *npu_onnx_drop_stale_shapes(GBytes *bytes);

/* Between ONNX's element types and ours; 0 where there is no match. */
sima_ev_dtype npu_dtype_from_onnx(guint64 type);
guint npu_dtype_to_onnx(guint32 dtype);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuOnnx, npu_onnx_free)
