/* The score scan, argmax and blending. libyuv has only the last, so the others stand beside the
 * plain loop, as the compiler vectorises it. */
#include <libyuv.h>
#include <string.h>

#include "benchmarks/arm/trace.h"
#include "runtime/base/cpu.h"

#define N_VALUES 8192
#define N_HITS 8
#define THRESHOLD 100
#define SCAN_RUN 64

#define N_CELLS 512
#define N_CLASSES 21

#define BLEND_WIDTH 256
#define BLEND_ROWS 16
#define INK 200

static const NpuKernels *kernels;

typedef struct {
  gboolean floats;
  union {
    guint8 bytes[N_VALUES];
    gfloat reals[N_VALUES];
    gint32 bits[N_VALUES];
  };
  guint32 hits[N_VALUES];
  gsize count;
} Scan;

/* Runs with no hit are passed over by a loop with no branch. */
#define SCAN_PLAINLY(scan, values)                                                                 \
  for (guint32 start = 0; start < N_VALUES; start += SCAN_RUN) {                                   \
    __typeof__(*(values)) best = 0;                                                                \
    for (const __typeof__(best) *at = (values) + start; at < (values) + start + SCAN_RUN; at++)    \
      best = MAX(best, *at);                                                                       \
    for (guint32 i = start; best >= threshold && i < start + SCAN_RUN; i++) {                      \
      if ((values)[i] >= threshold)                                                                \
        (scan)->hits[(scan)->count++] = i;                                                         \
    }                                                                                              \
  }

/* Floats that are not negative have the order of their bits. */
static void run_scan(gpointer data, gboolean ours) {
  Scan *scan = data;
  const gfloat real = THRESHOLD;
  gint32 threshold = THRESHOLD;

  if (scan->floats)
    memcpy(&threshold, &real, sizeof real);
  const NpuScanBlock block = {scan->bytes, sizeof scan->reals,
                              1,           N_VALUES,
                              threshold,   (scan->floats ? 0x7f800000 : 255) - threshold};
  scan->count = 0;
  if (ours)
    scan->count = (scan->floats ? kernels->scan.find32 : kernels->scan.find8)(&block, scan->hits);
  else if (scan->floats)
    SCAN_PLAINLY(scan, scan->bits)
  else
    SCAN_PLAINLY(scan, scan->bytes)
}

static void measure_scan(gpointer data, gdouble errors[2]) {
  trace_add_error(errors, (gdouble)((Scan *)data)->count - N_HITS, 1);
}

static void compare_scan(const gchar *name, gboolean floats) {
  g_autofree Scan *scan = g_new0(Scan, 1);
  scan->floats = floats;
  for (gsize i = 0; i < N_HITS; i++) {
    if (floats)
      scan->reals[i * 1001] = 2 * THRESHOLD;
    else
      scan->bytes[i * 1001] = 2 * THRESHOLD;
  }
  trace_case(&(TraceCase){name, "score", "plain C", N_VALUES, {0}, run_scan, measure_scan}, scan);
}

typedef struct {
  gboolean floats;
  gfloat planes[N_CLASSES][N_CELLS];
  gint8 cells[N_CELLS][N_CLASSES];
  guint8 best[N_CELLS];
} Argmax;

static void find_in_planes(Argmax *self) {
  gfloat most[N_CELLS];
  gint32 best[N_CELLS] = {0};
  memcpy(most, self->planes[0], sizeof most);
  for (gint c = 1; c < N_CLASSES; c++) {
    for (gint i = 0; i < N_CELLS; i++) {
      const gfloat value = self->planes[c][i];
      best[i] += (c - best[i]) & -(value > most[i]);
      most[i] = __builtin_fmaxf(most[i], value);
    }
  }
  for (gint i = 0; i < N_CELLS; i++)
    self->best[i] = (guint8)best[i];
}

static void find_in_cells(Argmax *self) {
  for (gint i = 0; i < N_CELLS; i++) {
    gint16 most = G_MININT16;
    for (gint c = 0; c < N_CLASSES; c++)
      most = MAX(most, (gint16)(self->cells[i][c] * 256 + 255 - c));
    self->best[i] = (guint8)~most;
  }
}

static void run_argmax(gpointer data, gboolean ours) {
  Argmax *self = data;
  if (ours && self->floats)
    kernels->maps.best_floats(&(NpuMapBlock){(const guint8 *)self->planes, sizeof(gfloat),
                                             sizeof *self->planes, N_CELLS, N_CLASSES},
                              self->best);
  else if (ours)
    kernels->maps.best_bytes(
        &(NpuMapBlock){(const guint8 *)self->cells, N_CLASSES, 1, N_CELLS, N_CLASSES}, 0x80,
        self->best);
  else if (self->floats)
    find_in_planes(self);
  else
    find_in_cells(self);
}

static void measure_argmax(gpointer data, gdouble errors[2]) {
  Argmax *self = data;
  for (gint i = 0; i < N_CELLS; i++)
    trace_add_error(errors, self->best[i] != i % N_CLASSES, N_CELLS);
  memset(self->best, 0, sizeof self->best);
}

static void compare_argmax(const gchar *name, gboolean floats) {
  g_autofree Argmax *self = g_new0(Argmax, 1);
  self->floats = floats;
  for (gint i = 0; i < N_CELLS; i++)
    self->planes[i % N_CLASSES][i] = self->cells[i][i % N_CLASSES] = 1;
  trace_case(&(TraceCase){name, "cell", "plain C", N_CELLS, {0}, run_argmax, measure_argmax}, self);
}

typedef struct {
  guint8 pixels[BLEND_ROWS * BLEND_WIDTH], alpha[BLEND_ROWS * BLEND_WIDTH], ink[BLEND_WIDTH];
} Blend;

static guint8 paint(gsize i) {
  return (guint8)(i * 37 / 5);
}

static void repaint(gpointer data) {
  Blend *self = data;
  for (gsize i = 0; i < sizeof self->pixels; i++)
    self->pixels[i] = paint(i);
}

static void run_blend(gpointer data, gboolean ours) {
  Blend *self = data;
  if (ours)
    kernels->paint.blend(&(NpuBlend){self->pixels, self->alpha, self->ink, BLEND_WIDTH, BLEND_WIDTH,
                                     BLEND_WIDTH, BLEND_ROWS, 1});
  else
    BlendPlane(self->ink, 0, self->pixels, BLEND_WIDTH, self->alpha, BLEND_WIDTH, self->pixels,
               BLEND_WIDTH, BLEND_WIDTH, BLEND_ROWS);
}

static void measure_blend(gpointer data, gdouble errors[2]) {
  Blend *self = data;
  for (gsize i = 0; i < sizeof self->pixels; i++)
    trace_add_error(errors,
                    self->pixels[i] - (paint(i) + (INK - paint(i)) * self->alpha[i] / 255.0),
                    sizeof self->pixels);
}

static void compare_blend(void) {
  g_autofree Blend *self = g_new(Blend, 1);
  memset(self->ink, INK, sizeof self->ink);
  for (gsize i = 0; i < sizeof self->alpha; i++)
    self->alpha[i] = (guint8)(i * 11);
  trace_case(&(TraceCase){"blend a colour into a plane",
                          "pixel",
                          "libyuv",
                          sizeof self->pixels,
                          {0},
                          run_blend,
                          measure_blend,
                          repaint},
             self);
}

void trace_kernels(void) {
  kernels = npu_get_kernels(NULL);
  compare_scan("scan 8-bit scores", FALSE);
  compare_scan("scan float32 scores", TRUE);
  compare_argmax("argmax of 21, float32 NCHW", TRUE);
  compare_argmax("argmax of 21, int8 NHWC", FALSE);
  compare_blend();
}
