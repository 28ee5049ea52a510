/* Gives a draft the settings that go with a type of decoder. */
#pragma once

#include "tools/guess/draft.h"

/* Takes the family's habits, and then what the files say over them. @type may be NULL. */
void npu_draft_set_type(NpuDraft *self, const gchar *type, const gchar *why);

/* The same, and plans the draft. NULL if the type does not fit. */
NpuPlan *npu_draft_try_type(NpuDraft *self, const gchar *type, const gchar *why);

/* Of a plan that npu_draft_try_type() gave. */
const SimaPluginBoxDecodeStagePayload *npu_plan_get_decoder(const NpuPlan *plan);

/* Whether the decoder's boxes are sized by anchors that neither the model nor its shapes give. */
gboolean npu_plan_needs_anchors(const NpuPlan *plan);
/* The usual ones, which it would take, as YAML. */
gchar *npu_plan_write_anchors(const NpuPlan *plan);
