/* The inside of a model. */
#pragma once

#include <pthread.h>

#include "runtime/model/queue.h"

struct NpuModel {
  atomic_int refs;
  guint32 id;
  const NpuEngine *engine;
  NpuEngineConfig config;
  NpuCores cores;
  guint queue_size;
  guint batch_limit; /* the most items that the model looks at in one run, or 0 */
  guint forbids_fallback;
  const gchar *fallback;
  GPtrArray *owned; /* what @config points to */

  /* The tensors as the caller sees them, and as the engine has them, in the same order. A first
   * axis that is free for the engine stays free in @own, so that a batch can be shared out. */
  NpuModelInfo *shown, *own;
  NpuModelInfo *contract; /* NULL unless made for a stage */

  pthread_mutex_t lock;
  NpuQueue *queue;   /* while it is launched */
  NpuClient *client; /* from the launch on */
  gboolean disposed;
};

/* Launches a model for a few runs that must not disturb other users. A @stateless one joins the
 * shared copy and keeps it loaded for the next launch. Any other gets a copy of its own. */
gboolean npu_model_launch_for_trial(NpuModel *model, gboolean stateless);

/* Whether a launch could leave operators to the CPU. */
NPU_PRIVATE gboolean npu_model_can_fall_back(const NpuModel *model);

/* Gives @memory, which is now freed with the model. */
gpointer npu_model_keep(NpuModel *model, gpointer memory);

/* Whether the tensor is a list of @model's stage. */
gboolean npu_model_pads(const NpuModel *model, NpuDirection direction, guint index);

/* Puts the model's path before the message, and returns FALSE. */
gboolean npu_model_blame(const NpuModel *model, GError **error);
/* Whether the model has yet to be launched. */
gboolean npu_model_check_adjustable(const NpuModel *model, GError **error);

/* Asks the engine for the tensors, with @outputs (nullable) as the outputs. */
gboolean npu_model_describe(NpuModel *model, const gchar *const *outputs, GError **error);
/* Makes the contract's tensors the model's. */
gboolean npu_model_take_contract(NpuModel *model, GError **error);
/* Fixes the engine's free axes as the contract has them, and checks that the two agree. Passes over
 * outputs whose shapes no run has shown yet. */
gboolean npu_model_bind_contract(NpuModel *model, GError **error);
/* Gives @own the shape of @fixed, but for a free first axis. */
void npu_model_narrow(NpuEngineTensor *own, const sima_ev_tensor_desc *fixed);

/* Checks the tensors, and fits them to the engine. An output of no type asks only for its shape,
 * which @internal allows. */
NpuJob *npu_model_make_job(const NpuModel *model, NpuClient *client,
                           const sima_ev_tensor_desc *inputs, guint n_inputs,
                           const sima_ev_tensor_desc *outputs, guint n_outputs, gboolean internal,
                           GError **error);

/* Runs the model on zeros to learn its outputs' shapes. */
gboolean npu_model_probe(NpuModel *model, NpuQueue *queue, GError **error);

/* A reference to the client of a launched model. */
NpuClient *npu_model_get_client(NpuModel *model, GError **error);
