/* The tensors that flow over one link between stages, and where they lie in a buffer. */
#pragma once

#include <gst/gst.h>
#include <npu/stage-abi.h>

typedef struct {
  guint physical_index;
  gsize offset; /* in the buffer's bytes */
  gsize size;
} NpuSegmentInfo;

typedef struct {
  NpuSegmentInfo segments[SIMA_EV_MAX_IO]; /* back to back */
  guint n_segments;
  gsize size;
  sima_ev_tensor_desc tensors[SIMA_EV_MAX_IO]; /* in output order */
  guint homes[SIMA_EV_MAX_IO];                 /* each one's index in @segments */
  guint n_tensors;
} NpuTensorsInfo;

/* What @stage publishes. */
void npu_tensors_info_from_outputs(NpuTensorsInfo *info, const SimaPluginStageSpec *stage);

/* What @stage reads on @pad: all that its source publishes, or else its own inputs there. */
void npu_tensors_info_from_inputs(NpuTensorsInfo *info, const NpuStageTable *table,
                                  const SimaPluginStageSpec *stage, guint pad);

/* The physical index, on its link, of the segment that holds a physical input. */
static inline guint npu_segment_get_source(const SimaPluginPhysicalBuffer *input) {
  return input->source_index < 0 ? input->index : (guint)input->source_index;
}

/* Where a physical input starts in the buffers of its pad's @info. */
gsize npu_tensors_info_locate(const NpuTensorsInfo *info, const SimaPluginPhysicalBuffer *input);

/* The pad that feeds a physical input. */
guint npu_row_get_pad(const SimaPluginStageSpec *stage, guint physical_index);
