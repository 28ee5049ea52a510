#include "benchmarks/preprocess/work.h"

#include <math.h>
#include <string.h>

static gsize pixel_bytes(const Work *work) {
  return work->floats ? sizeof(gfloat) : 3;
}

static guint8 *work_get_row(const Work *work, guint8 *tensor, gint channel, gint y) {
  const gsize row = (gsize)channel * work->side + work->to.y + y;
  return tensor + (row * work->side + work->to.x) * pixel_bytes(work);
}

/* Every frame here is wide, so its bars are above and below. */
void work_fill_border(const Work *work, guint8 *tensor) {
  const gsize side = work->side, starts[] = {0, (work->to.y + work->to.height) * side};
  const gsize ends[] = {work->to.y * side, side * side};
  g_assert(work->to.width == work->side);
  for (gint bar = 0; bar < 2; bar++) {
    if (!work->floats)
      memset(tensor + 3 * starts[bar], WORK_PAD - 128, 3 * (ends[bar] - starts[bar]));
    for (gsize c = 0; c < 3 && work->floats; c++) {
      for (gsize i = starts[bar]; i < ends[bar]; i++)
        ((gfloat *)tensor)[c * side * side + i] = WORK_PAD / 255.0f;
    }
  }
}

void work_store_bgrx(const Work *work, const guint32 *pixels, guint8 *tensor, gint y) {
  gfloat *restrict r = (gfloat *)work_get_row(work, tensor, 0, y);
  gfloat *restrict g = (gfloat *)work_get_row(work, tensor, 1, y);
  gfloat *restrict b = (gfloat *)work_get_row(work, tensor, 2, y);
  for (gint x = 0, n = work->to.width; x < n; x++) {
    r[x] = (gint)(pixels[x] >> 16 & 255) * (1 / 255.0f);
    g[x] = (gint)(pixels[x] >> 8 & 255) * (1 / 255.0f);
    b[x] = (gint)(pixels[x] & 255) * (1 / 255.0f);
  }
}

void work_store_rgb(const Work *work, const guint8 *pixels, guint8 *tensor, gint y) {
  guint8 *restrict out = work_get_row(work, tensor, 0, y);
  for (gint i = 0, n = 3 * work->to.width; i < n; i++)
    out[i] = pixels[i] ^ 128;
}

static gint count_planes(NpuPixelFormat format) {
  return format == NPU_PIXEL_I420 ? 3 : format == NPU_PIXEL_NV12 ? 2 : 1;
}

/* A benchmark's rows have no padding. */
const guint8 *work_get_plane(const Work *work, const NpuImage *frame, gint plane) {
  const ptrdiff_t stride = frame->strides[plane];
  return frame->planes[plane] + (work->from.y >> (plane > 0)) * stride +
         work->from.x * stride / frame->format.width;
}

static gpointer floor_create(const Work *work) {
  return (gpointer)work;
}

/* The one or two rows that bilinear scaling needs for the picture's row @y. */
static void find_rows(const Work *work, const NpuImage *frame, gint plane, gint y,
                      const guint8 *rows[2]) {
  const gint height = work->from.height >> (plane > 0);
  const gdouble at = fmax(fmin((y + 0.5) * height / work->to.height - 0.5, height - 1), 0);
  rows[0] = work_get_plane(work, frame, plane) + (gint)floor(at) * frame->strides[plane];
  rows[1] = work_get_plane(work, frame, plane) + (gint)ceil(at) * frame->strides[plane];
}

/* Touches each cache line, and asks for the next row's. */
static guint8 read_rows(const Work *work, const NpuImage *frame, gint plane, gint y) {
  const ptrdiff_t size = work->from.width * frame->strides[plane] / frame->format.width;
  const guint8 *rows[2], *next[2];
  guint8 sum = 0;
  find_rows(work, frame, plane, y, rows);
  find_rows(work, frame, plane, y + 1, next);
  for (gint row = 0; row < (rows[0] == rows[1] ? 1 : 2); row++) {
    for (ptrdiff_t i = 0; i < size; i += 64) {
      __builtin_prefetch(next[row] + i, 0, 0);
      sum += rows[row][i];
    }
  }
  return sum;
}

static void floor_run(gpointer state, const NpuImage *frame, guint8 *tensor) {
  static volatile guint8 sum;
  const Work *work = state;
  for (gint y = 0; y < work->to.height; y++) {
    for (gint plane = 0; plane < count_planes(frame->format.format); plane++)
      sum += read_rows(work, frame, plane, y);
    for (gint c = 0; c < (work->floats ? 3 : 1); c++)
      memset(work_get_row(work, tensor, c, y), y, work->to.width * pixel_bytes(work));
  }
}

const Peer peer_floor = {"read the rows, write the picture", floor_create, floor_run, NULL};
