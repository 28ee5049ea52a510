/* Requests that several users of a model share, on an engine that runs only when it is let. */
#include "runtime/model/batch.h"
#include "runtime/model/queue.h"
#include "tests/model/helpers.h"

#define AN_HOUR ((gint64)3600 * G_USEC_PER_SEC)

typedef struct {
  _Alignas(16) gfloat input[SPY_WIDTH];
  gfloat output[SPY_WIDTH];
  NpuJob *job;
} Task;

static Spy *spy;

static void set_up(void) {
  spy = use_spy();
}

static NpuModel *join(guint size, gint64 wait_us) {
  NpuModel *model = new_model(NULL, "spy", "lanes=1");
  assert_ok(npu_model_set_input_shape(model, 0, SIZES(1, SPY_WIDTH), &error));
  assert_ok(npu_model_resolve_outputs(model, &error));
  assert_ok(npu_model_launch(model, &error));
  ck_assert_uint_eq(npu_model_set_batching(model, size, wait_us), size);
  spy->n_runs = 0;
  return model;
}

static void submit(Task *task, NpuModel *model, gfloat value) {
  *task = (Task){.input = {value, 0, 0, -value}};
  sima_ev_tensor_desc input = WRAP(task->input, FP32, NULL, 1, 4);
  sima_ev_tensor_desc output = WRAP(task->output, FP32, NULL, 1, 4);
  assert_ok(task->job = npu_job_new(model, &input, 1, &output, 1, &error));
  npu_job_allow_batching(task->job, 1);
  npu_job_allow_early_end(task->job);
  assert_ok(npu_job_submit(task->job, NPU_FOREVER, &error));
}

static void finish(Task *task, guint fill) {
  assert_ok(npu_job_finish(task->job, &error));
  ck_assert_mem_eq(task->output, task->input, sizeof task->input);
  ck_assert_uint_eq(npu_job_get_batch_fill(task->job), fill);
  npu_job_unref(task->job);
}

static void finish_stopped(Task *task, gint code, const gchar *text) {
  assert_fails(npu_job_finish(task->job, &error), code, text);
  npu_job_unref(task->job);
}

START_TEST(users_fill_one_request) {
  g_autoptr(NpuModel) a = join(3, AN_HOUR), b = join(3, AN_HOUR);
  Task tasks[3];
  for (guint i = 0; i < 3; i++)
    submit(&tasks[i], i == 1 ? b : a, 1 + i);
  for (guint i = 0; i < 3; i++)
    finish(&tasks[i], 3);
  ck_assert_uint_eq(spy->n_runs, 1);
  ck_assert_int_eq(spy->runs[0].batch, 3);
  ck_assert_uint_eq(spy->n_loads, 1);
}
END_TEST

START_TEST(a_partial_batch_runs_at_its_time) {
  g_autoptr(NpuModel) model = join(8, 30000);
  gint64 start = g_get_monotonic_time();
  Task task;
  submit(&task, model, 1);
  finish(&task, 1);
  ck_assert_int_ge(g_get_monotonic_time() - start, 30000);
  ck_assert_ptr_eq(spy->runs[0].input, task.input);
}
END_TEST

START_TEST(a_partial_batch_holds_up_no_other_user_and_can_be_hurried) {
  g_autoptr(NpuModel) patient = join(8, AN_HOUR), plain = join(1, AN_HOUR);
  Task tasks[3];
  submit(&tasks[0], patient, 1);
  submit(&tasks[1], patient, 2);
  submit(&tasks[2], plain, 3);
  finish(&tasks[2], 1);
  ck_assert(!npu_job_wait(tasks[0].job, 0));
  npu_job_hurry(tasks[1].job);
  finish(&tasks[0], 2);
  finish(&tasks[1], 2);
}
END_TEST

/* One user has six jobs waiting before the other has any. */
START_TEST(a_batch_takes_from_each_user_in_turn) {
  g_autoptr(NpuModel) eager = join(4, AN_HOUR), late = join(4, AN_HOUR), plain = join(1, 0);
  Task first, many[6], few[2];
  spy->gated = TRUE;
  submit(&first, plain, 0);
  spy_wait_for(spy, &spy->n_runs, 1);
  for (guint i = 0; i < 6; i++)
    submit(&many[i], eager, 10 + i);
  for (guint i = 0; i < 2; i++)
    submit(&few[i], late, 20 + i);
  spy_allow(spy, 2);
  finish(&first, 1);
  for (guint i = 0; i < 2; i++) {
    finish(&few[i], 4);
    finish(&many[i], 4);
  }
  spy_allow(spy, 1);
  for (guint i = 2; i < 6; i++)
    finish(&many[i], 4);
}
END_TEST

START_TEST(no_batch_is_larger_than_a_user_allows) {
  g_autoptr(NpuModel) large = join(8, AN_HOUR), small = join(2, AN_HOUR);
  Task tasks[2];
  submit(&tasks[0], large, 1);
  submit(&tasks[1], small, 2);
  finish(&tasks[0], 2);
  finish(&tasks[1], 2);
}
END_TEST

START_TEST(a_cancelled_job_leaves_its_batch_running) {
  g_autoptr(NpuModel) a = join(2, AN_HOUR), b = join(2, AN_HOUR);
  Task tasks[2];
  spy->gated = TRUE;
  submit(&tasks[0], a, 1);
  submit(&tasks[1], b, 2);
  spy_wait_for(spy, &spy->n_runs, 1);
  npu_job_cancel(tasks[_i].job);
  finish_stopped(&tasks[_i], NPU_ERROR_CANCELLED, "cancelled");
  spy_allow(spy, 1);
  finish(&tasks[1 - _i], 2);
  assert_ok(npu_model_dispose(_i ? b : a, NPU_FOREVER, &error));
}
END_TEST

START_TEST(a_batch_that_nobody_wants_is_interrupted) {
  g_autoptr(NpuModel) model = join(2, AN_HOUR);
  Task tasks[2];
  spy->gated = TRUE;
  submit(&tasks[0], model, 1);
  submit(&tasks[1], model, 2);
  spy_wait_for(spy, &spy->n_runs, 1);
  assert_ok(npu_model_dispose(model, NPU_FOREVER, &error));
  finish_stopped(&tasks[0], NPU_ERROR_CANCELLED, "cancelled");
  finish_stopped(&tasks[1], NPU_ERROR_CANCELLED, "cancelled");
}
END_TEST

START_TEST(a_job_may_end_before_a_deaf_engine_does) {
  g_autoptr(NpuModel) model = join(1, 0);
  static Task task;
  spy->gated = spy->deaf = TRUE;
  submit(&task, model, 1);
  spy_wait_for(spy, &spy->n_runs, 1);
  npu_job_cancel(task.job);
  finish_stopped(&task, NPU_ERROR_CANCELLED, "cancelled");
  assert_fails(npu_model_dispose(model, 1000, &error), NPU_ERROR_TIMED_OUT, "stalled");
  spy_allow(spy, 1);
  spy_wait_for(spy, &spy->n_unloads, 1);
}
END_TEST

START_TEST(users_share_the_depth_that_fills_the_batches) {
  g_autoptr(NpuModel) a = join(8, 0);
  g_autoptr(NpuModel) b = join(8, 0);
  Task task;
  ck_assert_uint_eq(npu_model_get_share(a, NULL), 8);
  ck_assert_uint_eq(npu_model_get_share(a, &(guint){0}), 16);
  spy->gated = TRUE;
  submit(&task, b, 1);
  ck_assert_uint_eq(npu_model_get_share(a, &(guint){0}), 8);
  spy_allow(spy, 1);
  finish(&task, 1);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("batch");
  tcase_add_checked_fixture(tcase, set_up, NULL);
  tcase_add_test(tcase, users_fill_one_request);
  tcase_add_test(tcase, a_partial_batch_runs_at_its_time);
  tcase_add_test(tcase, a_partial_batch_holds_up_no_other_user_and_can_be_hurried);
  tcase_add_test(tcase, a_batch_takes_from_each_user_in_turn);
  tcase_add_test(tcase, no_batch_is_larger_than_a_user_allows);
  tcase_add_loop_test(tcase, a_cancelled_job_leaves_its_batch_running, 0, 2);
  tcase_add_test(tcase, a_batch_that_nobody_wants_is_interrupted);
  tcase_add_test(tcase, a_job_may_end_before_a_deaf_engine_does);
  tcase_add_test(tcase, users_share_the_depth_that_fills_the_batches);
  return test_run("batch", tcase);
}
