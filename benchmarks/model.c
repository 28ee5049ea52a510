/* The three core modes on a real model, and what the job engine adds to an emulated device. */
#include <npu/model.h>

#include "benchmarks/bench.h"

#define MODEL_PATH DATA_PATH "/models/yolox_nano.onnx"
#define FRAMES 24
#define BATCH 4
#define EMULATED_FRAMES 500

static NpuModel *launch(const gchar *engine, const NpuOption *options, guint n_options) {
  g_autoptr(GError) error = NULL;
  NpuModel *model = npu_model_new(MODEL_PATH, engine, NULL, options, n_options, &error);
  if (model)
    npu_model_launch(model, &error);
  bench_check(error);
  return model;
}

static gdouble time_speed_run(NpuModel *model, guint n_frames) {
  g_autoptr(GError) error = NULL;
  NpuModelStats stats;
  npu_model_speed_run(model, n_frames, &stats, &error);
  bench_check(error);
  return 1000 / stats.rate;
}

/* One request at a time, each of @batch frames. */
static gdouble time_requests(NpuModel *model, gint64 batch) {
  g_autoptr(GError) error = NULL;
  g_autoptr(GPtrArray) buffers = g_ptr_array_new_with_free_func((GDestroyNotify)npu_buffer_unref);
  sima_ev_tensor_desc descs[2];
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    sima_ev_strided_desc shape = npu_model_get_tensor(model, side, 0)->logical;
    shape.sizes[0] = batch;
    g_ptr_array_add(buffers, npu_model_new_buffer(model, side, 0, shape.sizes, NPU_MEMORY_HOST,
                                                  &descs[side], &error));
    bench_check(error);
  }
  gint64 start = 0;
  for (gint64 done = -batch; done < FRAMES; done += batch) {
    if (done == 0) /* the first request warms up */
      start = g_get_monotonic_time();
    npu_model_infer(model, &descs[NPU_INPUT], 1, &descs[NPU_OUTPUT], 1, &error);
    bench_check(error);
  }
  return (gdouble)(g_get_monotonic_time() - start) / 1000 / FRAMES;
}

static gdouble time_stream(gpointer model, guint turn) {
  return time_speed_run(model, FRAMES);
}

static gdouble time_batch(gpointer model, guint turn) {
  return time_requests(model, BATCH);
}

static gdouble time_one(gpointer model, guint turn) {
  return time_requests(model, 1);
}

static void bench_modes(const gchar *work, BenchTimedFunc func, const gchar *note) {
  static const gchar *const modes[] = {"single", "multi", "global"};
  BenchGroup *group = bench_group_new("model/cores/%s", work);
  if (!group)
    return;
  bench_group_set_clock(group, BENCH_WALL_TIME);
  bench_group_note(group, "YOLOX-nano on the CPU, for each frame: %s", note);
  for (guint i = 0; i < G_N_ELEMENTS(modes); i++)
    bench_add_timed(group, BENCH_OURS, modes[i], func,
                    launch(NULL, &(NpuOption){"core-mode", modes[i]}, 1),
                    (GDestroyNotify)npu_model_unref);
  bench_group_run(group);
}

static gdouble time_emulated(gpointer model, guint turn) {
  return time_speed_run(model, EMULATED_FRAMES);
}

static void bench_emulator(void) {
  static const NpuOption options[] = {{"backend", "none"}, {"latency-ms", "1"}};
  BenchGroup *group = bench_group_new("model/emulator");
  if (!group)
    return;
  bench_group_set_clock(group, BENCH_WALL_TIME);
  const BenchCase *jobs = bench_add_timed(
      group, BENCH_OURS, "jobs on an emulated 1 ms device", time_emulated,
      launch("emulator", options, G_N_ELEMENTS(options)), (GDestroyNotify)npu_model_unref);
  bench_group_run(group);
  bench_expect_at_most(group, "milliseconds for each job", bench_case_get_time(jobs), 1.01);
}

void bench_model(void) {
  if (!g_file_test(MODEL_PATH, G_FILE_TEST_EXISTS)) {
    g_printerr("model/: left out, since it needs %s\n", MODEL_PATH);
    return;
  }
  bench_modes("stream", time_stream, "many requests in flight");
  bench_modes("batch", time_batch, "one batch of " G_STRINGIFY(BATCH) " at a time");
  bench_modes("one", time_one, "one frame at a time");
  bench_emulator();
}
