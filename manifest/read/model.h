/* The keys that name a model, and its contract: the tensors that its device reads and writes. */
#pragma once

#include <npu/engine.h>

#include "manifest/read/tensor.h"

extern const gchar *const npu_download_keys[];

typedef struct {
  const NpuNode *node;
  SimaPluginProcessMlaStagePayload payload;
  const NpuEngine *engine; /* NULL unless it is installed, and is named or has options */
  NpuModel *model;         /* NULL unless the file is there, and an engine can read it */
  gboolean emulated;       /* then a contract may differ from the model's own tensors */
  gboolean elsewhere;      /* its device is absent, so @model is on another */
} NpuModelSection;

typedef struct {
  const gchar *name; /* in the model */
  sima_ev_tensor_desc desc;
  const NpuNode *node; /* its entry, or NULL */
  gboolean varies;     /* an output whose number of rows depends on the picture */
} NpuEnd;

typedef struct {
  NpuEnd ends[SIMA_EV_MAX_IO];
  guint count;
} NpuEnds;

/* Reads the keys, and downloads the model if need be. If neither they nor the file tell the engine,
 * the options are taken to be those of @likely_engine (nullable). */
gboolean npu_model_section_read(NpuModelSection *self, const NpuNode *node,
                                const gchar *likely_engine);

/* Does that, and opens the model. Its file may be absent, or be a
 * board's program, only if the manifest states the whole contract: @is_whole. */
gboolean npu_model_section_open(NpuModelSection *self, NpuReader *reader, const NpuNode *node,
                                const gchar *id, gboolean is_whole);
void npu_model_section_clear(NpuModelSection *self);

/* Reads "options" into @payload, which has its path, as @engine (nullable) knows them. Option i is
 * then item i of @node. */
gboolean npu_read_options(const NpuNode *node, const NpuEngine *engine,
                          SimaPluginProcessMlaStagePayload *payload);

/* Reads "state", which may be absent, into @payload. */
gboolean npu_read_state(const NpuNode *list, SimaPluginProcessMlaStagePayload *payload);

/* Fails if the state names a tensor that is not among one side's @ends. */
gboolean npu_state_check_names(const NpuModelSection *self, NpuDirection side, const NpuEnds *ends);

/* Asks the runtime whether the model can serve the stage that has just ended. */
gboolean npu_model_section_verify(const NpuModelSection *self, NpuReader *reader);

/* Whether @list has entries, each with a type and a shape. */
gboolean npu_contract_is_whole(const NpuNode *list);

/* Sets @end->varies if its entry says so. */
gboolean npu_contract_read_varies(NpuEnd *end);

/* The rest need the model. */

/* The index of the tensor that @node, a name, stands for; or -1. */
gint npu_contract_find(const NpuModelSection *self, NpuDirection direction, const NpuNode *node);

/* The node of an entry's name in the model, or NULL. */
const NpuNode *npu_contract_name(const NpuNode *entry);

/* Makes the entries of @list the model's outputs, if @always or if they name inner tensors. It
 * comes before the inputs are fixed. */
gboolean npu_contract_select(NpuModelSection *self, const NpuNode *list, gboolean always);

/* The shape of a model's tensor as @entry restates it, with the model's sizes where it has none. */
gboolean npu_contract_read_shape(const NpuModelSection *self, NpuDirection direction, guint index,
                                 const NpuNode *entry, sima_ev_strided_desc *shape);

/* Gives an input of the model the sizes of @shape, which is in the contract's order. */
gboolean npu_contract_fix_input(NpuModelSection *self, guint index,
                                const sima_ev_strided_desc *shape, const NpuNode *place);

/* Fills @end with a fixed tensor of the model, of @shape and as @end's entry restates it. */
gboolean npu_contract_read_format(const NpuModelSection *self, NpuDirection direction, guint index,
                                  const sima_ev_strided_desc *shape, NpuEnd *end);

/* Finds the entry of @list for each of the model's tensors. */
gboolean npu_contract_match(const NpuModelSection *self, NpuDirection direction,
                            const NpuNode *list, NpuEnds *ends);

/* The model's outputs as @list restates them, once its inputs are fixed. */
gboolean npu_contract_read_outputs(NpuModelSection *self, const NpuNode *list, NpuEnds *outputs);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NpuModelSection, npu_model_section_clear)
