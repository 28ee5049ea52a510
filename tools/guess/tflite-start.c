/* How a TFLite graph starts. Its converter has folded any normalisation in. */
#include "tools/guess/start.h"

#include <math.h>

#include "common/tflite-file.h"

#define MAX_STEPS 4096 /* that are searched */
#define MAX_SKIPPED 8
#define MAX_VALUES 65536

/* From TFLite's schema. */
enum {
  TENSOR_BUFFER = 2,
  BUFFER_DATA = 0
};
enum {
  FLOAT32 = 0,
  FLOAT16 = 1,
  INT8 = 9
};
enum {
  ADD = 0,
  CONV_2D = 3,
  DEQUANTIZE = 6,
  MUL = 18,
  PAD = 34,
  TRANSPOSE = 39,
  SUB = 41,
  DIV = 42,
  CAST = 53,
  QUANTIZE = 114
};

typedef struct {
  File file;
  Vector codes, buffers, tensors, steps;
} Graph;

static guint get_code(Graph *self, guint64 step) {
  File *file = &self->file;

  return get_number(file, table_at(file, self->codes, get_number(file, step, STEP_CODE, 4)),
                    OPERATOR_OLD_CODE, 1);
}

/* The tensor at @place in the step's @field, or G_MAXUINT32. */
static guint32 get_edge(Graph *self, guint64 step, guint field, guint place) {
  Vector edges = get_vector(&self->file, step, field, 4);

  return place < edges.length ? number_at(&self->file, edges, place, 4) : G_MAXUINT32;
}

/* The first step that has @tensor first in its @field, or 0. */
static guint64 find_step(Graph *self, guint field, guint32 tensor) {
  for (guint i = 0; tensor < self->tensors.length && i < MIN(self->steps.length, MAX_STEPS); i++) {
    guint64 step = table_at(&self->file, self->steps, i);

    if (get_edge(self, step, field, 0) == tensor)
      return step;
  }
  return 0;
}

static gdouble read_float(guint32 bits) {
  gfloat value;

  memcpy(&value, &bits, sizeof value);
  return value;
}

static gdouble read_half(guint bits) {
  gint exponent = (gint)(bits >> 10 & 31);
  gdouble size = ldexp((bits & 1023) + (exponent ? 1024 : 0), MAX(exponent, 1) - 25);

  return bits >> 15 ? -size : size;
}

static Vector get_quant(Graph *self, guint32 tensor, guint field, guint width) {
  File *file = &self->file;

  return get_vector(file, get_table(file, table_at(file, self->tensors, tensor), TENSOR_QUANT),
                    field, width);
}

/* Weights are often stored in 16 or 8 bits, the latter with a scale for each filter. */
static GArray *read_constant(Graph *self, guint32 tensor) {
  File *file = &self->file;
  guint64 source = find_step(self, STEP_OUTPUTS, tensor);

  if (source && get_code(self, source) == DEQUANTIZE)
    tensor = get_edge(self, source, STEP_INPUTS, 0);
  if (tensor >= self->tensors.length)
    return NULL;

  guint64 table = table_at(file, self->tensors, tensor);
  guint type = get_number(file, table, TENSOR_TYPE, 1);
  guint width = type == FLOAT32 ? 4 : type == FLOAT16 ? 2 : 1;
  Vector scales = get_quant(self, tensor, QUANT_SCALES, 4);
  Vector data =
      get_vector(file, table_at(file, self->buffers, get_number(file, table, TENSOR_BUFFER, 4)),
                 BUFFER_DATA, 1);
  guint count = data.length / width;
  if (count == 0 || count > MAX_VALUES || (width == 1 && (type != INT8 || scales.length == 0)))
    return NULL;

  GArray *values = g_array_new(FALSE, FALSE, sizeof(gdouble));
  for (guint64 i = 0; i < count; i++) {
    guint32 bits = read_number(file, data.start + i * width, width);
    gdouble value =
        type == FLOAT32 ? read_float(bits)
        : type == FLOAT16
            ? read_half(bits)
            : (gint8)bits * read_float(number_at(file, scales, i * scales.length / count, 4));

    g_array_append_val(values, value);
  }
  return values;
}

static NpuStart read_quantiser(Graph *self, guint32 tensor) {
  gdouble scale =
      read_float(number_at(&self->file, get_quant(self, tensor, QUANT_SCALES, 4), 0, 4));
  gint32 zero = (gint32)number_at(&self->file, get_quant(self, tensor, QUANT_ZERO_POINTS, 8), 0, 8);

  return (NpuStart){"", .scale = scale, .zero = zero};
}

static NpuStart read_step(Graph *self, guint64 step) {
  static const gchar *const names[] = {
      [ADD] = "Add", [CONV_2D] = "Conv", [MUL] = "Mul", [SUB] = "Sub", [DIV] = "Div"};
  guint code = get_code(self, step);

  if (code == QUANTIZE)
    return read_quantiser(self, get_edge(self, step, STEP_OUTPUTS, 0));
  if (code >= G_N_ELEMENTS(names) || !names[code])
    return (NpuStart){""};
  return (NpuStart){names[code], read_constant(self, get_edge(self, step, STEP_INPUTS, 1)),
                    read_constant(self, get_edge(self, step, STEP_INPUTS, 2))};
}

NpuStart npu_start_read_tflite(GBytes *contents, guint input) {
  Graph self = {{g_bytes_get_data(contents, NULL), g_bytes_get_size(contents)}};
  File *file = &self.file;
  NpuStart start = {""};

  if (file->size < 8 || memcmp(file->data + 4, IDENTIFIER, 4) != 0)
    return start;

  guint64 model = read_number(file, 0, 4);
  guint64 graph = table_at(file, get_vector(file, model, MODEL_GRAPHS, 4), 0);
  self.codes = get_vector(file, model, MODEL_OPERATOR_CODES, 4);
  self.buffers = get_vector(file, model, MODEL_BUFFERS, 4);
  self.tensors = get_vector(file, graph, GRAPH_TENSORS, 4);
  self.steps = get_vector(file, graph, GRAPH_STEPS, 4);

  guint64 step = find_step(&self, STEP_INPUTS,
                           number_at(file, get_vector(file, graph, GRAPH_INPUTS, 4), input, 4));
  for (guint i = 0; step && i < MAX_SKIPPED; i++) {
    guint code = get_code(&self, step);

    if (code != PAD && code != TRANSPOSE && code != CAST)
      break;
    step = find_step(&self, STEP_INPUTS, get_edge(&self, step, STEP_OUTPUTS, 0));
  }
  if (step)
    start = read_step(&self, step);
  if (file->damaged)
    npu_start_clear(&start);
  return start;
}
