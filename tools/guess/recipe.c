#include "tools/guess/recipe.h"

#include "manifest/read/tensor.h"
#include "runtime/stage/row.h"
#include "tools/emit/write.h"
#include "tools/guess/exporters.h"
#include "tools/guess/levels.h"
#include "tools/guess/runner.h"

void npu_draft_set_type(NpuDraft *self, const gchar *type, const gchar *why) {
  gint64 widest = 0;

  for (guint i = 0; i < npu_model_get_n_tensors(self->model, NPU_OUTPUT); i++)
    widest = MAX(widest, npu_usual_get_width(npu_model_get_tensor(self->model, NPU_OUTPUT, i)));
  self->type = type;
  self->why_type = why;
  self->priors = NULL;
  self->usual = npu_usual_find(type, &self->shape, widest);
  self->preprocess = npu_usual_preprocess(self->usual);
  self->why_color = self->why_resize = self->why_scaling = self->why_levels =
      type ? npu_draft_printf(self, NPU_GUESS "usual for %s", type) : NPU_GUESS "the commonest";
  if (npu_shape_get(&self->shape, SIMA_EV_AXIS_C) == 1) {
    self->preprocess.color = NPU_COLOR_GRAY;
    self->preprocess.crop_fraction = 0;
    self->why_color = "the input has one channel";
    npu_levels_apply(npu_levels_get(NPU_LEVELS_UNIT), &self->preprocess);
  }
  npu_draft_read_exporter_preprocess(self);
  npu_draft_read_levels(self);
}

NpuPlan *npu_draft_try_type(NpuDraft *self, const gchar *type, const gchar *why) {
  NpuPlan *plan = NULL;

  npu_draft_set_type(self, type, why);
  self->priors = g_str_equal(type, "ssd") ? npu_draft_find_priors(self) : NULL;
  if (self->priors)
    plan = npu_draft_plan(self, NULL);
  if (plan)
    return plan;
  self->priors = NULL;
  return npu_draft_plan(self, NULL);
}

const SimaPluginBoxDecodeStagePayload *npu_plan_get_decoder(const NpuPlan *plan) {
  return &npu_stage_find(npu_plan_get_table(plan), "decode")->payload.boxdecode;
}

gboolean npu_plan_needs_anchors(const NpuPlan *plan) {
  const SimaPluginBoxDecodeStagePayload *payload = npu_plan_get_decoder(plan);

  return payload->box_units == NPU_BOX_UNITS_OFFSETS &&
         (g_str_has_prefix(payload->decode_type, "yolov5") ||
          g_str_has_prefix(payload->decode_type, "yolov7"));
}

gchar *npu_plan_write_anchors(const NpuPlan *plan) {
  NpuStages stages;
  g_autoptr(NpuDecoder) decoder =
      npu_stages_find(&stages, plan) ? npu_stages_new_decoder(&stages) : NULL;
  SimaPluginBoxDecodeStagePayload payload = *npu_plan_get_decoder(plan);
  GString *text = g_string_new(NULL);

  if (decoder && npu_decoder_write_description(decoder, &payload))
    npu_write_field(text, npu_field_find(npu_decode_fields, "anchors"), &payload);
  return g_string_free(text, text->len == 0);
}
