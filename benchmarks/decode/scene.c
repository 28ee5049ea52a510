#include "benchmarks/decode/scene.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "benchmarks/bench.h"
#include "runtime/tensor/converter.h"
#include "runtime/tensor/tensor.h"

enum {
  BINS = 16,
  LEVELS = 3,
};

static Scene scene_new(guint side) {
  return (Scene){{"yolov8", side, side, .threshold = 0.25f, .nms_iou = 0.45f, .top_k = 100}};
}

static void add_head(Scene *self, const sima_ev_tensor_desc *desc) {
  self->descs[self->n_heads] = *desc;
  self->descs[self->n_heads++].storage.storage_offset_bytes = (gint64)self->nbytes;
  self->nbytes += desc->storage.nbytes;
}

static void allocate(Scene *self, guint copies) {
  self->copies = copies;
  self->data = aligned_alloc(64, (copies * self->nbytes + 63) / 64 * 64);
  g_assert(self->data);
}

static void copy_first(Scene *self) {
  for (guint i = 1; i < self->copies; i++)
    memcpy(self->data + i * self->nbytes, self->data, self->nbytes);
}

Scene scene_new_decoded(guint side, guint objects, guint per_object, gfloat least_score) {
  g_autoptr(GRand) rand = g_rand_new_with_seed(1);
  gsize cells = (gsize)21 * (side / 32) * (side / 32), planted = 0;
  Scene self = scene_new(side);
  sima_ev_tensor_desc desc;

  npu_tensor_init(&desc, SIMA_EV_DTYPE_FP32, 3, (gint64[]){1, 4 + SCENE_CLASSES, (gint64)cells},
                  NULL, NULL);
  add_head(&self, &desc);
  allocate(&self, bench_count_inputs(self.nbytes));
  gfloat *head = (gfloat *)self.data;
  for (gsize i = 0; i < (4 + SCENE_CLASSES) * cells; i++)
    head[i] = g_rand_double_range(rand, 0, i < 4 * cells ? side : 0.0005);

  for (guint object = 0; object < objects; object++) {
    gdouble box[4];
    for (guint i = 0; i < 4; i++)
      box[i] =
          i < 2 ? g_rand_double_range(rand, 70, side - 70) : g_rand_double_range(rand, 30, 120);
    for (guint j = 0; j < per_object; j++, planted++) {
      gsize cell = planted * 7919 % cells;
      for (guint i = 0; i < 4; i++)
        head[i * cells + cell] = box[i] + g_rand_double_range(rand, -2, 2);
      head[(4 + object * 7 % SCENE_CLASSES) * cells + cell] =
          g_rand_double_range(rand, least_score, 0.95);
    }
  }
  copy_first(&self);
  return self;
}

Scene scene_new_unpacked(const Scene *tiled) {
  Scene self = scene_new(tiled->payload.canvas_width);
  sima_ev_tensor_desc desc;

  for (guint i = 0; i < tiled->n_heads; i++) {
    npu_tensor_init(&desc, SIMA_EV_DTYPE_FP32, 4, tiled->descs[i].logical.sizes, "NHWC", NULL);
    add_head(&self, &desc);
  }
  allocate(&self, 1);
  return self;
}

static gfloat *get_head(const Scene *self, guint head) {
  return (gfloat *)(self->data + self->descs[head].storage.storage_offset_bytes);
}

/* Each object is 12 cells wide and high, and is seen from two rows of five cells. */
static void plant_raw(const Scene *real) {
  g_autoptr(GRand) rand = g_rand_new_with_seed(1);

  for (guint i = 0; i < real->n_heads; i++) {
    for (guint64 j = 0, count = npu_tensor_count(&real->descs[i]); j < count; j++)
      get_head(real, i)[j] =
          i < LEVELS ? g_rand_double_range(rand, -4, 0) : g_rand_double_range(rand, 0, 0.01);
  }
  for (gsize seen = 0; seen < 100; seen++) {
    gsize object = seen / 10, level = object % 2, side = 80 >> level, dx = seen % 5,
          dy = seen / 5 % 2;
    gsize cell = (6 + object * 3 + dy) * side + 6 + object * 11 % 25 + dx;
    const gsize sides[] = {4 + dx, 6 + dy, 8 - dx, 6 - dy};
    for (gsize i = 0; i < 4; i++)
      get_head(real, level)[(cell * 4 + i) * BINS + sides[i]] = 8;
    get_head(real, LEVELS + level)[cell * SCENE_CLASSES + object * 7] =
        g_rand_double_range(rand, 0.4, 0.9);
  }
}

Scene scene_new_tiled(guint32 dtype) {
  static const gint64 bf16_tiles[][3] = {{16, 16, 16}, {8, 8, 16}, {4, 4, 16},
                                         {16, 4, 80},  {8, 2, 80}, {4, 1, 80}};
  Scene self = scene_new(640);
  g_autoptr(GError) error = NULL;
  sima_ev_tensor_desc desc;

  for (guint i = 0; i < SCENE_MAX_HEADS; i++) {
    gint64 side = 80 >> i % LEVELS, channels = i < LEVELS ? 4 * BINS : SCENE_CLASSES;
    NpuLayout layout = {NPU_LAYOUT_BLOCKED, {1, 1, side, channels}};
    npu_tensor_init(&desc, dtype, 4, (gint64[]){1, side, side, channels}, "NHWC", NULL);
    if (dtype == SIMA_EV_DTYPE_BF16)
      memcpy(&layout.tile[1], bf16_tiles[i], sizeof bf16_tiles[i]);
    else
      desc.quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 0,
                                        i < LEVELS ? 0.1f : 1.f / 280, i < LEVELS ? -40 : -128};
    npu_tensor_set_layout(&desc, &layout, &error);
    bench_check(error);
    add_head(&self, &desc);
  }
  allocate(&self, bench_count_inputs(self.nbytes / 2));

  Scene real = scene_new_unpacked(&self);
  plant_raw(&real);
  for (guint i = 0; i < self.n_heads; i++) {
    g_autoptr(NpuConverter) converter =
        npu_converter_new(&real.descs[i], &self.descs[i], SIMA_EV_ROUND_DEFAULT, 0, &error);
    bench_check(error);
    npu_converter_run(converter, real.data, self.data);
  }
  scene_clear(&real);
  copy_first(&self);
  return self;
}

void scene_clear(Scene *self) {
  free(self->data);
}

const guint8 *scene_get(const Scene *self, guint turn) {
  return self->data + turn % self->copies * self->nbytes;
}

GstBuffer *scene_wrap(const Scene *self, guint turn) {
  return gst_buffer_new_wrapped_full(GST_MEMORY_FLAG_READONLY, (gpointer)scene_get(self, turn),
                                     self->nbytes, 0, self->nbytes, NULL, NULL);
}

NpuDecoder *scene_new_decoder(const Scene *self) {
  g_autoptr(GError) error = NULL;
  NpuDecoder *decoder = npu_decoder_new(&self->payload, self->descs, NULL, self->n_heads, &error);

  bench_check(error);
  return decoder;
}

NpuResult *scene_decode(const Scene *self, NpuDecoder *decoder, guint turn) {
  const NpuDecodeLimits limits = {self->payload.threshold, self->payload.nms_iou,
                                  self->payload.top_k};
  gconstpointer segments[SCENE_MAX_HEADS];

  for (guint i = 0; i < self->n_heads; i++)
    segments[i] = scene_get(self, turn);
  return npu_decoder_run(decoder, segments, 0, NULL, &limits, NULL);
}

/* From eight places at once, which is faster than in order. When memory is busy, whole cache lines
 * are also faster than one byte of each. */
void scene_read(gpointer data, guint turn) {
  typedef guint64 Words __attribute__((vector_size(32), aligned(1), may_alias));
  static volatile guint64 kept;
  const Scene *scene = data;
  const Words *words = (const Words *)scene_get(scene, turn);
  const gsize part = scene->nbytes / sizeof *words / 8 / 4 * 4;
  Words seen = {0};

  for (gsize start = 0; start < part; start += 4) {
    for (gsize i = start; i < 8 * part; i += part)
      seen |= words[i] | words[i + 1] | words[i + 2] | words[i + 3];
  }
  kept += seen[0] | seen[1] | seen[2] | seen[3];
}
