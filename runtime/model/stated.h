/* What an exporter states about a model outside the model's own format. */
#pragma once

#include <npu/engine.h>

/* The metadata's key for the text of a label file that is zipped into a TFLite model. */
#define NPU_METADATA_ZIPPED_LABELS "zipped-labels"
/* Of a zipped file, or of metadata.yaml. */
#define NPU_MAX_STATED_BYTES ((gsize)4 << 20)

/* Adds what is zipped at the end of the TFLite model at @path, or what Ultralytics' metadata.yaml
 * says if @engine lists that among the model's files. The keys and values are those that an ONNX
 * export would hold. What cannot be read states nothing. */
void npu_model_info_read_stated(NpuModelInfo *info, const NpuEngine *engine, const gchar *path);

/* How many pictures of a batch the model looks at, or 0 for all of them. */
guint npu_model_info_get_batch_limit(const NpuModelInfo *info);
