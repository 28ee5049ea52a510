/* A strip of a frame to RGB bytes or planar floats. libyuv scales, unless the size is right, and
 * then converts. */
#include <libyuv.h>

#include "benchmarks/arm/trace.h"
#include "runtime/preprocess/preprocess.h"
#include "runtime/tensor/tensor.h"
#include "tests/support/picture.h"

typedef struct {
  const gchar *name;
  NpuPixelFormat format;
  gint from[2], to[2];
  gdouble targets[2];
  gboolean floats;
  NpuScaling scaling;
} Scene;

static const Scene scenes[] = {
    {"1080p NV12 to 640", NPU_PIXEL_NV12, {1920, 48}, {640, 16}, {1.5, 1.3}},
    {"720p NV12 to 640", NPU_PIXEL_NV12, {1280, 32}, {640, 16}, {1.5, 1.3}},
    {"640x480 NV12, unscaled", NPU_PIXEL_NV12, {640, 16}, {640, 16}, {1, 1}},
    {"1080p I420 to 640", NPU_PIXEL_I420, {1920, 48}, {640, 16}, {1.5, 1.3}},
    {"720p I420 to 640", NPU_PIXEL_I420, {1280, 32}, {640, 16}, {1.5, 1.3}},
    {"640x480 I420, unscaled", NPU_PIXEL_I420, {640, 16}, {640, 16}, {1, 1}},
    {"1080p NV12 to 640, float32", NPU_PIXEL_NV12, {1920, 48}, {640, 16}, .floats = TRUE},
    {"1080p NV12 to 416", NPU_PIXEL_NV12, {1920, 120}, {416, 26}},
    {"4K NV12 to 640", NPU_PIXEL_NV12, {3840, 96}, {640, 16}},
    {"1080p I420 to 640, area", NPU_PIXEL_I420, {1920, 48}, {640, 16}, .scaling = NPU_SCALING_AREA},
};

typedef struct {
  const Scene *scene;
  SimaPluginProcessCvuStagePayload payload;
  NpuImage *frame;
  NpuPreprocess *ours;
  NpuPreprocessMeta meta;
  guint8 *scaled, *rows, *tensor;
} Work;

static NpuImage scale(const Work *work) {
  const Scene *scene = work->scene;
  const guint8 *const *in = work->frame->planes;
  const gint w = scene->from[0], h = scene->from[1], tw = scene->to[0], th = scene->to[1];
  const enum FilterMode filter = scene->scaling == NPU_SCALING_AREA ? kFilterBox : kFilterBilinear;
  guint8 *y = work->scaled, *u = y + (gsize)tw * th, *v = u + (gsize)tw * th / 4;

  if (w == tw)
    return *work->frame;
  if (scene->format == NPU_PIXEL_NV12)
    NV12Scale(in[0], w, in[1], w, w, h, y, tw, u, tw, tw, th, filter);
  else
    I420Scale(in[0], w, in[1], w / 2, in[2], w / 2, w, h, y, tw, u, tw / 2, v, tw / 2, tw, th,
              filter);
  return (NpuImage){.planes = {y, u, v}};
}

static void store_floats(const guint32 *pixels, gsize n, gfloat *restrict r, gfloat *restrict g,
                         gfloat *restrict b) {
  for (gsize i = 0; i < n; i++) {
    r[i] = (gfloat)(pixels[i] >> 16 & 255) * (1 / 255.0f);
    g[i] = (gfloat)(pixels[i] >> 8 & 255) * (1 / 255.0f);
    b[i] = (gfloat)(pixels[i] & 255) * (1 / 255.0f);
  }
}

static void run_libyuv(const Work *work) {
  const NpuImage picture = scale(work);
  const guint8 *const *in = picture.planes;
  const gint w = work->scene->to[0], h = work->scene->to[1];
  const gsize area = (gsize)w * h;
  gfloat *floats = (gfloat *)work->tensor;

  if (work->scene->floats) {
    NV12ToARGBMatrix(in[0], w, in[1], w, work->rows, 4 * w, &kYuvH709Constants, w, h);
    store_floats((const guint32 *)work->rows, area, floats, floats + area, floats + 2 * area);
  } else if (work->scene->format == NPU_PIXEL_NV12) {
    NV21ToRGB24Matrix(in[0], w, in[1], w, work->tensor, 3 * w, &kYvuH709Constants, w, h);
  } else {
    H420ToRAW(in[0], w, in[1], w / 2, in[2], w / 2, work->tensor, 3 * w, w, h);
  }
}

static void run(gpointer data, gboolean ours) {
  Work *work = data;
  if (!ours)
    run_libyuv(work);
  else if (!npu_preprocess_run(work->ours, work->frame, NULL, work->tensor, 0, NULL, &work->meta,
                               NULL))
    g_error("cannot preprocess %s", work->scene->name);
}

static void measure(gpointer data, gdouble errors[2]) {
  const Work *work = data;
  const gint width = work->scene->to[0], height = work->scene->to[1];
  const gsize area = (gsize)width * height;
  g_autofree gdouble *expected = test_preprocess(&work->payload, work->frame, NULL, width, height);
  for (gsize i = 0; i < 3 * area; i++) {
    const gdouble level = work->scene->floats
                              ? ((const gfloat *)work->tensor)[i % 3 * area + i / 3] * 255.0
                              : work->tensor[i];
    trace_add_error(errors, level - expected[i], 3 * area);
  }
}

/* Painting a frame would take most of the trace. */
static NpuImage *new_blank_frame(const NpuImageFormat *format) {
  const gsize area = (gsize)format->width * format->height;
  const ptrdiff_t chroma = format->width / (format->format == NPU_PIXEL_NV12 ? 1 : 2);
  const guint8 *y = g_malloc0(2 * area);
  const NpuImage image = {
      *format, {y, y + area, y + area * 5 / 4}, {format->width, chroma, chroma}};
  return g_memdup2(&image, sizeof image);
}

static void compare(const Scene *scene) {
  const NpuImageFormat format = test_format(scene->format, scene->from[0], scene->from[1]);
  const gint64 sizes[] = {3, scene->to[1], scene->to[0], 3};
  const gsize area = (gsize)scene->to[0] * scene->to[1];
  g_autoptr(NpuImage) frame =
      trace_is_on() ? new_blank_frame(&format) : test_image_new(&format, TEST_NATURAL, 0, 0);
  g_autofree guint8 *memory = g_malloc0(18 * area);
  Work work = {scene,
               {.resize = NPU_RESIZE_STRETCH,
                .scaling = scene->scaling,
                .range = {0, scene->floats ? 1 : 255},
                .std = {1, 1, 1}},
               frame,
               .scaled = memory,
               .rows = memory + 2 * area,
               .tensor = memory + 6 * area};
  sima_ev_tensor_desc desc;

  npu_tensor_init(&desc, scene->floats ? SIMA_EV_DTYPE_FP32 : SIMA_EV_DTYPE_UINT8, 3,
                  sizes + !scene->floats, scene->floats ? "CHW" : "HWC", NULL);
  g_autoptr(NpuPreprocess) ours = npu_preprocess_new(&work.payload, &desc, 1, NULL);
  work.ours = ours;
  trace_case(&(TraceCase){scene->name,
                          "pixel",
                          "libyuv",
                          area,
                          {scene->targets[0], scene->targets[1]},
                          run,
                          measure},
             &work);
}

void trace_preprocess(void) {
  for (gsize i = 0; i < G_N_ELEMENTS(scenes); i++) {
    if (trace_wants(scenes[i].name))
      compare(&scenes[i]);
  }
}
