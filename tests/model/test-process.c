/* Models in a process that is paused or forked, and what they log. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/model/queue.h"
#include "runtime/model/zeros.h"
#include "tests/model/helpers.h"

#define TIMEOUT_US G_USEC_PER_SEC

static _Alignas(16) gfloat input[SPY_WIDTH] = {7}, output[SPY_WIDTH];

static NpuJob *new_job(NpuModel *model) {
  sima_ev_tensor_desc from = WRAP(input, FP32, NULL, 1, 4), to = WRAP(output, FP32, NULL, 1, 4);
  NpuJob *job;
  assert_ok(job = npu_job_new(model, &from, 1, &to, 1, &error));
  return job;
}

static void wait_for_child(pid_t child) {
  gint status;
  ck_assert_int_eq(waitpid(child, &status, 0), child);
  ck_assert_int_eq(status, 0);
}

static void stop_this_process(gulong microseconds) {
  pid_t parent = getpid(), child = fork();
  if (child == 0) {
    kill(parent, SIGSTOP);
    g_usleep(microseconds);
    _exit(kill(parent, SIGCONT));
  }
  wait_for_child(child);
}

START_TEST(a_pause_is_not_an_engines_time_out) {
  Spy *spy = use_spy();
  spy->gated = TRUE;
  g_autoptr(NpuModel) model = launch_model(NULL, "spy", "lanes=1");
  NpuJob *jobs[] = {new_job(model), new_job(model), new_job(model)};
  for (guint i = 0; i < G_N_ELEMENTS(jobs); i++) {
    /* The last is an application's own deadline, which is a time on the clock. */
    if (i < 2)
      npu_job_allow_early_end(jobs[i]);
    npu_job_set_deadline(jobs[i], g_get_monotonic_time() + TIMEOUT_US);
    assert_ok(npu_job_submit(jobs[i], NPU_FOREVER, &error));
  }
  spy_wait_for(spy, &spy->n_runs, 1);
  stop_this_process(TIMEOUT_US + TIMEOUT_US / 4);

  assert_fails(npu_job_finish(jobs[2], &error), NPU_ERROR_TIMED_OUT, "deadline");
  spy_allow(spy, 1);
  assert_ok(npu_job_finish(jobs[0], &error));
  /* An engine that really hangs is still found out. */
  assert_fails(npu_job_finish(jobs[1], &error), NPU_ERROR_TIMED_OUT, "deadline");
  for (guint i = 0; i < G_N_ELEMENTS(jobs); i++)
    npu_job_unref(jobs[i]);
}
END_TEST

static void run_in_child(NpuModel *inherited) {
  g_autoptr(NpuJob) refused = new_job(inherited);
  assert_fails(npu_job_submit(refused, NPU_FOREVER, &error), NPU_ERROR_STATE, "forked");
  g_autoptr(NpuModel) model = launch_model(NULL, "spy", "lanes=1");
  g_autoptr(NpuJob) job = new_job(model);
  assert_ok(npu_job_submit(job, NPU_FOREVER, &error) && npu_job_finish(job, &error));
  assert_ok(npu_model_dispose(inherited, NPU_FOREVER, &error));
}

START_TEST(the_child_of_a_fork_loads_its_own_copy) {
  Spy *spy = use_spy();
  g_autoptr(NpuModel) model = launch_model(NULL, "spy", "lanes=1");
  pid_t child = fork();
  if (child == 0) {
    run_in_child(model);
    _exit(spy->n_loads == 2 && spy->n_unloads == 1 && output[0] == 7 ? 0 : 1);
  }
  wait_for_child(child);
  g_autoptr(NpuJob) job = new_job(model);
  assert_ok(npu_job_submit(job, NPU_FOREVER, &error) && npu_job_finish(job, &error));
}
END_TEST

START_TEST(a_trial_is_not_counted_and_has_a_time_out) {
  Spy *spy = use_spy();
  g_autoptr(NpuModel) model = new_model(NULL, "spy", "lanes=1");
  NpuModelStats stats;
  assert_ok(npu_model_set_input_shape(model, 0, SIZES(1, 4), &error));
  assert_ok(npu_model_launch(model, &error) && npu_model_try(model, NPU_FOREVER, &error));
  npu_model_get_stats(model, &stats);
  ck_assert_uint_eq(spy->n_runs, 1);
  ck_assert_uint_eq(stats.completed, 0);

  spy->gated = TRUE;
  assert_fails(npu_model_try(model, 1000, &error), NPU_ERROR_TIMED_OUT, "deadline");
}
END_TEST

static void collect(const gchar *domain, GLogLevelFlags level, const gchar *text, gpointer log) {
  g_string_append_printf(log, "%s\n", text);
}

START_TEST(decisions_are_logged) {
  g_autoptr(GString) log = g_string_new(NULL);
  guint handler = g_log_set_handler("npu", G_LOG_LEVEL_DEBUG, collect, log);
  use_spy();
  NpuModel *first = launch_model(NULL, "spy", "lanes=3");
  npu_model_unref(launch_model(NULL, "spy", "lanes=3"));
  npu_model_unref(first);
  g_log_remove_handler("npu", handler);

  assert_contains(log->str, "on engine spy, device first");
  assert_contains(log->str, "with 3 lanes");
  assert_contains(log->str, "that copy is shared");
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("process");
  tcase_add_test(tcase, a_pause_is_not_an_engines_time_out);
/* ThreadSanitizer lets no child of a threaded process start a thread. */
#ifndef __SANITIZE_THREAD__
  tcase_add_test(tcase, the_child_of_a_fork_loads_its_own_copy);
#endif
  tcase_add_test(tcase, a_trial_is_not_counted_and_has_a_time_out);
  tcase_add_test(tcase, decisions_are_logged);
  return test_run("process", tcase);
}
