/* The keys that describe a tensor. Each function takes a NULL node, which states nothing. */
#pragma once

#include "manifest/read/reader.h"
#include "runtime/base/private.h"

extern const gchar *const npu_tensor_keys[];

/* Whether @node has a type and a shape, and so needs nothing from elsewhere. */
gboolean npu_node_is_whole_tensor(const NpuNode *node);
/* Whether it has any of the tensor keys. */
gboolean npu_node_states_tensor(const NpuNode *node);

/* Changes @shape's sizes and axes as @node says. Axes with no shape reorder named axes. A size may
 * be NPU_FREE_SIZE. */
gboolean npu_read_shape(const NpuNode *node, sima_ev_strided_desc *shape);

/* Gives @desc the sizes and axes of @shape, and then the type, quantisation and layout that @node
 * states. What it does not state stays. @desc is a valid tensor, or zeroed. */
gboolean npu_read_format(const NpuNode *node, const sima_ev_strided_desc *shape,
                         sima_ev_tensor_desc *desc);

/* Both of those. */
gboolean npu_read_tensor(const NpuNode *node, sima_ev_tensor_desc *desc);

/* The bytes of a tensor that holds the numbers of @node, or its one number throughout; or NULL. */
gconstpointer npu_read_constant(const NpuNode *node, const sima_ev_tensor_desc *desc);

/* Counts @desc's scales against the manifest's limit, once for each copy that a stage keeps. */
static inline gboolean npu_charge_scales(const NpuNode *place, const sima_ev_tensor_desc *desc) {
  return desc->quant.scheme != SIMA_EV_QUANT_PER_AXIS_AFFINE ||
         npu_node_charge(place, desc->quant.param_count * (sizeof(gfloat) + sizeof(gint32)));
}

/* Shapes. */

gboolean npu_shape_is_named(const sima_ev_strided_desc *shape);
/* The size of the axis with that meaning, or 0. */
gint64 npu_shape_get(const sima_ev_strided_desc *shape, sima_ev_axis_semantic axis);
/* Sets the meanings from one letter of "NCDHW?" for each axis. */
void npu_shape_name(sima_ev_strided_desc *shape, const gchar *axes);
/* Gives @shape the axes of @like, by meaning. Only axes of size 1 come or go. */
gboolean npu_shape_reorder(sima_ev_strided_desc *shape, const sima_ev_strided_desc *like);
/* "[1,3,?,?]", which the document keeps. */
const gchar *npu_shape_text(NpuDocument *document, const sima_ev_strided_desc *shape);

/* Gives @desc the meanings of the axes of @shape, which has its sizes. */
void npu_tensor_take_axes(sima_ev_tensor_desc *desc, const sima_ev_strided_desc *shape);

/* What the host makes of a device's tensor: dense, and float32 unless it holds plain integers. */
NPU_PRIVATE gboolean npu_tensor_host_form(const sima_ev_tensor_desc *device,
                                          sima_ev_tensor_desc *host, GError **error);
