/* Tensor conversions beside their memory traffic. The tiles are those of SiMa's YOLOv8n packs. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "benchmarks/bench.h"
#include "benchmarks/convert/element.h"
#include "runtime/tensor/converter.h"
#include "tests/runtime/oracle.h"

#define MAX_TENSORS 6
#define MAX_CHANNELS 80
#define TARGET 1.5
#define FLOOR_PIECES 512

#define I8 SIMA_EV_DTYPE_INT8
#define U8 SIMA_EV_DTYPE_UINT8
#define I16 SIMA_EV_DTYPE_INT16
#define I32 SIMA_EV_DTYPE_INT32
#define BF16 SIMA_EV_DTYPE_BF16
#define F16 SIMA_EV_DTYPE_FP16
#define F32 SIMA_EV_DTYPE_FP32

typedef struct {
  gint64 side, channels;
  gint64 tile[3]; /* height, width, channels */
} Shape;

typedef struct {
  guint32 dtype;
  NpuLayoutKind layout;
  gboolean channels_first, per_channel;
} Form;

typedef struct {
  const gchar *name;
  const Shape *shapes; /* ended by a side of 0 */
  Form from, to;
  gboolean has_target, multiply;
} Work;

static const Shape picture[] = {{640, 3, {32, 128, 3}}, {0}};
static const Shape bf16_picture[] = {{640, 3, {640, 32, 3}}, {0}};
static const Shape heads[] = {{80, 64, {1, 80, 64}},
                              {40, 64, {1, 40, 64}},
                              {20, 64, {1, 20, 64}},
                              {80, 80, {1, 80, 80}},
                              {40, 80, {1, 40, 80}},
                              {20, 80, {1, 20, 80}},
                              {0}};
static const Shape bf16_heads[] = {{80, 64, {16, 16, 16}},
                                   {40, 64, {8, 8, 16}},
                                   {20, 64, {4, 4, 16}},
                                   {80, 80, {16, 4, 80}},
                                   {40, 80, {8, 2, 80}},
                                   {20, 80, {4, 1, 80}},
                                   {0}};

static const Work works[] = {
    {"quanttess/int8", picture, {F32}, {I8, NPU_LAYOUT_COMPACT}, TRUE},
    {"quanttess/int8-multiplier", picture, {F32}, {I8, NPU_LAYOUT_COMPACT}, TRUE, TRUE},
    {"quanttess/bf16", bf16_picture, {F32}, {BF16, NPU_LAYOUT_COMPACT}, TRUE},
    {"detessdequant/int8", heads, {I8, NPU_LAYOUT_BLOCKED}, {F32}, TRUE},
    {"detessdequant/bf16", bf16_heads, {BF16, NPU_LAYOUT_BLOCKED}, {F32}, TRUE},
    {"picture/nchw-to-int8-tiles", picture, {F32, 0, TRUE}, {I8, NPU_LAYOUT_COMPACT}},
    {"picture/nchw-to-bf16-tiles", bf16_picture, {F32, 0, TRUE}, {BF16, NPU_LAYOUT_COMPACT}},
    {"picture/nchw-to-nhwc", picture, {F32, 0, TRUE}, {F32}},
    {"picture/int8-tiles-to-nchw", picture, {I8, NPU_LAYOUT_COMPACT}, {F32, 0, TRUE}},
    {"picture/int8-per-channel", picture, {F32}, {I8, .per_channel = TRUE}},
    {"picture/int8-to-padded-pixels", picture, {F32}, {I8, NPU_LAYOUT_PIXEL_PADDED}},
    {"picture/uint8-to-nhcw", picture, {U8}, {U8, NPU_LAYOUT_NHCW}},
    {"picture/uint8-to-int8", picture, {U8}, {I8}},
    {"heads/int8-tiles-to-nchw", heads, {I8, NPU_LAYOUT_BLOCKED}, {F32, 0, TRUE}},
    {"heads/bf16-tiles-to-nchw", bf16_heads, {BF16, NPU_LAYOUT_BLOCKED}, {F32, 0, TRUE}},
    {"heads/nchw-to-int8-tiles", heads, {F32, 0, TRUE}, {I8, NPU_LAYOUT_BLOCKED}},
    {"heads/int8-per-channel", heads, {I8, NPU_LAYOUT_BLOCKED, FALSE, TRUE}, {F32}},
    {"heads/int8-detess", heads, {I8, NPU_LAYOUT_BLOCKED}, {I8}},
    {"heads/int16-tiles", bf16_heads, {I16, NPU_LAYOUT_BLOCKED}, {F32}},
    {"heads/int32-tiles", heads, {I32, NPU_LAYOUT_BLOCKED}, {F32}},
    {"heads/nc1hwc2-to-nchw", heads, {I8, NPU_LAYOUT_NC1HWC2}, {F32, 0, TRUE}},
    {"heads/fp16-chw32", heads, {F16, NPU_LAYOUT_CHW32}, {F32}},
    {"heads/uint8-f8cr", heads, {U8, NPU_LAYOUT_F8CR}, {F32}},
    {"heads/nchw-to-nhwc", heads, {F32, 0, TRUE}, {F32}},
};

typedef struct {
  OracleTensor models[MAX_TENSORS];
  sima_ev_tensor_desc descs[MAX_TENSORS];
  gfloat scales[MAX_CHANNELS];
  gint32 zero_points[MAX_CHANNELS];
  gsize nbytes;
  guint8 *data;
} Side;

typedef struct {
  const Work *work;
  guint count, inputs;
  Side from, to;
  NpuConverter *converters[MAX_TENSORS];
  ConvertElement *element;
} State;

static void add_tensor(Side *side, guint index, const Form *form, const Shape *shape) {
  const gint64 last[] = {1, shape->side, shape->side, shape->channels};
  const gint64 first[] = {1, shape->channels, shape->side, shape->side};
  OracleTensor *model = &side->models[index];
  sima_ev_tensor_desc *desc = &side->descs[index];
  gboolean quantised = !npu_dtype_is_float(form->dtype);
  g_autoptr(GError) error = NULL;

  *model = (OracleTensor){form->dtype,
                          {1, 1, shape->side, shape->side, shape->channels},
                          form->channels_first,
                          {form->layout}};
  if (form->layout == NPU_LAYOUT_COMPACT || form->layout == NPU_LAYOUT_BLOCKED)
    memcpy(&model->layout.tile[1], shape->tile, sizeof shape->tile);
  if (npu_tensor_init(desc, form->dtype, 4, form->channels_first ? first : last,
                      form->channels_first ? "NCHW" : "NHWC", &error))
    npu_tensor_set_layout(desc, &model->layout, &error);
  bench_check(error);
  for (guint c = 0; c < MAX_CHANNELS; c++) {
    side->scales[c] = quantised ? 0.0039f * (gfloat)(form->per_channel ? c + 1 : 1) : 1;
    side->zero_points[c] = quantised && form->dtype != U8 ? -128 : 0;
  }
  if (form->per_channel)
    desc->quant = (sima_ev_quant_desc){
        SIMA_EV_QUANT_PER_AXIS_AFFINE, 3, .scale_addr = (guintptr)side->scales,
        .zero_point_addr = (guintptr)side->zero_points, .param_count = shape->channels};
  else if (quantised)
    desc->quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 0, side->scales[0],
                                       side->zero_points[0]};
  desc->storage.storage_offset_bytes = (gint64)side->nbytes;
  side->nbytes += desc->storage.nbytes;
}

static const guint8 *input_for(const State *self, guint turn) {
  return self->from.data + turn % self->inputs * self->from.nbytes;
}

static void run_converters(gpointer data, guint turn) {
  const State *self = data;

  for (guint i = 0; i < self->count; i++)
    npu_converter_run(self->converters[i], input_for(self, turn), self->to.data);
}

static void run_element(gpointer data, guint turn) {
  const State *self = data;

  convert_element_run(self->element, input_for(self, turn), NULL);
}

static void move_bytes(const State *self, guint turn, gsize pieces) {
  static volatile guint8 kept;
  const guint8 *from = input_for(self, turn);
  gsize read = 0, written = 0;
  guint8 sum = 0;

  for (gsize piece = 1; piece <= pieces; piece++) {
    gsize end = self->to.nbytes / 64 * piece / pieces * 64;

    for (gsize last = self->from.nbytes * piece / pieces; read < last; read += 64) {
      __builtin_prefetch(from + MIN(read + 2048, self->from.nbytes), 0, 2);
      sum += from[read];
    }
    memset(self->to.data + written, (gint)turn, end - written);
    written = end;
  }
  kept += sum;
}

static void read_then_write(gpointer data, guint turn) {
  move_bytes(data, turn, 1);
}

static void read_and_write(gpointer data, guint turn) {
  move_bytes(data, turn, FLOOR_PIECES);
}

static long double read_value(const Side *side, guint index, const gsize *offsets, gsize i) {
  guint32 dtype = side->models[index].dtype;
  const guint8 *data = side->data + side->descs[index].storage.storage_offset_bytes;
  guint64 bits = 0;

  for (gsize b = 0, element = oracle_element(dtype); b < element; b++)
    bits |= (guint64)data[offsets[i * element + b]] << (8 * b);
  return oracle_decode(dtype, bits);
}

/* From the oracle's result, in the output's stored unit, over every seventh element. */
static void set_error(BenchCase *bench_case, const State *self) {
  const Side *from = &self->from, *to = &self->to;
  gdouble sum = 0, largest = 0, count = 0;

  for (guint t = 0; t < self->count; t++) {
    gsize nbytes, elements = npu_tensor_count(&from->descs[t]);
    g_autofree gsize *source = oracle_offsets(&from->models[t], &nbytes);
    g_autofree gsize *target = oracle_offsets(&to->models[t], &nbytes);
    guint32 dtype = to->models[t].dtype;

    for (gsize i = 0; i < elements; i += 7, count++) {
      gsize c = i % from->models[t].size[4];
      gfloat real =
          (gfloat)(read_value(from, t, source, i) - from->zero_points[c]) * from->scales[c];
      long double wanted = self->work->multiply ? real * (1 / to->scales[c]) : real / to->scales[c];

      if (!npu_dtype_is_float(dtype))
        wanted = oracle_round(wanted, SIMA_EV_ROUND_TO_EVEN) + to->zero_points[c];
      gdouble error = (gdouble)fabsl(oracle_decode(dtype, oracle_encode(dtype, wanted)) -
                                     read_value(to, t, target, i));
      sum += error;
      largest = MAX(largest, error);
    }
  }
  bench_case_set_error(bench_case, sum / MAX(count, 1), largest);
}

/* Every byte is below 0x40, and no float is subnormal, so floats of any layout lie in 0 to 2. */
static void fill_inputs(State *self) {
  gboolean floats = npu_dtype_is_float(self->work->from.dtype);
  Side *from = &self->from;
  guint32 state = 1;

  for (gsize i = 0; i < from->nbytes; i++) {
    state = state * 1664525 + 1013904223;
    from->data[i] = floats ? 0x3c | state >> 30 : state >> 24;
  }
  for (guint i = 1; i < self->inputs; i++)
    memcpy(from->data + i * from->nbytes, from->data, from->nbytes);
}

static gfloat multiplier(const State *self) {
  return self->work->multiply ? 1 / self->to.scales[0] : 0;
}

static void prepare(State *self) {
  const Work *work = self->work;
  g_autoptr(GError) error = NULL;

  for (guint i = 0; work->shapes[i].side; i++, self->count++) {
    add_tensor(&self->from, i, &work->from, &work->shapes[i]);
    add_tensor(&self->to, i, &work->to, &work->shapes[i]);
    self->converters[i] = npu_converter_new(&self->from.descs[i], &self->to.descs[i],
                                            SIMA_EV_ROUND_DEFAULT, multiplier(self), &error);
    bench_check(error);
  }
  self->inputs = bench_count_inputs(self->from.nbytes);
  self->from.data = aligned_alloc(64, self->inputs * self->from.nbytes);
  self->to.data = aligned_alloc(64, self->to.nbytes);
  g_assert(self->from.data && self->to.data);
  fill_inputs(self);
}

/* After a run of the converters on the first input. */
static BenchCase *add_element(BenchGroup *group, State *self) {
  self->element =
      convert_element_new(self->from.descs, self->to.descs, self->count, multiplier(self));
  convert_element_run(self->element, input_for(self, 0), self->to.data);

  BenchCase *added = bench_add(group, BENCH_OURS, convert_element_get_name(self->element),
                               run_element, self, NULL);
  set_error(added, self);
  return added;
}

static void run_group(BenchGroup *group, const Work *work) {
  State self = {work};

  prepare(&self);
  BenchCase *ours = bench_add(group, BENCH_OURS, "converter", run_converters, &self, NULL);
  BenchCase *apart =
      bench_add(group, BENCH_FLOOR, "read, then write", read_then_write, &self, NULL);
  BenchCase *mixed = bench_add(group, BENCH_FLOOR, "read and write", read_and_write, &self, NULL);
  run_converters(&self, 0);
  set_error(ours, &self);
  BenchCase *element = work->has_target ? add_element(group, &self) : NULL;
  bench_group_run(group);
  BenchCase *fastest = bench_case_get_time(apart) < bench_case_get_time(mixed) ? apart : mixed;
  if (element) {
    bench_expect_within(group, ours, fastest, TARGET);
    bench_expect_within(group, element, fastest, TARGET);
    convert_element_free(self.element);
  }
  for (guint i = 0; i < self.count; i++)
    npu_converter_free(self.converters[i]);
  free(self.from.data);
  free(self.to.data);
}

void bench_convert(void) {
  for (gsize i = 0; i < G_N_ELEMENTS(works); i++) {
    BenchGroup *group = bench_group_new("convert/%s", works[i].name);

    if (group)
      run_group(group, &works[i]);
  }
}
