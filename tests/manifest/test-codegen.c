/* The generated tables equal the planned ones. */
#include <math.h>

#include "manifest/table/schema.h"
#include "tests/manifest/plans.h"

#include "board-table.h"
#include "described-table.h"
#include "detector-table.h"
#include "graph-table.h"

static const struct {
  const gchar *name;
  const NpuStageTable *table;
} samples[] = {{"board", &board_table},
               {"described", &described_table},
               {"detector", &detector_table},
               {"graph", &graph_table}};

START_TEST(generated_equals_planned) {
  g_autoptr(NpuPlan) planned = plan_sample(samples[_i].name);
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuPlan) compiled = npu_plan_new_static(samples[_i].table, &error);
  const NpuStageTable *ours = npu_plan_get_table(planned);

  assert_no_error(error);
  npu_table_equal(ours, npu_plan_get_table(compiled), &error);
  assert_no_error(error);
  /* The comparison and the generator share one list of fields, which this does not use. */
  for (guint i = 0; i < ours->stages_len; i++) {
    const SimaPluginStageSpec *a = &ours->stages[i];
    const SimaPluginStageSpec *b = &samples[_i].table->stages[i];

    for (guint j = 0; j < a->logical_outputs_len; j++)
      ck_assert_mem_eq(&a->logical_outputs[j].desc, &b->logical_outputs[j].desc,
                       sizeof(sima_ev_tensor_desc));
    for (guint j = 0; j < a->logical_inputs_len; j++)
      ck_assert_mem_eq(&a->logical_inputs[j].desc, &b->logical_inputs[j].desc,
                       sizeof(sima_ev_tensor_desc));
  }
}
END_TEST

START_TEST(text_and_floats_survive) {
  const SimaPluginProcessCvuStagePayload *picture = &graph_table.stages[0].payload.processcvu;

  ck_assert_str_eq(graph_table.name, "*/ \"graph\" ?\?/ %s \\");
  ck_assert_str_eq(detector_table.stages[2].payload.boxdecode.labels[1], "*/ ?\?! %n");
  ck_assert_str_eq(detector_table.stages[2].payload.boxdecode.labels[2], "猫");
  ck_assert(picture->mean[0] == 0x1p-149F && signbit(picture->mean[1]));
  ck_assert(picture->mean[2] == G_MINFLOAT && picture->std[2] == 1.0F / 3);
}
END_TEST

START_TEST(a_description_is_compiled) {
  const SimaPluginBoxDecodeStagePayload *payload = &described_table.stages[0].payload.boxdecode;
  const NpuHeadPart *size = &payload->heads[0].parts[1];

  ck_assert_str_eq(payload->ignore[0], "features");
  ck_assert_str_eq(payload->heads[1].outputs[1], "scores16");
  ck_assert(size->kind == NPU_HEAD_PART_SIZE && size->activation == NPU_ACTIVATION_EXP);
  ck_assert(size->variance == 0.2F && size->units == NPU_UNITS_ANCHORS);
}
END_TEST

START_TEST(comparison_names_the_field) {
  SimaPluginStageSpec stages[3];
  NpuStageTable changed = detector_table;
  g_autoptr(GError) error = NULL;

  memcpy(stages, detector_table.stages, sizeof stages);
  stages[2].payload.boxdecode.nms_iou = nextafterf(stages[2].payload.boxdecode.nms_iou, 1);
  changed.stages = stages;
  ck_assert(!npu_table_equal(&detector_table, &changed, &error));
  ck_assert_str_eq(error->message, "the tables differ in stages[2].payload.boxdecode.nms_iou");
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("codegen");

  tcase_add_loop_test(tcase, generated_equals_planned, 0, G_N_ELEMENTS(samples));
  tcase_add_test(tcase, text_and_floats_survive);
  tcase_add_test(tcase, a_description_is_compiled);
  tcase_add_test(tcase, comparison_names_the_field);
  return test_run("codegen", tcase);
}
