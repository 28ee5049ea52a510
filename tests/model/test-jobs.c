/* The job engine, on an engine that runs only when the test lets it. */
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>

#include "runtime/model/big-cores.h"
#include "runtime/model/cores.h"
#include "tests/model/helpers.h"

#define SUCCEEDED (-1)

typedef struct {
  _Alignas(16) gfloat input[SPY_WIDTH];
  gfloat output[SPY_WIDTH];
  NpuJob *job;
  atomic_int n_calls, n_destroys, code;
} Task;

static Spy *spy;

static void set_up(void) {
  spy = use_spy();
  spy->gated = TRUE;
}

static void on_end(NpuJob *job, const GError *error, gpointer data) {
  Task *task = data;
  task->code = error ? error->code : SUCCEEDED;
  task->n_calls++;
}

static void on_destroy(gpointer data) {
  ((Task *)data)->n_destroys++;
}

static NpuJob *prepare(Task *task, NpuModel *model, gfloat value) {
  *task = (Task){.input = {value}};
  sima_ev_tensor_desc input = WRAP(task->input, FP32, NULL, 1, 4);
  sima_ev_tensor_desc output = WRAP(task->output, FP32, NULL, 1, 4);
  assert_ok(task->job = npu_job_new(model, &input, 1, &output, 1, &error));
  npu_job_set_callback(task->job, on_end, task, on_destroy);
  return task->job;
}

static void submit(NpuJob *job) {
  assert_ok(npu_job_submit(job, NPU_FOREVER, &error));
}

/* Fills the only lane. */
static void occupy(Task *task, NpuModel *model) {
  submit(prepare(task, model, 0));
  spy_wait_for(spy, &spy->n_runs, 1);
}

static void finish(Task *task, gint code) {
  ck_assert(npu_job_wait(task->job, NPU_FOREVER));
  ck_assert_int_eq(task->code, code);
  ck_assert_int_eq(task->n_calls, 1);
  ck_assert_int_eq(task->n_destroys, 1);
  ck_assert_int_eq(npu_job_finish(task->job, NULL), code == SUCCEEDED);
  if (code == SUCCEEDED)
    ck_assert_float_eq(task->output[0], task->input[0]);
  npu_job_unref(task->job);
}

static void finish_in_order(Task *tasks, guint count, const gchar *order) {
  g_autoptr(GString) seen = g_string_new("");
  spy_allow(spy, count);
  for (guint i = 0; i < count; i++)
    finish(&tasks[i], SUCCEEDED);
  for (guint i = 0; i < count; i++)
    g_string_append_printf(seen, "%d", (gint)spy->runs[i].first);
  ck_assert_str_eq(seen->str, order);
}

START_TEST(a_job_is_a_future_with_a_callback_and_a_descriptor) {
  g_autoptr(NpuModel) model = launch_model(NULL, "spy", "lanes=1");
  Task task;
  NpuJob *job = prepare(&task, model, 5);
  assert_fails(npu_job_finish(job, &error), NPU_ERROR_STATE, "not been submitted");
  submit(job);
  assert_fails(npu_job_submit(job, 0, &error), NPU_ERROR_STATE, "already been submitted");
  struct pollfd ended = {npu_job_get_fd(job, NULL), POLLIN};
  ck_assert(!npu_job_wait(job, 0) && !npu_job_wait(job, 1000));
  ck_assert_int_eq(poll(&ended, 1, 0), 0);
  spy_allow(spy, 1);
  ck_assert_int_eq(poll(&ended, 1, -1), 1);
  npu_job_cancel(job);
  finish(&task, SUCCEEDED);
  ck_assert_ptr_eq(spy->runs[0].input, task.input);
  ck_assert_ptr_eq(spy->runs[0].output, task.output);
}
END_TEST

START_TEST(a_job_that_is_never_submitted_is_only_destroyed) {
  g_autoptr(NpuModel) model = launch_model(NULL, "spy", "");
  Task task;
  npu_job_unref(prepare(&task, model, 0));
  ck_assert(task.n_calls == 0 && task.n_destroys == 1);
}
END_TEST

START_TEST(a_cancelled_job_may_hold_the_last_reference_to_its_model) {
  g_autoptr(NpuModel) other = launch_model(NULL, "spy", "lanes=1");
  NpuModel *model = launch_model(NULL, "spy", "lanes=1");
  Task running, waiting;
  occupy(&running, other);
  g_autoptr(NpuJob) job = prepare(&waiting, model, 1);
  npu_job_set_callback(job, NULL, model, (GDestroyNotify)npu_model_unref);
  submit(job);
  npu_job_cancel(job);
  assert_fails(npu_job_finish(job, &error), NPU_ERROR_CANCELLED, "cancelled");
  spy_allow(spy, 1);
  finish(&running, SUCCEEDED);
}
END_TEST

START_TEST(lanes_run_at_once) {
  g_autoptr(NpuModel) model = launch_model(NULL, "spy", "lanes=3");
  Task tasks[4];
  ck_assert_uint_eq(npu_model_get_depth(model), 6);
  for (guint i = 0; i < 4; i++)
    submit(prepare(&tasks[i], model, i));
  spy_wait_for(spy, &spy->n_runs, 3);
  ck_assert_uint_eq(1 << spy->runs[0].lane | 1 << spy->runs[1].lane | 1 << spy->runs[2].lane, 7);
  spy_allow(spy, 4);
  for (guint i = 0; i < 4; i++)
    finish(&tasks[i], SUCCEEDED);
}
END_TEST

START_TEST(the_queue_is_bounded) {
  g_autoptr(NpuModel) model = new_model(NULL, "spy", "lanes=1");
  Task tasks[3];
  assert_ok(npu_model_set_queue_size(model, 2, &error) && npu_model_launch(model, &error));
  occupy(&tasks[0], model);
  submit(prepare(&tasks[1], model, 1));
  prepare(&tasks[2], model, 2);
  assert_fails(npu_job_submit(tasks[2].job, 1000, &error), NPU_ERROR_TIMED_OUT, "full, with 2");
  spy_allow(spy, 1);
  submit(tasks[2].job);
  finish_in_order(tasks, 3, "012");
}
END_TEST

START_TEST(priority_comes_first_and_then_the_deadline) {
  g_autoptr(NpuModel) model = launch_model(NULL, "spy", "lanes=1");
  g_autoptr(NpuModel) other = launch_model(NULL, "spy", "lanes=1");
  gint64 later = g_get_monotonic_time() + 1000 * G_TIME_SPAN_SECOND;
  Task tasks[7];
  occupy(&tasks[0], model);
  for (guint i = 1; i < 7; i++)
    prepare(&tasks[i], i == 1 ? other : model, i);
  npu_job_set_priority(tasks[1].job, -1);
  npu_job_set_deadline(tasks[3].job, later + 1);
  npu_job_set_deadline(tasks[4].job, later);
  npu_job_set_priority(tasks[5].job, 1);
  for (guint i = 1; i < 7; i++)
    submit(tasks[i].job);
  finish_in_order(tasks, 7, "0543261");
}
END_TEST

START_TEST(users_share_one_copy_and_take_turns) {
  NpuModel *models[3];
  Task tasks[9];
  for (guint i = 0; i < 3; i++)
    models[i] = launch_model(NULL, "spy", i ? "lanes=1 tag=a" : "tag=a lanes=1");
  ck_assert_uint_eq(spy->n_loads, 1);
  occupy(&tasks[0], models[0]);
  for (guint i = 1; i < 9; i++)
    submit(prepare(&tasks[i], models[i / 3], i));
  finish_in_order(tasks, 9, "063174285");

  npu_model_unref(launch_model(NULL, "spy", "lanes=1 tag=b"));
  ck_assert(spy->n_loads == 2 && spy->n_unloads == 1);
  for (guint i = 0; i < 3; i++) {
    npu_model_unref(models[i]);
    ck_assert_uint_eq(spy->n_unloads, i < 2 ? 1 : 2);
  }
}
END_TEST

/* The first user has had three turns when the second is ready. */
START_TEST(a_user_makes_up_for_missed_turns) {
  g_autoptr(NpuModel) first = launch_model(NULL, "spy", "lanes=1");
  g_autoptr(NpuModel) second = launch_model(NULL, "spy", "lanes=1");
  Task tasks[8];
  occupy(&tasks[0], first);
  for (guint i = 1; i < 4; i++)
    submit(prepare(&tasks[i], first, i));
  spy_allow(spy, 2);
  spy_wait_for(spy, &spy->n_runs, 3);
  for (guint i = 4; i < 8; i++)
    submit(prepare(&tasks[i], second, i));
  finish_in_order(tasks, 8, "01245637");
}
END_TEST

START_TEST(planning_and_then_running_load_once) {
  spy->gated = FALSE;
  NpuModel *planner = new_model(NULL, "spy", "");
  ck_assert_uint_eq(spy->n_loads, 0);
  assert_ok(npu_model_set_input_shape(planner, 0, SIZES(3, 4), &error));
  assert_ok(npu_model_resolve_outputs(planner, &error));
  assert_form(npu_model_get_tensor(planner, NPU_OUTPUT, 0), "float32 [3,4]");
  npu_model_unref(planner);
  npu_model_unref(launch_model(NULL, "spy", ""));
  ck_assert(spy->n_loads == 1 && spy->n_unloads == 1);
}
END_TEST

START_TEST(few_unlaunched_copies_are_kept) {
  spy->gated = FALSE;
  for (guint i = 0; i < 7; i++) {
    g_autofree gchar *options = g_strdup_printf("tag=%u", i);
    g_autoptr(NpuModel) model = new_model(NULL, "spy", options);
    assert_ok(npu_model_set_input_shape(model, 0, SIZES(1, 4), &error) &&
              npu_model_resolve_outputs(model, &error));
  }
  ck_assert_uint_eq(spy->n_loads - spy->n_unloads, 4);
}
END_TEST

START_TEST(jobs_are_cancelled_waiting_or_running) {
  g_autoptr(NpuModel) model = launch_model(NULL, "spy", "lanes=1");
  Task tasks[3];
  occupy(&tasks[0], model);
  submit(prepare(&tasks[1], model, 1));
  submit(prepare(&tasks[2], model, 2));
  npu_job_cancel(tasks[1].job);
  ck_assert_int_eq(tasks[1].n_calls, 1);
  npu_job_cancel(tasks[1].job);
  npu_job_cancel(tasks[0].job);
  finish(&tasks[0], NPU_ERROR_CANCELLED);
  finish(&tasks[1], NPU_ERROR_CANCELLED);
  spy_allow(spy, 1);
  finish(&tasks[2], SUCCEEDED);

  NpuModelStats stats;
  npu_model_get_stats(model, &stats);
  ck_assert(spy->n_runs == 2 && stats.completed == 1 && stats.cancelled == 2 && stats.failed == 0);
}
END_TEST

START_TEST(deadlines_stop_jobs_waiting_or_running) {
  g_autoptr(NpuModel) model = launch_model(NULL, "spy", "lanes=1");
  Task tasks[3];
  occupy(&tasks[0], model);
  npu_job_set_deadline(prepare(&tasks[1], model, 1), g_get_monotonic_time() + 1000);
  submit(tasks[1].job);
  finish(&tasks[1], NPU_ERROR_TIMED_OUT);
  spy_allow(spy, 1);
  finish(&tasks[0], SUCCEEDED);
  ck_assert_uint_eq(spy->n_runs, 1);

  npu_job_set_deadline(prepare(&tasks[2], model, 2), g_get_monotonic_time() + 50000);
  submit(tasks[2].job);
  finish(&tasks[2], NPU_ERROR_TIMED_OUT);
}
END_TEST

START_TEST(disposing_ends_its_own_jobs_only) {
  g_autoptr(NpuModel) model = launch_model(NULL, "spy", "lanes=1");
  g_autoptr(NpuModel) other = launch_model(NULL, "spy", "lanes=1");
  Task tasks[3], late;
  occupy(&tasks[0], model);
  submit(prepare(&tasks[1], model, 1));
  submit(prepare(&tasks[2], other, 2));
  prepare(&late, model, 3);
  assert_ok(npu_model_dispose(model, NPU_FOREVER, &error) && npu_model_dispose(model, 0, &error));
  ck_assert(tasks[0].n_destroys == 1 && tasks[1].n_destroys == 1 && !npu_model_is_launched(model));
  assert_fails(npu_job_submit(late.job, 0, &error), NPU_ERROR_STATE, "disposed");
  npu_job_unref(late.job);
  spy_allow(spy, 1);
  for (guint i = 0; i < 3; i++)
    finish(&tasks[i], i < 2 ? NPU_ERROR_CANCELLED : SUCCEEDED);
}
END_TEST

static gpointer dispose_briefly(gpointer model) {
  npu_model_dispose(model, 50000, NULL);
  return NULL;
}

START_TEST(a_second_dispose_waits_for_the_first) {
  spy->deaf = TRUE;
  g_autoptr(NpuModel) model = launch_model(NULL, "spy", "lanes=1");
  Task task;
  occupy(&task, model);
  GThread *first = g_thread_new("first", dispose_briefly, model);
  while (npu_model_is_launched(model))
    g_thread_yield();
  assert_ok(npu_model_dispose(model, 0, &error));
  ck_assert_int_eq(task.n_calls, 1);
  g_thread_join(first);
  spy_allow(spy, 1);
  spy_wait_for(spy, &spy->n_unloads, 1);
  finish(&task, NPU_ERROR_TIMED_OUT);
}
END_TEST

START_TEST(a_stalled_engine_does_not_hold_up_disposing) {
  spy->deaf = TRUE;
  NpuModel *model = launch_model(NULL, "spy", "lanes=1");
  NpuModel *bystander = launch_model(NULL, "spy", "lanes=1");
  Task task;
  occupy(&task, model);
  assert_fails(npu_model_dispose(model, 1000, &error), NPU_ERROR_TIMED_OUT, "has stalled");
  npu_model_unref(model);
  ck_assert(task.n_calls == 1 && task.n_destroys == 0);

  npu_model_unref(launch_model(NULL, "spy", "lanes=1"));
  npu_model_unref(bystander);
  ck_assert(spy->n_loads == 2 && spy->n_unloads == 1);
  spy_allow(spy, 1);
  spy_wait_for(spy, &spy->n_unloads, 2);
  finish(&task, NPU_ERROR_TIMED_OUT);
}
END_TEST

static void unref_model(gpointer model) {
  npu_model_unref(model);
}

START_TEST(a_job_may_hold_the_last_reference_to_its_model) {
  NpuModel *model = launch_model(NULL, "spy", "lanes=2");
  Task task;
  npu_job_set_callback(prepare(&task, model, 1), NULL, model, unref_model);
  submit(task.job);
  npu_job_unref(task.job);
  spy_allow(spy, 1);
  spy_wait_for(spy, &spy->n_unloads, 1);
  ck_assert_float_eq(task.output[0], 1);
}
END_TEST

START_TEST(held_buffers_give_the_engine_their_descriptors) {
  g_autoptr(NpuModel) model = launch_model(NULL, "spy", "");
  g_autoptr(NpuBufferPool) pool = npu_buffer_pool_new(NPU_MEMORY_MEMFD, 128, 1, NULL);
  NpuBuffer *buffer = npu_buffer_pool_acquire(pool, 0, NULL);
  gint fd = npu_buffer_get_fd(buffer);
  sima_ev_tensor_desc output =
      wrap_bytes(npu_buffer_get_data(buffer), 16, SIMA_EV_DTYPE_FP32, NULL, SIZES(1, 4));
  sima_ev_tensor_desc input = output;
  input.storage.storage_offset_bytes = 64;
  g_autoptr(NpuJob) job = npu_job_new(model, &input, 1, &output, 1, NULL);
  npu_job_hold_buffer(job, buffer);
  npu_buffer_unref(buffer);
  submit(job);
  ck_assert_ptr_null(npu_buffer_pool_acquire(pool, 0, NULL));
  spy_allow(spy, 1);
  assert_ok(npu_job_finish(job, &error));
  ck_assert(spy->runs[0].fd == fd && spy->runs[0].fd_offset == 64);
  g_autoptr(NpuBuffer) again = npu_buffer_pool_acquire(pool, 0, NULL);
  ck_assert_ptr_nonnull(again);
}
END_TEST

START_TEST(a_misaligned_tensor_is_staged_in_the_same_memory_each_time) {
  spy->gated = FALSE;
  g_autoptr(NpuModel) model = launch_model(NULL, "spy", "lanes=1");
  _Alignas(16) gfloat values[] = {0, 1, 2, 3, 4}, results[4];
  sima_ev_tensor_desc input = wrap_bytes(values + 1, 16, SIMA_EV_DTYPE_FP32, NULL, SIZES(1, 4));
  sima_ev_tensor_desc output = WRAP(results, FP32, NULL, 1, 4);
  for (guint i = 0; i < 2; i++)
    assert_ok(npu_model_infer(model, &input, 1, &output, 1, &error));
  ck_assert_mem_eq(results, values + 1, 16);
  ck_assert_uint_eq((guintptr)spy->runs[0].input % 16, 0);
  ck_assert_ptr_eq(spy->runs[0].input, spy->runs[1].input);
}
END_TEST

START_TEST(only_multi_mode_shares_out_a_batch) {
  g_autoptr(NpuModel) model =
      launch_model(NULL, "spy", _i ? "lanes=2 core-mode=multi" : "lanes=2 core-mode=single");
  _Alignas(16) gfloat values[5][4] = {{1}, {2}, {3}, {4}, {5}}, results[5][4];
  sima_ev_tensor_desc input = WRAP(values, FP32, NULL, 5, 4);
  sima_ev_tensor_desc output = WRAP(results, FP32, NULL, 5, 4);
  g_autoptr(NpuJob) job = npu_job_new(model, &input, 1, &output, 1, NULL);
  submit(job);
  spy_wait_for(spy, &spy->n_runs, _i + 1);
  spy_allow(spy, 2);
  assert_ok(npu_job_finish(job, &error));
  ck_assert_mem_eq(results, values, sizeof values);
  ck_assert_uint_eq(spy->n_runs, _i + 1);
  ck_assert_int_eq(MAX(spy->runs[0].batch, spy->runs[1].batch), _i ? 3 : 5);
}
END_TEST

static guint usable_cores(void) {
  g_autofree gchar *membership = NULL;
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  npu_drop_little_cores(&cpus, "/sys/devices/system/cpu");
  g_file_get_contents("/proc/self/cgroup", &membership, NULL, NULL);
  guint quota = npu_cores_read_quota(membership ? membership : "", "/sys/fs/cgroup");
  return MIN((guint)CPU_COUNT(&cpus), quota);
}

START_TEST(cores_become_lanes_or_threads) {
  g_autoptr(NpuModel) single = launch_model(NULL, "spy", "");
  ck_assert_int_eq(npu_model_get_core_mode(single), NPU_CORES_SINGLE);
  ck_assert(npu_model_get_depth(single) == 2 * usable_cores() && spy->n_threads == 1);
  g_autoptr(NpuModel) global = launch_model(NULL, "spy", "core-mode=global");
  ck_assert(npu_model_get_depth(global) == 2 && spy->n_threads == usable_cores());

  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
  g_autoptr(NpuModel) confined = launch_model(NULL, "spy", "");
  ck_assert_uint_eq(npu_model_get_depth(confined), 2);
}
END_TEST

START_TEST(work_is_pinned_to_the_chosen_cores) {
  spy->gated = FALSE;
  g_autoptr(NpuModel) model = new_model(NULL, "spy", "");
  guint n_cores, before = usable_cores();
  const guint *cores = npu_model_get_cores(model, &n_cores);
  guint last = cores[n_cores - 1];
  assert_fails(npu_model_set_cores(model, NPU_CORES_SINGLE, &(guint){last + 1}, 1, &error),
               NPU_ERROR_NOT_FOUND, "may not run on core");
  assert_ok(npu_model_set_cores(model, _i, &last, 1, &error) && npu_model_launch(model, &error));
  gfloat values[4] = {0}, results[4];
  sima_ev_tensor_desc input = WRAP(values, FP32, NULL, 1, 4);
  sima_ev_tensor_desc output = WRAP(results, FP32, NULL, 1, 4);
  assert_ok(npu_model_infer(model, &input, 1, &output, 1, &error));
  ck_assert(spy->runs[0].n_cpus == 1 && spy->runs[0].cpu == (gint)last);
  ck_assert_uint_eq(usable_cores(), before);
}
END_TEST

START_TEST(the_quota_is_the_least_of_the_groups_above) {
  g_autofree gchar *root = test_tmp_path(""), *leaf = test_tmp_path("a/b");
  g_autofree gchar *old = test_tmp_path("cpu,cpuacct");
  ck_assert(g_mkdir_with_parents(leaf, 0700) == 0 && g_mkdir_with_parents(old, 0700) == 0);
  g_free(test_write_file("a/b/cpu.max", "max 100000\n", -1));
  ck_assert_uint_eq(npu_cores_read_quota("0::/a/b\n", root), G_MAXUINT);
  g_free(test_write_file("a/cpu.max", "250000 100000\n", -1));
  ck_assert_uint_eq(npu_cores_read_quota("0::/a/b\n", root), 3);
  g_free(test_write_file("cpu,cpuacct/cpu.cfs_quota_us", "200000\n", -1));
  g_free(test_write_file("cpu,cpuacct/cpu.cfs_period_us", "100000\n", -1));
  ck_assert_uint_eq(npu_cores_read_quota("5:memory:/a\n4:cpu,cpuacct:/box\n", root), 2);
}
END_TEST

#define N_RACERS 4
#define N_RACING_JOBS 200

typedef struct {
  Task tasks[N_RACING_JOBS];
  gboolean submitted[N_RACING_JOBS];
} Racer;

static void *race(void *data) {
  Racer *racer = data;
  for (guint i = 0; i < N_RACING_JOBS; i++) {
    NpuJob *job = racer->tasks[i].job;
    if (i % 5 == 0)
      npu_job_set_deadline(job, g_get_monotonic_time() + i);
    racer->submitted[i] = npu_job_submit(job, NPU_FOREVER, NULL);
    if (i % 3 == 0)
      npu_job_cancel(racer->tasks[i / 2 + i / 3].job);
  }
  return NULL;
}

START_TEST(every_job_ends_once_whatever_races) {
  spy->gated = FALSE;
  g_autoptr(NpuModel) model = new_model(NULL, "spy", "lanes=3");
  assert_ok(npu_model_set_queue_size(model, 8, &error) && npu_model_launch(model, &error));
  g_autofree Racer *racers = g_new0(Racer, N_RACERS);
  pthread_t threads[N_RACERS];
  for (guint i = 0; i < N_RACERS * N_RACING_JOBS; i++)
    prepare(&racers[i % N_RACERS].tasks[i / N_RACERS], model, i);
  for (guint i = 0; i < N_RACERS; i++)
    pthread_create(&threads[i], NULL, race, &racers[i]);
  spy_wait_for(spy, &spy->n_runs, 1 + 10 * _i);
  assert_ok(npu_model_dispose(model, NPU_FOREVER, &error));

  guint64 n_submitted = 0;
  for (guint i = 0; i < N_RACERS; i++)
    pthread_join(threads[i], NULL);
  for (guint i = 0; i < N_RACERS * N_RACING_JOBS; i++) {
    Task *task = &racers[i % N_RACERS].tasks[i / N_RACERS];
    gboolean submitted = racers[i % N_RACERS].submitted[i / N_RACERS];
    n_submitted += submitted;
    npu_job_unref(task->job);
    ck_assert(task->n_calls == submitted && task->n_destroys == 1);
    ck_assert(task->code != SUCCEEDED || task->output[0] == i);
  }
  NpuModelStats stats;
  npu_model_get_stats(model, &stats);
  ck_assert_uint_eq(stats.completed + stats.failed + stats.cancelled, n_submitted);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("jobs");
  tcase_add_checked_fixture(tcase, set_up, NULL);
  tcase_add_test(tcase, a_job_is_a_future_with_a_callback_and_a_descriptor);
  tcase_add_test(tcase, a_job_that_is_never_submitted_is_only_destroyed);
  tcase_add_test(tcase, a_cancelled_job_may_hold_the_last_reference_to_its_model);
  tcase_add_test(tcase, lanes_run_at_once);
  tcase_add_test(tcase, the_queue_is_bounded);
  tcase_add_test(tcase, priority_comes_first_and_then_the_deadline);
  tcase_add_test(tcase, users_share_one_copy_and_take_turns);
  tcase_add_test(tcase, a_user_makes_up_for_missed_turns);
  tcase_add_test(tcase, planning_and_then_running_load_once);
  tcase_add_test(tcase, few_unlaunched_copies_are_kept);
  tcase_add_test(tcase, jobs_are_cancelled_waiting_or_running);
  tcase_add_test(tcase, deadlines_stop_jobs_waiting_or_running);
  tcase_add_test(tcase, disposing_ends_its_own_jobs_only);
  tcase_add_test(tcase, a_second_dispose_waits_for_the_first);
  tcase_add_test(tcase, a_stalled_engine_does_not_hold_up_disposing);
  tcase_add_test(tcase, a_job_may_hold_the_last_reference_to_its_model);
  tcase_add_test(tcase, held_buffers_give_the_engine_their_descriptors);
  tcase_add_test(tcase, a_misaligned_tensor_is_staged_in_the_same_memory_each_time);
  tcase_add_loop_test(tcase, only_multi_mode_shares_out_a_batch, 0, 2);
  tcase_add_test(tcase, cores_become_lanes_or_threads);
  tcase_add_loop_test(tcase, work_is_pinned_to_the_chosen_cores, 0, NPU_CORES_GLOBAL + 1);
  tcase_add_test(tcase, the_quota_is_the_least_of_the_groups_above);
  tcase_add_loop_test(tcase, every_job_ends_once_whatever_races, 0, 10);
  return test_run("jobs", tcase);
}
