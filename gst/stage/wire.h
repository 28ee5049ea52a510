/* What flows over one link between stages: its tensors, and where their segments lie in a buffer.
 */
#pragma once

#include <gst/gst.h>
#include <npu/stage-abi.h>

typedef struct {
  guint physical_index;
  gsize offset; /* in the buffer's bytes */
  gsize size;
} NpuWireSegment;

typedef struct {
  NpuWireSegment segments[SIMA_EV_MAX_IO]; /* back to back */
  guint n_segments;
  gsize size;
  sima_ev_tensor_desc tensors[SIMA_EV_MAX_IO]; /* in output order */
  guint homes[SIMA_EV_MAX_IO];                 /* each one's index in @segments */
  guint n_tensors;
} NpuWire;

/* What @stage publishes. */
void npu_wire_init_output(NpuWire *wire, const SimaPluginStageSpec *stage);

/* What @stage reads on @pad: all that its source publishes, or else its own inputs there. */
void npu_wire_init_input(NpuWire *wire, const NpuStageTable *table,
                         const SimaPluginStageSpec *stage, guint pad);

/* Where a physical input starts in the buffers of its pad's @wire. */
gsize npu_wire_locate(const NpuWire *wire, const SimaPluginPhysicalBuffer *input);

/* The pad that feeds a physical input. */
guint npu_wire_pad_of(const SimaPluginStageSpec *stage, guint physical_index);
