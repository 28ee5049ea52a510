#include "tools/calibrate/calibration.h"

#include <math.h>

#include "manifest/load.h"
#include "manifest/yaml/value.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"
#include "tools/calibrate/contract.h"
#include "tools/calibrate/cut.h"
#include "tools/emit/reprint.h"

#define NAME_HINT                                                                                  \
  "hint: name the tensors that the device should give with --head, once for each: usually the "    \
  "outputs of the last convolutions"

struct NpuCalibration {
  NpuDocument *document;
  NpuPlan *source, *plan;
  NpuContract contract;
  guint64 frames;
};

static const SimaPluginStageSpec *get_infer(const NpuPlan *plan) {
  return npu_stage_find(npu_plan_get_table(plan), "infer");
}

static gboolean has_decoder(const NpuCalibration *self) {
  return npu_node_get(self->document->root, "decode") != NULL;
}

static NpuPlan *plan_text(const gchar *text, GError **error) {
  return npu_plan_load_text(text, -1, "the new manifest", ".", error);
}

static NpuPlan *plan_contract(const NpuCalibration *self, gboolean is_final, GError **error) {
  g_autofree gchar *text = npu_contract_write(&self->contract, is_final);

  return plan_text(text, error);
}

static gboolean check_source(const NpuCalibration *self, GError **error) {
  if (npu_node_get(self->document->root, "stages") ||
      !npu_stage_is_preprocess(self->contract.table->stages) ||
      !get_infer(self->source)->payload.processmla.model_path)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "%s: calibration needs a manifest in the short form, with a model file that "
                    "takes pictures",
                    self->document->name);
  return npu_plan_check_fixed(self->source, error);
}

static void add_head(NpuCalibration *self, const gchar *name) {
  self->contract.heads[self->contract.n_heads++].name = npu_arena_text(self->document->arena, name);
}

static gboolean take_heads(NpuCalibration *self, const gchar *const *heads, GError **error) {
  if (g_strv_length((gchar **)heads) > SIMA_EV_MAX_IO)
    return npu_fail(error, NPU_ERROR_LIMIT, "a device gives at most %d heads", SIMA_EV_MAX_IO);
  while (*heads)
    add_head(self, *heads++);
  return TRUE;
}

/* One list of boxes and scores cannot share a scale. */
static gboolean take_outputs(NpuCalibration *self, GError **error) {
  const SimaPluginStageSpec *row = get_infer(self->source);
  guint lists = 0;

  for (guint i = 0; i < row->logical_outputs_len; i++) {
    const sima_ev_tensor_desc *desc = &row->logical_outputs[i].desc;

    lists += desc->logical.rank == 3 && npu_dtype_is_float(desc->dtype);
    add_head(self, npu_stage_name(row, row->logical_outputs[i].name));
  }
  return lists != 1 || !has_decoder(self) ||
         npu_fail(error, NPU_ERROR_UNSUPPORTED,
                  "%s: found no place to cut the model ahead of its decode arithmetic\n" NAME_HINT,
                  self->document->name);
}

static gboolean cut(NpuCalibration *self, GError **error) {
  const SimaPluginStageSpec *row = get_infer(self->source);
  const gchar *path = row->payload.processmla.model_path;
  g_autoptr(NpuOnnx) onnx = npu_onnx_recognise(path) ? npu_onnx_open(path, NULL) : NULL;
  g_autoptr(NpuModel) model = onnx ? npu_model_new_for_stage(row, NULL) : NULL;
  g_autoptr(GPtrArray) heads = model ? npu_find_heads(onnx, model) : g_ptr_array_new();
  gboolean any_probability = FALSE, any_inner = FALSE;

  for (guint i = 0; i < heads->len; i++) {
    add_head(self, heads->pdata[i]);
    any_inner |= npu_model_find_tensor(model, NPU_OUTPUT, heads->pdata[i]) < 0;
    /* Samples that lack a sure detection must not cap the scores. */
    if (npu_is_probability(onnx, heads->pdata[i])) {
      self->contract.heads[i].high = 1;
      any_probability = TRUE;
    }
  }
  if (any_inner)
    self->contract.scores = any_probability ? "probabilities" : "logits";
  return heads->len > 0 || take_outputs(self, error);
}

static void describe_heads(NpuCalibration *self) {
  const SimaPluginStageSpec *row = get_infer(self->plan), *own = get_infer(self->source);
  NpuContract *contract = &self->contract;

  for (guint i = 0; i < contract->n_heads; i++) {
    const sima_ev_tensor_desc *desc = &row->logical_outputs[i].desc;
    gboolean is_own = FALSE;

    contract->heads[i].name = npu_stage_name(row, row->logical_outputs[i].name);
    contract->heads[i].rank = desc->logical.rank;
    contract->heads[i].is_float = npu_dtype_is_float(desc->dtype);
    for (guint j = 0; j < own->logical_outputs_len; j++)
      is_own |=
          g_str_equal(contract->heads[i].name, npu_stage_name(own, own->logical_outputs[j].name));
    contract->is_cut |= !is_own;
  }
}

/* Finds out before any sample is run. */
static gboolean check_decodable(const NpuCalibration *self, GError **error) {
  g_autoptr(GError) fault = NULL;
  g_autoptr(NpuPlan) plan = plan_contract(self, TRUE, &fault);

  return plan || npu_fail(error, fault->code, "%s: these heads will not do\n%s\n" NAME_HINT,
                          self->document->name, fault->message);
}

NpuCalibration *npu_calibration_new(const gchar *manifest, const gchar *const *heads,
                                    GError **error) {
  g_autoptr(NpuCalibration) self = g_new0(NpuCalibration, 1);

  self->source = npu_plan_load_document(manifest, &self->document, error);
  if (!self->source)
    return NULL;
  self->contract.source = self->document;
  self->contract.table = npu_plan_get_table(self->source);
  if (!check_source(self, error) || !(heads ? take_heads(self, heads, error) : cut(self, error)))
    return NULL;
  self->plan = plan_contract(self, FALSE, error);
  if (!self->plan)
    return NULL;
  describe_heads(self);
  return check_decodable(self, error) ? g_steal_pointer(&self) : NULL;
}

void npu_calibration_free(NpuCalibration *self) {
  g_clear_pointer(&self->plan, npu_plan_unref);
  g_clear_pointer(&self->source, npu_plan_unref);
  g_clear_pointer(&self->document, npu_document_free);
  g_free(self);
}

NpuPlan *npu_calibration_get_plan(const NpuCalibration *self) {
  return self->plan;
}

static gboolean widen(NpuHeadRange *head, const guint8 *bytes, guint64 count, GError **error) {
  for (guint64 i = 0; i < count; i++) {
    gfloat value;

    memcpy(&value, bytes + i * sizeof value, sizeof value);
    if (!isfinite(value))
      return npu_fail(error, NPU_ERROR_INVALID,
                      "\"%s\" holds a value that is not finite, so has no range", head->name);
    head->low = MIN(head->low, value);
    head->high = MAX(head->high, value);
  }
  return TRUE;
}

gboolean npu_calibration_add_frame(NpuCalibration *self, gconstpointer data, gsize size,
                                   GError **error) {
  const NpuStageTable *table = npu_plan_get_table(self->plan);
  const SimaPluginStageSpec *last = &table->stages[table->stages_len - 1];
  gsize offset = 0;

  for (guint i = 0; i < self->contract.n_heads; i++) {
    const sima_ev_tensor_desc *desc = &last->logical_outputs[i].desc;

    g_return_val_if_fail(offset + desc->storage.nbytes <= size, FALSE);
    if (desc->dtype == SIMA_EV_DTYPE_FP32 &&
        !widen(&self->contract.heads[i], (const guint8 *)data + offset, npu_tensor_count(desc),
               error))
      return FALSE;
    offset += desc->storage.nbytes;
  }
  self->frames++;
  return TRUE;
}

gchar *npu_calibration_finish(const NpuCalibration *self, GError **error) {
  g_autofree gchar *text = npu_contract_write(&self->contract, TRUE);
  g_autoptr(NpuPlan) plan = self->frames > 0 ? plan_text(text, error) : NULL;

  if (self->frames == 0)
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "there were no frames to calibrate on");
  if (!plan)
    return NULL;

  GString *out = g_string_new(NULL);
  npu_write_comment(
      out, "An int8, tiled contract on the emulator, calibrated on %" G_GUINT64_FORMAT " frame%s.",
      self->frames, self->frames == 1 ? "" : "s");
  npu_write_comment(out, "Preprocessing writes the tiles and decoding reads them. With \"fuse: "
                         "none\", npuquanttess and");
  npu_write_comment(out, "npudetessdequant do, with the same results.");
  return g_string_free(g_string_append(out, text), FALSE);
}
