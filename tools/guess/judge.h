/* Tests ways to read one model's outputs, by running it on our pictures and on the user's. */
#pragma once

#include <npu/plan.h>

#include "tools/guess/pictures.h"
#include "tools/guess/verdict.h"

/* Of the user's pictures; more are not looked at. */
#define NPU_TRIAL_MAX_PICTURES 3

typedef struct NpuJudge NpuJudge;

/* @pictures, of NpuPicture, may be NULL, and must outlive the trial. */
NpuJudge *npu_judge_new(const GPtrArray *pictures);
/* Unloads the model, so that nothing that it has seen stays in its state. */
void npu_judge_free(NpuJudge *self);

/* The plans may differ in their preprocessing and their decoder, but in nothing else. A model that
 * cannot be run gives neither a fault nor a proof. */
NpuVerdict npu_judge_try(NpuJudge *self, const NpuPlan *plan);

/* Whether two decoders give the same results, with the preprocessing of the first plan. */
gboolean npu_judge_agree(NpuJudge *self, const NpuPlan *first, const NpuPlan *second);

/* Why the model could not be run, or NULL. */
const GError *npu_judge_get_failure(const NpuJudge *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuJudge, npu_judge_free)
