/* Whole pipelines, on every core, against the engine alone and NNStreamer. */
#include <glib/gstdio.h>
#include <npu/model.h>

#include "benchmarks/bench.h"
#include "benchmarks/pipeline/emulated.h"
#include "benchmarks/pipeline/stream.h"
#include "manifest/load.h"
#include "runtime/stage/row.h"

#define OURS "npuinfer name=npu"
#define MODELS DATA_PATH "/models"
#define YOLOX_SETTINGS                                                                             \
  "preprocess: {color: bgr, align: top-left, range: [0, 255]}\n"                                   \
  "decode: {type: yolox, labels: coco}\n"

/* Scaling first, planar RGB in place of a transpose, and a queue so that the next frame is prepared
 * while the engine runs. It decodes no boxes, which flatters it. */
#define NNSTREAMER                                                                                 \
  "videoscale ! video/x-raw,format=NV12,width=416,height=416,pixel-aspect-ratio=1/1 ! "            \
  "videoconvert dither=none ! video/x-raw,format=BGRP ! tensor_converter ! "                       \
  "tensor_transform mode=typecast option=float32 ! queue max-size-buffers=4 ! "                    \
  "tensor_filter framework=onnxruntime model=\"" MODELS "/yolox_nano.onnx\""

typedef struct {
  NpuPlan *plan;
  const gchar *line;
  NpuCoreMode mode;
  guint n_frames;
} Case;

static gdouble time_pipeline(gpointer data, guint turn) {
  const Case *self = data;

  return stream_run(self->line, self->plan, self->n_frames / 10, self->n_frames).ms_per_frame;
}

static gdouble time_engine(gpointer data, guint turn) {
  const Case *self = data;
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuModel) model =
      npu_model_new_for_stage(npu_stage_find(npu_plan_get_table(self->plan), "infer"), &error);
  NpuModelStats stats = {0};

  if (model && npu_model_set_cores(model, self->mode, NULL, 0, &error) &&
      npu_model_launch(model, &error) &&
      npu_model_speed_run(model, self->n_frames / 10, &stats, &error))
    npu_model_speed_run(model, self->n_frames, &stats, &error);
  bench_check(error);
  return 1000 / stats.rate;
}

static BenchCase *add(BenchGroup *group, BenchRole role, const gchar *name, Case self) {
  return bench_add_timed(group, role, name, self.line ? time_pipeline : time_engine,
                         g_memdup2(&self, sizeof self), g_free);
}

static NpuPlan *load(const gchar *text, const gchar *folder) {
  g_autoptr(GError) error = NULL;
  NpuPlan *plan = npu_plan_load_text(text, -1, "benchmark", folder, &error);

  bench_check(error);
  return plan;
}

static void bench_emulated(const gchar *dump_path) {
  BenchGroup *group = bench_group_new("pipeline/emulated-1ms");

  if (!group)
    return;

  g_autoptr(NpuPlan) plan = emulated_load(dump_path, 1);
  BenchCase *ours = add(group, BENCH_OURS, "npuinfer", (Case){plan, OURS, .n_frames = 2000});
  BenchCase *engine = add(group, BENCH_FLOOR, "the engine alone", (Case){plan, .n_frames = 2000});
  bench_group_note(group,
                   "1080p NV12 to 640x640 int8 tiles; YOLOv8's six tiled heads, replayed by "
                   "the emulator with about %d candidates",
                   EMULATED_CANDIDATES);
  bench_group_run(group);
  bench_expect_faster(group, ours, engine, 0.95);
}

static gdouble watch_memory(gpointer data, guint turn) {
  return ((StreamFigures *)data)->ms_per_frame;
}

static void bench_memory(const gchar *dump_path) {
  BenchGroup *group = bench_group_new("pipeline/memory");

  if (!group)
    return;

  g_autoptr(NpuPlan) plan = emulated_load(dump_path, 0);
  StreamFigures figures = stream_run(OURS, plan, 5000, 100000);
  bench_add_timed(group, BENCH_OURS, "npuinfer", watch_memory, &figures, NULL);
  bench_group_note(group, "the emulated pipeline with no latency: 100,000 frames after 5,000; one "
                          "new input tensor would be 300 page faults and 1,200 KiB");
  bench_group_run(group);
  bench_expect_at_most(group, "page faults in all", figures.page_faults_per_frame * 100000, 100);
  bench_expect_at_most(group, "KiB of resident growth", figures.resident_growth_kib, 400);
}

static void run_against_engine(BenchGroup *group, const BenchCase *ours, NpuPlan *plan,
                               guint n_frames) {
  BenchCase *lanes = add(group, BENCH_FLOOR, "the engine alone, a lane for each core",
                         (Case){plan, NULL, NPU_CORES_SINGLE, n_frames});
  BenchCase *shared = add(group, BENCH_FLOOR, "the engine alone, cores sharing a request",
                          (Case){plan, NULL, NPU_CORES_GLOBAL, n_frames});

  bench_group_run(group);
  bench_expect_faster(
      group, ours, bench_case_get_time(lanes) < bench_case_get_time(shared) ? lanes : shared, 0.95);
}

static void bench_yolox(void) {
  if (!g_file_test(MODELS "/yolox_nano.onnx", G_FILE_TEST_EXISTS)) {
    g_print("pipeline/yolox-nano needs ../shared/data/models/yolox_nano.onnx, which is absent\n");
    return;
  }

  BenchGroup *group = bench_group_new("pipeline/yolox-nano");
  if (!group)
    return;

  g_autoptr(NpuPlan) plan =
      load("version: 1\n"
           "model: {path: yolox_nano.onnx, engine: onnxruntime}\n" YOLOX_SETTINGS,
           MODELS);
  g_autoptr(GstElementFactory) nnstreamer = gst_element_factory_find("tensor_filter");
  BenchCase *ours = add(group, BENCH_OURS, "npuinfer", (Case){plan, OURS, .n_frames = 250});
  if (nnstreamer)
    add(group, BENCH_PEER, "NNStreamer, tuned, with no decoding",
        (Case){NULL, NNSTREAMER, .n_frames = 250});
  else
    bench_group_note(group, "NNStreamer is not installed");
  run_against_engine(group, ours, plan, 250);
  if (nnstreamer)
    bench_expect_faster(group, ours, NULL, 1.1);
}

/* The other local engines, each against its own best rate. */
static void bench_engine(const gchar *engine, const gchar *file, const gchar *settings) {
  g_autofree gchar *text =
      g_strdup_printf("version: 1\nmodel: {path: %s, engine: %s}\n%s", file, engine, settings);
  BenchGroup *group = bench_group_new("pipeline/%s", engine);
  g_autoptr(GError) error = NULL;

  if (!group)
    return;

  g_autoptr(NpuPlan) plan = npu_plan_load_text(text, -1, "benchmark", MODELS, &error);
  if (!plan) {
    g_print("pipeline/%s is left out: %s\n", engine, error->message);
    return;
  }
  BenchCase *ours = add(group, BENCH_OURS, "npuinfer", (Case){plan, OURS, .n_frames = 150});
  bench_group_note(group, "1080p NV12 to %s", file);
  run_against_engine(group, ours, plan, 150);
}

void bench_pipeline(void) {
  g_autofree gchar *dump_path = bench_new_scratch_file();

  bench_emulated(dump_path);
  bench_yolox();
  bench_engine("openvino", "yolox_nano.onnx", YOLOX_SETTINGS);
  bench_engine("litert", "copyleft/yolov5n-int8.tflite", "decode: {type: yolov5, labels: coco}\n");
  bench_memory(dump_path);
  g_unlink(dump_path);
}
