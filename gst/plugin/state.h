/* What a model keeps from one request of a stream to the next. For one thread at a time. */
#pragma once

#include <npu/model.h>
#include <npu/stage-abi.h>

typedef struct NpuState NpuState;

/* An empty state for @row, an infer stage that has some. */
NpuState *npu_state_new(const SimaPluginStageSpec *row, GError **error);
NpuState *npu_state_ref(NpuState *self);
void npu_state_unref(NpuState *self);

/* Points the row's state @inputs at what is kept, if anything is yet. That memory lasts as long as
 * @self. */
void npu_state_read(const NpuState *self, sima_ev_tensor_desc *inputs);

/* Keeps the state from a finished request's output @segments, which are by physical index. */
void npu_state_write(NpuState *self, const gpointer *segments);
