/* The preprocess groups. Errors are in 8-bit levels, over the picture. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "benchmarks/preprocess/crops.h"
#include "benchmarks/preprocess/element.h"
#include "benchmarks/preprocess/nnstreamer.h"
#include "runtime/preprocess/preprocess.h"
#include "runtime/tensor/tensor.h"
#include "tests/support/picture.h"

#define PAGE 4096

static const gchar *const variants[] = {"border kept", "border redrawn"};

typedef struct {
  const gchar *name;
  NpuPixelFormat format;
  gint width, height;
  NpuResize resize;
  gint side;
  gdouble target; /* times the fastest peer's speed */
  gboolean tiled; /* tiles are timed too */
} Scene;

static const Scene scenes[] = {
    {"1080p-nv12", NPU_PIXEL_NV12, 1920, 1080, NPU_RESIZE_LETTERBOX, 640, 1.5, TRUE},
    {"1080p-nv12", NPU_PIXEL_NV12, 1920, 1080, NPU_RESIZE_LETTERBOX, 608, 1.5},
    {"1080p-nv12", NPU_PIXEL_NV12, 1920, 1080, NPU_RESIZE_LETTERBOX, 512, 1.5},
    {"1080p-nv12", NPU_PIXEL_NV12, 1920, 1080, NPU_RESIZE_LETTERBOX, 480, 1.5},
    {"1080p-nv12", NPU_PIXEL_NV12, 1920, 1080, NPU_RESIZE_LETTERBOX, 416, 1.5, TRUE},
    {"720p-nv12", NPU_PIXEL_NV12, 1280, 720, NPU_RESIZE_LETTERBOX, 640, 1},
    {"720p-nv12", NPU_PIXEL_NV12, 1280, 720, NPU_RESIZE_LETTERBOX, 416, 1},
    {"4k-nv12", NPU_PIXEL_NV12, 3840, 2160, NPU_RESIZE_LETTERBOX, 640, 1},
    {"4k-nv12", NPU_PIXEL_NV12, 3840, 2160, NPU_RESIZE_LETTERBOX, 416, 1},
    {"1080p-i420", NPU_PIXEL_I420, 1920, 1080, NPU_RESIZE_LETTERBOX, 640, 1},
    {"1080p-i420", NPU_PIXEL_I420, 1920, 1080, NPU_RESIZE_LETTERBOX, 416, 1},
    {"1080p-yuy2", NPU_PIXEL_YUY2, 1920, 1080, NPU_RESIZE_LETTERBOX, 640, 1},
    {"1080p-yuy2", NPU_PIXEL_YUY2, 1920, 1080, NPU_RESIZE_LETTERBOX, 416, 1},
    {"1080p-bgr", NPU_PIXEL_BGR, 1920, 1080, NPU_RESIZE_LETTERBOX, 640, 1},
    {"1080p-bgr", NPU_PIXEL_BGR, 1920, 1080, NPU_RESIZE_LETTERBOX, 416, 1},
    {"unscaled-nv12", NPU_PIXEL_NV12, 640, 480, NPU_RESIZE_LETTERBOX, 640, 1},
    {"unscaled-bgr", NPU_PIXEL_BGR, 640, 480, NPU_RESIZE_LETTERBOX, 640, 1},
    {"upscale-nv12", NPU_PIXEL_NV12, 320, 240, NPU_RESIZE_LETTERBOX, 640, 1},
    {"upscale-nv12", NPU_PIXEL_NV12, 320, 240, NPU_RESIZE_LETTERBOX, 416, 1},
    {"crop-1080p-nv12", NPU_PIXEL_NV12, 1920, 1080, NPU_RESIZE_CROP, 224, 1},
};

static const Scene filtered_scenes[] = {
    {"1080p-nv12", NPU_PIXEL_NV12, 1920, 1080, NPU_RESIZE_LETTERBOX, 640, 1.2},
    {"1080p-nv12", NPU_PIXEL_NV12, 1920, 1080, NPU_RESIZE_LETTERBOX, 416, 1.2},
    {"1080p-i420", NPU_PIXEL_I420, 1920, 1080, NPU_RESIZE_LETTERBOX, 640, 1.2},
    {"720p-nv12", NPU_PIXEL_NV12, 1280, 720, NPU_RESIZE_LETTERBOX, 640, 1.2},
    {"720p-i420", NPU_PIXEL_I420, 1280, 720, NPU_RESIZE_LETTERBOX, 224, 1.2},
};

static gpointer new_pages(gsize size) {
  const gsize whole = (size + PAGE - 1) / PAGE * PAGE;
  gpointer memory = aligned_alloc(PAGE, whole);
  if (!memory)
    g_error("out of memory");
  return memset(memory, 0, whole);
}

static Work *work_new(const Scene *scene, gboolean floats) {
  const NpuImageFormat format = test_format(scene->format, scene->width, scene->height);
  g_autoptr(NpuImage) image = test_image_new(&format, TEST_NATURAL, 0, 0);
  const gsize size = test_image_size(image);
  Work *work = g_new(Work, 1);
  *work = (Work){
      .payload = {.resize = scene->resize, .pad = WORK_PAD, .range = {0, 1}, .std = {1, 1, 1}},
      .side = scene->side,
      .floats = floats,
      .from = {0, 0, scene->width, scene->height},
  };
  work->to = test_place(&work->payload, &format, work->from, scene->side, scene->side);
  if (scene->resize == NPU_RESIZE_CROP) {
    work->from = (NpuRect){(scene->width - scene->height) / 2, 0, scene->height, scene->height};
    work->to = (NpuRect){0, 0, scene->side, scene->side};
  }
  /* Two rows are read for each one written, or a single one where the ratio is whole. */
  work->n_frames = bench_count_inputs(size * MIN(work->to.height, scene->height) / scene->height);
  work->frames = g_new(NpuImage, work->n_frames);
  for (guint i = 0; i < work->n_frames; i++) {
    const guint8 *copy = memcpy(new_pages(size), image->planes[0], size);
    work->frames[i] = *image;
    for (gint plane = 0; plane < 3 && image->planes[plane]; plane++)
      work->frames[i].planes[plane] = copy + (image->planes[plane] - image->planes[0]);
  }
  return work;
}

static void work_free(Work *work) {
  for (guint i = 0; i < work->n_frames; i++)
    free((gpointer)work->frames[i].planes[0]);
  g_free(work->frames);
  g_free(work);
}

static sima_ev_tensor_desc describe(const Work *work) {
  const gint64 nchw[] = {1, 3, work->side, work->side}, nhwc[] = {1, work->side, work->side, 3};
  sima_ev_tensor_desc desc;
  if (work->floats) {
    npu_tensor_init(&desc, SIMA_EV_DTYPE_FP32, 4, nchw, "NCHW", NULL);
  } else {
    npu_tensor_init(&desc, SIMA_EV_DTYPE_INT8, 4, nhwc, "NHWC", NULL);
    desc.quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 0, 1 / 255.0f, -128};
  }
  return desc;
}

static void measure_error(BenchCase *self, const Work *work, const gdouble *expected,
                          const guint8 *tensor) {
  const gsize side = work->side, first = work->to.y * side * 3, count = work->to.height * side * 3;
  gdouble sum = 0, largest = 0;
  for (gsize i = first; i < first + count; i++) {
    const gdouble level = work->floats ? ((const gfloat *)tensor)[i % 3 * side * side + i / 3] * 255
                                       : (gfloat)(tensor[i] ^ 128);
    sum += fabs(level - expected[i]);
    largest = fmax(largest, fabs(level - expected[i]));
  }
  bench_case_set_error(self, sum / count, largest);
}

/* A peer, or our own call. */
typedef struct {
  const Work *work;
  guint8 *tensor;
  gboolean redraw;
  const Peer *peer;
  gpointer state;
  NpuPreprocess *ours;
  NpuPreprocessMeta meta;
} Contender;

static void run_contender(gpointer data, guint turn) {
  Contender *self = data;
  const NpuImage *frame = &self->work->frames[turn % self->work->n_frames];
  if (self->peer) {
    if (self->redraw)
      work_fill_border(self->work, self->tensor);
    self->peer->run(self->state, frame, self->tensor);
    return;
  }
  g_autoptr(GError) error = NULL;
  npu_preprocess_run(self->ours, frame, NULL, self->tensor, 0,
                     self->redraw || !self->meta.scaled_width ? NULL : &self->meta, &self->meta,
                     &error);
  bench_check(error);
}

static void free_contender(gpointer data) {
  Contender *self = data;
  if (self->peer && self->peer->destroy)
    self->peer->destroy(self->state);
  npu_preprocess_free(self->ours);
  free(self->tensor);
  g_free(self);
}

static Contender *new_ours(const Work *work, const SimaPluginProcessCvuStagePayload *payload,
                           const sima_ev_tensor_desc *desc, guint n_threads) {
  g_autoptr(GError) error = NULL;
  Contender *self = g_new(Contender, 1);
  *self = (Contender){work, new_pages(desc->storage.nbytes),
                      .ours = npu_preprocess_new(payload, desc, n_threads, &error)};
  bench_check(error);
  return self;
}

static Contender *new_peer(const Work *work, const Peer *peer) {
  Contender *self = g_new(Contender, 1);
  *self = (Contender){work, new_pages(describe(work).storage.nbytes), .peer = peer,
                      .state = peer->create(work)};
  return self;
}

/* @expected is NULL for a tensor that measure_error() cannot read. */
static BenchCase *add(BenchGroup *group, const gchar *name, Contender *self,
                      const gdouble *expected) {
  const BenchRole role = self->ours                  ? BENCH_OURS
                         : self->peer == &peer_floor ? BENCH_FLOOR
                                                     : BENCH_PEER;
  BenchCase *added = bench_add(group, role, name, run_contender, self, free_contender);
  if (expected) {
    run_contender(self, 0);
    measure_error(added, self->work, expected, self->tensor);
  }
  return added;
}

typedef struct {
  const Work *work;
  Element *element;
} ElementCase;

static void run_element(gpointer data, guint turn) {
  const ElementCase *self = data;
  element_run(self->element, &self->work->frames[turn % self->work->n_frames], NULL);
}

static void free_element(gpointer data) {
  element_free(((ElementCase *)data)->element);
  g_free(data);
}

static BenchCase *add_element(BenchGroup *group, const Work *work, const gdouble *expected) {
  const sima_ev_tensor_desc desc = describe(work);
  const ElementCase self = {work, element_new(work, &desc)};
  g_autofree guint8 *tensor = g_malloc0(desc.storage.nbytes);
  BenchCase *added = bench_add(group, BENCH_OURS, "gst-npu npuprocesscvu", run_element,
                               g_memdup2(&self, sizeof self), free_element);
  element_run(self.element, work->frames, tensor);
  measure_error(added, work, expected, tensor);
  return added;
}

typedef struct {
  const Work *work;
  GstHarness *harness;
} ChainCase;

static void run_chain(gpointer data, guint turn) {
  const ChainCase *self = data;
  const Work *work = self->work;
  gst_buffer_unref(feed_frame(self->harness, &work->frames[turn % work->n_frames], work->from));
}

static void free_chain(gpointer data) {
  gst_harness_teardown(((ChainCase *)data)->harness);
  g_free(data);
}

static void add_nnstreamer(BenchGroup *group, const Work *work, const gdouble *expected) {
  const ChainCase self = {work, nnstreamer_chain_new(work)};
  if (!self.harness) {
    bench_group_note(group, "NNStreamer is left out: it is not on GST_PLUGIN_PATH");
    return;
  }
  BenchCase *added = bench_add(group, BENCH_PEER, "NNStreamer", run_chain,
                               g_memdup2(&self, sizeof self), free_chain);
  const gsize size = describe(work).storage.nbytes;
  g_autofree guint8 *tensor = g_malloc0(size);
  g_autoptr(GstBuffer) buffer = feed_frame(self.harness, work->frames, work->from);
  /* videoscale moves an NV12 picture up to an even row, which is not held against it. */
  const gsize moved = (gsize)(work->to.y % 2) * work->side * (work->floats ? sizeof(gfloat) : 3);
  gst_buffer_extract(buffer, 0, tensor + moved, size - moved);
  measure_error(added, work, expected, tensor);
  bench_case_set_variant(added, variants[1]);
}

static gdouble *new_reference(const Work *work, const SimaPluginProcessCvuStagePayload *payload) {
  return test_preprocess(payload, work->frames, NULL, work->side, work->side);
}

static void compare_with_peers(const Scene *scene, gboolean floats) {
  static const Peer *const peers[] = {&peer_libyuv, &peer_opencv, &peer_gstreamer};
  BenchGroup *group =
      bench_group_new("preprocess/%s/%d/%s", scene->name, scene->side, floats ? "f32" : "int8");
  if (!group)
    return;
  Work *work = work_new(scene, floats);
  g_autofree gdouble *expected = new_reference(work, &work->payload);
  const sima_ev_tensor_desc desc = describe(work);
  const gint n_variants = work->to.height < work->side ? 2 : 1;
  BenchCase *ours[2], *element = add_element(group, work, expected);
  bench_case_set_variant(element, n_variants > 1 ? variants[0] : NULL);
  for (gint redraw = 0; redraw < n_variants; redraw++) {
    for (gsize i = 0; i <= G_N_ELEMENTS(peers); i++) {
      Contender *contender =
          i ? new_peer(work, peers[i - 1]) : new_ours(work, &work->payload, &desc, 1);
      contender->redraw = redraw;
      BenchCase *added =
          add(group, i ? peers[i - 1]->name : "gst-npu, the call alone", contender, expected);
      bench_case_set_variant(added, n_variants > 1 ? variants[redraw] : NULL);
      if (i == 0)
        ours[redraw] = added;
    }
  }
  if (scene->format == NPU_PIXEL_NV12 && scene->height == 1080 &&
      scene->resize == NPU_RESIZE_LETTERBOX)
    add_nnstreamer(group, work, expected);
  add(group, peer_floor.name, new_peer(work, &peer_floor), NULL);
  if (scene == scenes && !floats)
    bench_group_set_chart(group, "1080p NV12 to letterboxed 640, int8 NHWC");
  if (scene->resize == NPU_RESIZE_CROP)
    bench_group_note(group, "the peers cut whole pixels before scaling, which adds to their error");
  bench_group_run(group);
  bench_expect_faster(group, element, NULL, scene->target);
  for (gint i = 0; i < n_variants; i++)
    bench_expect_faster(group, ours[i], NULL, scene->target);
  work_free(work);
}

static void compare_tiles(const Scene *scene) {
  static const gint64 tiles[][2] = {{0, 13}, {32, 64}, {16, 0}};
  BenchGroup *group = bench_group_new("preprocess/tiles/%d", scene->side);
  if (!group)
    return;
  Work *work = work_new(scene, FALSE);
  BenchCase *cases[2][G_N_ELEMENTS(tiles) + 1];
  for (gint redraw = 0; redraw < 2; redraw++) {
    for (gsize i = 0; i <= G_N_ELEMENTS(tiles); i++) {
      sima_ev_tensor_desc desc = describe(work);
      if (i > 0)
        npu_tensor_set_layout(
            &desc, &(NpuLayout){NPU_LAYOUT_COMPACT, {0, tiles[i - 1][0], tiles[i - 1][1]}}, NULL);
      g_autofree gchar *name = npu_tensor_layout_string(&desc);
      Contender *contender = new_ours(work, &work->payload, &desc, 1);
      contender->redraw = redraw;
      cases[redraw][i] = add(group, name, contender, NULL);
      bench_case_set_variant(cases[redraw][i], variants[redraw]);
    }
  }
  bench_group_run(group);
  for (gint redraw = 0; redraw < 2; redraw++) {
    for (gsize i = 1; i <= G_N_ELEMENTS(tiles); i++)
      bench_expect_within(group, cases[redraw][i], cases[redraw][0], 1.15);
  }
  work_free(work);
}

static void compare_outputs(const Scene *scene) {
  static const struct {
    guint32 dtype;
    gboolean planar;
    gfloat scale;
    NpuLayout layout;
  } outputs[] = {
      {SIMA_EV_DTYPE_INT8, FALSE, 1 / 255.0f},
      {SIMA_EV_DTYPE_INT8, TRUE, 1 / 255.0f},
      {SIMA_EV_DTYPE_INT8, FALSE, 0.0045f},
      {SIMA_EV_DTYPE_INT8, FALSE, 1 / 255.0f, {NPU_LAYOUT_PIXEL_PADDED}},
      {SIMA_EV_DTYPE_INT16, FALSE, 1e-4f},
      {SIMA_EV_DTYPE_FP16, TRUE},
      {SIMA_EV_DTYPE_BF16, FALSE},
      {SIMA_EV_DTYPE_BF16, FALSE, 0, {NPU_LAYOUT_COMPACT, {0, 0, 13}}},
      {SIMA_EV_DTYPE_FP32, FALSE},
  };
  BenchGroup *group = bench_group_new("preprocess/outputs");
  if (!group)
    return;
  Work *work = work_new(scene, FALSE);
  for (gsize i = 0; i < G_N_ELEMENTS(outputs); i++) {
    sima_ev_tensor_desc desc = describe(&(Work){.side = work->side, .floats = outputs[i].planar});
    desc.dtype = outputs[i].dtype;
    desc.quant = (sima_ev_quant_desc){0};
    if (outputs[i].scale != 0)
      desc.quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 0, outputs[i].scale, -128};
    npu_tensor_set_layout(&desc, &outputs[i].layout, NULL);
    g_autofree gchar *layout = npu_tensor_layout_string(&desc);
    g_autofree gchar *scale = g_strdup_printf(", scale %.2g", outputs[i].scale);
    g_autofree gchar *name =
        g_strconcat(npu_dtype_name(desc.dtype), outputs[i].planar ? " NCHW " : " NHWC ", layout,
                    outputs[i].scale != 0 ? scale : "", NULL);
    add(group, name, new_ours(work, &work->payload, &desc, 1), NULL);
  }
  bench_group_run(group);
  work_free(work);
}

/* Beside each peer that has the filter. */
static void compare_scaling(const Scene *scene, NpuScaling scaling) {
  static const struct {
    const gchar *name;
    const Peer *peers[4];
  } filters[] = {
      [NPU_SCALING_BICUBIC] = {"bicubic", {&peer_opencv}},
      [NPU_SCALING_AREA] = {"area", {&peer_libyuv, &peer_opencv, &peer_swscale}},
      [NPU_SCALING_ANTIALIASED_BILINEAR] = {"antialiased-bilinear", {&peer_zimg, &peer_swscale}},
      [NPU_SCALING_ANTIALIASED_BICUBIC] = {"antialiased-bicubic", {&peer_zimg, &peer_swscale}},
  };
  BenchGroup *group = bench_group_new("preprocess/scaling/%s/%s/%d", filters[scaling].name,
                                      scene->name, scene->side);
  if (!group)
    return;
  Work *work = work_new(scene, FALSE);
  const sima_ev_tensor_desc desc = describe(work);
  work->payload.scaling = scaling;
  g_autofree gdouble *expected = new_reference(work, &work->payload);
  BenchCase *ours = add(group, "gst-npu", new_ours(work, &work->payload, &desc, 1), expected);
  for (const Peer *const *peer = filters[scaling].peers; *peer; peer++)
    add(group, (*peer)->name, new_peer(work, *peer), expected);
  bench_group_run(group);
  bench_expect_faster(group, ours, NULL, scene->target);
  work_free(work);
}

static void compare_threads(const Scene *scene) {
  BenchGroup *group = bench_group_new("preprocess/threads/%s/%d/f32", scene->name, scene->side);
  if (!group)
    return;
  Work *work = work_new(scene, TRUE);
  g_autofree gdouble *expected = new_reference(work, &work->payload);
  const sima_ev_tensor_desc desc = describe(work);
  for (guint n = 1; n <= MIN(g_get_num_processors(), 8); n *= 2) {
    g_autofree gchar *name = g_strdup_printf("n-threads=%u", n);
    add(group, name, new_ours(work, &work->payload, &desc, n), expected);
  }
  bench_group_set_clock(group, BENCH_WALL_TIME);
  bench_group_run(group);
  work_free(work);
}

void bench_preprocess(void) {
  for (gsize i = 0; i < G_N_ELEMENTS(scenes); i++) {
    compare_with_peers(&scenes[i], TRUE);
    compare_with_peers(&scenes[i], FALSE);
    if (scenes[i].tiled)
      compare_tiles(&scenes[i]);
    if (scenes[i].format == NPU_PIXEL_NV12 && scenes[i].height >= 1080 && scenes[i].side == 640)
      compare_threads(&scenes[i]);
  }
  compare_outputs(scenes);
  for (NpuScaling scaling = NPU_SCALING_BICUBIC; scaling <= NPU_SCALING_ANTIALIASED_BICUBIC;
       scaling++) {
    for (gsize i = 0; i < G_N_ELEMENTS(filtered_scenes); i++)
      compare_scaling(&filtered_scenes[i], scaling);
  }
  compare_crops();
}
