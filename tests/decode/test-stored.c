/* Decoding heads as they are stored gives exactly what unpacking them first gives. */
#include <math.h>

#include "runtime/tensor/converter.h"
#include "tests/decode/heads.h"

enum {
  CASES = 400,
  MAX_CHANNELS = 512,
};

typedef struct {
  GRand *rand;
  guint batch, classes;
  gboolean channels_first, logits;
  Heads real;
  gfloat scales[SIMA_EV_MAX_IO][MAX_CHANNELS];
  gint32 zero_points[SIMA_EV_MAX_IO][MAX_CHANNELS];
} Case;

static guint pick(Case *self, guint count) {
  return g_rand_int_range(self->rand, 0, (gint)count);
}

static gfloat random_score(Case *self) {
  gboolean high = pick(self, 20 * self->classes) == 0;
  gdouble logit =
      high ? g_rand_double_range(self->rand, -2, 4) : g_rand_double_range(self->rand, -7, -2);
  return self->logits ? logit : 1 / (1 + exp(-logit));
}

/* Its first @others channels are not scores. */
static void add_map(Case *self, const gchar *name, guint stride, guint others, guint scores) {
  gint64 rows = self->real.payload.canvas_height / stride,
         columns = self->real.payload.canvas_width / stride;
  gint64 channels = others + scores, cells = rows * columns;
  gfloat *values = self->channels_first
                       ? heads_add_shape(&self->real, name, "NCHW",
                                         (gint64[]){self->batch, channels, rows, columns, 0})
                       : heads_add_shape(&self->real, name, "NHWC",
                                         (gint64[]){self->batch, rows, columns, channels, 0});

  for (gint64 i = 0; i < self->batch * cells * channels; i++) {
    gint64 channel = self->channels_first ? i / cells % channels : i % channels;
    values[i] = channel < others ? g_rand_double_range(self->rand, 0, 2) : random_score(self);
    if (channel == others && scores == 1 && pick(self, 4) == 0)
      values[i] = self->logits ? 3 : 0.95f;
  }
}

static void make_heads(Case *self) {
  static const gchar *const types[] = {"yolov8", "yolox", "yolo26", "yolov8-pose", "yolov8-seg"};
  guint kind = pick(self, G_N_ELEMENTS(types)), box = kind == 1 || kind == 2 ? 4 : 64;
  gboolean joined = kind < 3 && pick(self, 3) == 0;

  self->real = heads_new(types[kind], 32 * (2 + pick(self, 3)), 32 * (1 + pick(self, 3)));
  self->real.payload.num_classes = self->classes;
  self->real.payload.multi_label = pick(self, 3) == 0;
  self->real.limits.threshold = (gfloat[]){0, 0.001f, 0.15f, 0.25f, 0.3f, 0.5f}[pick(self, 6)];
  for (guint stride = 8; stride <= 32; stride *= 2) {
    if (joined) {
      add_map(self, "level", stride, box, self->classes + (kind == 1));
      continue;
    }
    add_map(self, "class", stride, 0, self->classes);
    add_map(self, "box", stride, box, 0);
    if (kind == 1)
      add_map(self, "obj", stride, 0, 1);
    if (kind >= 3)
      add_map(self, kind == 3 ? "kpt" : "coef", stride, kind == 3 ? 51 : 8, 0);
  }
  if (kind == 4)
    add_map(self, "prototypes", 4, 0, 8);
}

static void quantise(Case *self, guint head, sima_ev_tensor_desc *desc) {
  gsize bits = 8 * npu_dtype_size(desc->dtype);
  gboolean is_unsigned = desc->dtype == SIMA_EV_DTYPE_UINT8 || desc->dtype == SIMA_EV_DTYPE_UINT16;
  guint axis = pick(self, 2) ? (self->channels_first ? 1 : 3) : pick(self, 4);
  gfloat *scales = self->scales[head];
  gint32 *zero_points = self->zero_points[head];

  for (guint i = 0; i < desc->logical.sizes[axis]; i++) {
    scales[i] = ldexp(g_rand_double_range(self->rand, 1, 2) * (self->logits ? 16 : 4), -(gint)bits);
    zero_points[i] = (is_unsigned ? 1 << (bits - 1) : 0) + (gint)pick(self, 60) - 30;
  }
  if (pick(self, 2))
    desc->quant =
        (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 0, scales[0], zero_points[0]};
  else
    desc->quant = (sima_ev_quant_desc){
        SIMA_EV_QUANT_PER_AXIS_AFFINE, axis, 0, 0, (guintptr)scales, (guintptr)zero_points,
        desc->logical.sizes[axis]};
}

static void choose_storage(Case *self, guint head, sima_ev_tensor_desc *desc) {
  static const guint32 dtypes[] = {SIMA_EV_DTYPE_INT8,  SIMA_EV_DTYPE_INT8,   SIMA_EV_DTYPE_UINT8,
                                   SIMA_EV_DTYPE_INT16, SIMA_EV_DTYPE_UINT16, SIMA_EV_DTYPE_INT32,
                                   SIMA_EV_DTYPE_BF16,  SIMA_EV_DTYPE_FP16,   SIMA_EV_DTYPE_FP32};
  NpuLayout layout = {pick(self, NPU_LAYOUT_NHCW + 1)};
  g_autoptr(GError) error = NULL;

  desc->dtype = dtypes[pick(self, G_N_ELEMENTS(dtypes))];
  if (!npu_dtype_is_float(desc->dtype))
    quantise(self, head, desc);
  if (layout.kind >= NPU_LAYOUT_COMPACT && layout.kind <= NPU_LAYOUT_BLOCKED) {
    for (guint axis = 0; axis < 3; axis++)
      layout.tile[1 + axis] =
          pick(self, desc->logical.sizes[self->channels_first ? 1 + (axis + 1) % 3 : 1 + axis] + 1);
  }
  npu_tensor_set_layout(desc, &layout, &error);
  assert_no_error(error);
  desc->storage.storage_offset_bytes = (gint64)pick(self, 3) * 4;
}

static void convert(const Heads *from, Heads *to, guint head) {
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuConverter) converter =
      npu_converter_new(&from->descs[head], &to->descs[head], SIMA_EV_ROUND_DEFAULT, 0, &error);

  assert_no_error(error);
  npu_converter_run(converter, from->data[head], to->data[head]);
}

/* Makes the stored heads, and rewrites the real ones from them. */
static Heads store(Case *self) {
  Heads stored = self->real;

  for (guint i = 0; i < stored.count; i++) {
    sima_ev_tensor_desc *desc = &stored.descs[i];
    choose_storage(self, i, desc);
    stored.data[i] = g_malloc0(desc->storage.storage_offset_bytes + desc->storage.nbytes);
    convert(&self->real, &stored, i);
    convert(&stored, &self->real, i);
  }
  return stored;
}

static void assert_same(const NpuResult *a, const NpuResult *b) {
  ck_assert_uint_eq(a->detections->len, b->detections->len);
  for (guint i = 0; i < a->detections->len; i++) {
    const NpuDetection *first = a->detections->pdata[i], *second = b->detections->pdata[i];
    ck_assert_int_eq(first->class_id, second->class_id);
    ck_assert_float_eq(first->score, second->score);
    ck_assert_mem_eq(&first->box, &second->box, sizeof first->box);
    if (first->keypoints)
      ck_assert_mem_eq(first->keypoints, second->keypoints, 17 * sizeof(NpuKeypoint));
    if (first->mask)
      ck_assert(g_bytes_equal(first->mask->cells, second->mask->cells));
  }
}

static guint compare_routes(guint32 seed) {
  g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
  g_autofree Case *self = g_new0(Case, 1);
  guint found = 0;

  self->rand = rand;
  self->batch = 1 + pick(self, 2);
  self->classes = (guint[]){1, 2, 4, 17, 64, 80, 91}[pick(self, 7)];
  self->channels_first = pick(self, 2);
  self->logits = pick(self, 2);
  make_heads(self);

  g_auto(Heads) stored = store(self);
  g_autoptr(NpuDecoder) direct = heads_decoder(&stored);
  g_autoptr(NpuDecoder) unpacked = heads_decoder(&self->real);
  for (guint item = 0; item < self->batch; item++) {
    g_autoptr(NpuResult) a = npu_decoder_run(direct, (const gconstpointer *)stored.data, item, NULL,
                                             &stored.limits, NULL);
    g_autoptr(NpuResult) b = npu_decoder_run(unpacked, (const gconstpointer *)self->real.data, item,
                                             NULL, &stored.limits, NULL);
    assert_same(a, b);
    found += a->detections->len;
  }
  heads_clear(&self->real);
  return found;
}

START_TEST(stored_equals_unpacked) {
  guint with_results = 0;

  g_setenv("NPU_CPU", _i ? "c" : "", TRUE);
  for (guint32 seed = 0; seed < CASES; seed++)
    with_results += compare_routes(seed) > 0;
  ck_assert_uint_gt(with_results, CASES * 3 / 4);
}
END_TEST

/* The scan may not lose the lowest code that passes, whatever the threshold. */
START_TEST(every_code_is_judged_by_its_value) {
  gboolean logits = _i;
  gfloat scale = logits ? 0.05f : 1.f / 255;
  gint32 zero_point = logits ? 11 : -128;
  g_auto(Heads) heads = heads_new("yolov8", 64, 64);
  gfloat *boxes = heads_add(&heads, "boxes", 1, 256, 4);
  gint8 *codes = (gint8 *)heads_add(&heads, logits ? "class_logit" : "class_prob", 1, 256, 1);

  ck_assert(
      npu_tensor_init(&heads.descs[1], SIMA_EV_DTYPE_INT8, 3, (gint64[]){1, 256, 1}, NULL, NULL));
  heads.descs[1].quant =
      (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 0, scale, zero_point};
  heads.payload.num_classes = 1;
  for (gint i = 0; i < 1024; i++) {
    boxes[i] = 20;
    codes[i / 4] = (gint8)(i / 4 - 128);
  }
  g_autoptr(NpuDecoder) decoder = heads_decoder(&heads);
  for (gint code = -127; code <= 127; code++) {
    gfloat value = (gfloat)(code - zero_point) * scale,
           score = logits ? 1 / (1 + expf(-value)) : value;
    for (gint just_below = 0; just_below < 2; just_below++) {
      NpuDecodeLimits limits = {just_below ? nextafterf(score, 0) : score, 1, 1000};
      g_autoptr(NpuResult) result =
          npu_decoder_run(decoder, (const gconstpointer *)heads.data, 0, NULL, &limits, NULL);
      ck_assert_int_eq(npu_result_get_n_detections(result), 127 - code + just_below);
    }
  }
}
END_TEST

START_TEST(padding_is_never_a_score) {
  g_auto(Heads) heads = heads_new("yolo26", 64, 64);

  for (gint64 side = 8; side >= 2; side /= 2) {
    heads_add_shape(&heads, "box", "NHWC", (gint64[]){1, side, side, 4, 0})[2] = 2;
    heads_add_shape(&heads, "class_prob", "NHWC", (gint64[]){1, side, side, 3, 0});
    sima_ev_tensor_desc *desc = &heads.descs[heads.count - 1];
    desc->dtype = SIMA_EV_DTYPE_UINT8;
    desc->quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 0, 1.f / 255, 0};
    ck_assert(npu_tensor_set_layout(desc, &(NpuLayout){NPU_LAYOUT_BLOCKED}, NULL));
    guint8 *bytes = heads.data[heads.count - 1] =
        g_realloc(heads.data[heads.count - 1], desc->storage.nbytes);
    for (guint i = 0; i < desc->storage.nbytes; i++)
      bytes[i] = i % 16 < 3 ? 0 : 255;
  }
  ((gfloat *)heads.data[0])[3] = 1;
  ((guint8 *)heads.data[1])[2] = 204;
  g_autoptr(NpuResult) result = heads_decode(&heads, NULL);
  ck_assert_uint_eq(npu_result_get_n_detections(result), 1);
  assert_detection(result, 0, 2, 0.8f, (NpuBox){4, 4, 16, 8});
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("stored");

  tcase_add_loop_test(tcase, stored_equals_unpacked, 0, 2);
  tcase_add_loop_test(tcase, every_code_is_judged_by_its_value, 0, 2);
  tcase_add_test(tcase, padding_is_never_a_score);
  return test_run("decode-stored", tcase);
}
