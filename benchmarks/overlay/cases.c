/* npuoverlay, on the frames that a decoder gives and on OpenCV's, against OpenCV's drawing. */
#include <gst/video/video.h>
#include <npu/gst.h>

#include "benchmarks/bench.h"
#include "benchmarks/harness.h"
#include "benchmarks/overlay/scene.h"

static const gchar *const scene_names[N_SCENES] = {"20-boxes", "20-masks", "20-poses",
                                                   "100-turned-boxes", "semantic"};

typedef struct {
  GstHarness *harness; /* NULL for OpenCV */
  guint n_frames, next;
  GstBuffer **frames;
} Case;

static void case_free(gpointer data) {
  Case *self = data;

  g_clear_pointer(&self->harness, gst_harness_teardown);
  for (guint i = 0; i < self->n_frames; i++)
    gst_buffer_unref(self->frames[i]);
  g_free(self->frames);
  g_free(self);
}

static void draw(gpointer data, guint turn) {
  Case *self = data;
  GstBuffer **frame = &self->frames[self->next++ % self->n_frames];
  GstMapInfo map;

  if (self->harness) {
    *frame = harness_pass(self->harness, *frame);
  } else if (gst_buffer_map(*frame, &map, GST_MAP_READWRITE)) {
    overlay_draw_with_opencv(npu_gst_buffer_get_result(*frame), map.data);
    gst_buffer_unmap(*frame, &map);
  }
}

static BenchCase *add(BenchGroup *group, BenchRole role, const gchar *name, GstVideoFormat format,
                      NpuResult **results, guint n_results) {
  Case *self = g_new0(Case, 1);
  GstVideoInfo info;

  gst_video_info_set_format(&info, format, SCENE_WIDTH, SCENE_HEIGHT);
  self->n_frames = bench_count_inputs(info.size);
  self->frames = g_new(GstBuffer *, self->n_frames);
  for (guint i = 0; i < self->n_frames; i++) {
    self->frames[i] = gst_buffer_new_allocate(NULL, info.size, NULL);
    gst_buffer_memset(self->frames[i], 0, 128, info.size);
    npu_gst_buffer_set_result(self->frames[i], results[i % n_results], info.width, info.height);
  }
  if (role == BENCH_OURS) {
    self->harness = gst_harness_new("npuoverlay");
    gst_harness_set_src_caps(self->harness, gst_video_info_to_caps(&info));
  }
  for (guint i = 0; i < self->n_frames; i++)
    draw(self, i);
  return bench_add(group, role, name, draw, self, case_free);
}

void bench_overlay(void) {
  for (SceneKind kind = 0; kind < N_SCENES; kind++) {
    BenchGroup *group = bench_group_new("overlay/%s", scene_names[kind]);
    NpuResult *results[11];
    const guint count = G_N_ELEMENTS(results);

    if (!group)
      continue;
    for (guint i = 0; i < count; i++)
      results[i] = overlay_scene_new(kind, i);

    BenchCase *ours[] = {
        add(group, BENCH_OURS, "npuoverlay, I420", GST_VIDEO_FORMAT_I420, results, count),
        add(group, BENCH_OURS, "npuoverlay, NV12", GST_VIDEO_FORMAT_NV12, results, count),
        add(group, BENCH_OURS, "npuoverlay, BGR", GST_VIDEO_FORMAT_BGR, results, count),
    };
    add(group, BENCH_PEER, "OpenCV, BGR", GST_VIDEO_FORMAT_BGR, results, count);
    bench_group_note(group,
                     "1080p, with smooth lines and letters; OpenCV's conversions to and from "
                     "BGR are not counted");
    if (kind == SCENE_POSES)
      bench_group_set_chart(group, "Drawing 20 poses at 1080p");
    bench_group_run(group);
    for (gsize i = 0; i < G_N_ELEMENTS(ours); i++)
      bench_expect_faster(group, ours[i], NULL, 2);
    for (guint i = 0; i < count; i++)
      npu_result_unref(results[i]);
  }
}
