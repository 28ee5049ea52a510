/* The motion gate's look at one frame, beside libyuv's box filter and the same comparison. */
#include <libyuv.h>

#include "benchmarks/bench.h"
#include "gst/video/motion.h"
#include "tests/support/picture.h"

#define WIDTH 1920
#define HEIGHT 1080
#define SIDE 8
#define N_CELLS (WIDTH / SIDE * (HEIGHT / SIDE))
#define MAX_MS 0.1

typedef struct {
  GPtrArray *frames;
  NpuMotion motion;
  guint8 cells[2][N_CELLS];
  volatile gdouble share;
} Work;

static void run_ours(gpointer data, guint turn) {
  Work *work = data;

  work->share = npu_motion_measure(&work->motion, work->frames->pdata[turn % work->frames->len],
                                   (NpuRect){0, 0, WIDTH, HEIGHT});
  npu_motion_keep(&work->motion);
}

static void run_libyuv(gpointer data, guint turn) {
  Work *work = data;
  const NpuImage *frame = work->frames->pdata[turn % work->frames->len];
  guint n_changed = 0;

  ScalePlane(frame->planes[0], (gint)frame->strides[0], WIDTH, HEIGHT, work->cells[turn / 2 % 2],
             WIDTH / SIDE, WIDTH / SIDE, HEIGHT / SIDE, kFilterBox);
  for (gint i = 0; i < N_CELLS; i++)
    n_changed += ABS(work->cells[0][i] - work->cells[1][i]) > 12;
  work->share = n_changed;
}

void bench_motion(void) {
  BenchGroup *group = bench_group_new("motion/1080p");
  NpuImageFormat format = test_format(NPU_PIXEL_NV12, WIDTH, HEIGHT);

  if (!group)
    return;

  g_autofree Work *work = g_new0(Work, 1);
  g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)test_image_free);
  work->frames = frames;
  for (guint i = 0; i < bench_count_inputs((gsize)WIDTH * HEIGHT); i++)
    g_ptr_array_add(frames, test_image_new(&format, TEST_NOISE, 0, i));

  BenchCase *ours = bench_add(group, BENCH_OURS, "npuprocesscvu", run_ours, work, NULL);
  bench_add(group, BENCH_PEER, "libyuv, an eighth by its box filter", run_libyuv, work, NULL);
  bench_group_note(group, "ours reads two rows of each cell, and libyuv every pixel");
  bench_group_run(group);
  bench_expect_at_most(group, "milliseconds for a frame", bench_case_get_time(ours), MAX_MS);
  npu_motion_clear(&work->motion);
}
