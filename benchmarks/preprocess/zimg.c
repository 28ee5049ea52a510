/* zimg widens its filters when it shrinks, as Pillow does. It may use AVX-512. */
#include <libyuv.h>
#include <stdlib.h>
#include <zimg.h>

#include "benchmarks/preprocess/work.h"

#define ALIGN 64

typedef struct {
  const Work *work;
  zimg_filter_graph *graph;
  gpointer scratch;
  guint8 *chroma[2]; /* NV12's, split as zimg asks for its rows */
  guint8 *scaled[3], *rows;
  unsigned mask;
  const NpuImage *frame;
} State;

static gsize round_up(gsize size) {
  return (size + ALIGN - 1) / ALIGN * ALIGN;
}

static gpointer new_aligned(gsize size) {
  return aligned_alloc(ALIGN, round_up(size));
}

static zimg_image_format describe(NpuRect size, zimg_chroma_location_e siting) {
  zimg_image_format format;
  zimg_image_format_default(&format, ZIMG_API_VERSION);
  format.width = size.width;
  format.height = size.height;
  format.pixel_type = ZIMG_PIXEL_BYTE;
  format.subsample_w = format.subsample_h = 1;
  format.color_family = ZIMG_COLOR_YUV;
  format.chroma_location = siting;
  return format;
}

static gpointer create(const Work *work) {
  const zimg_image_format from = describe(work->from, ZIMG_CHROMA_LEFT);
  const zimg_image_format to = describe(work->to, ZIMG_CHROMA_CENTER);
  zimg_graph_builder_params params;
  State *self = g_new(State, 1);
  size_t size = 0;
  unsigned n_rows = 0;

  zimg_graph_builder_params_default(&params, ZIMG_API_VERSION);
  params.resample_filter = params.resample_filter_uv =
      work->payload.scaling == NPU_SCALING_ANTIALIASED_BICUBIC ? ZIMG_RESIZE_BICUBIC
                                                               : ZIMG_RESIZE_BILINEAR;
  params.filter_param_a = params.filter_param_a_uv = 0;
  params.filter_param_b = params.filter_param_b_uv = 0.5;
  params.cpu_type = ZIMG_CPU_AUTO_64B;
  *self = (State){work, zimg_filter_graph_build(&from, &to, &params)};
  if (!self->graph || zimg_filter_graph_get_tmp_size(self->graph, &size) ||
      zimg_filter_graph_get_input_buffering(self->graph, &n_rows))
    g_error("zimg cannot scale this frame");
  self->mask = zimg_select_buffer_mask(n_rows);
  self->scratch = new_aligned(size);
  self->rows = new_aligned((gsize)work->to.width * 8);
  for (gint i = 0; i < 2; i++)
    self->chroma[i] = new_aligned(round_up(work->from.width / 2) * work->from.height);
  for (gint i = 0; i < 3; i++)
    self->scaled[i] = new_aligned(round_up(work->to.width) * work->to.height);
  return self;
}

static void destroy(gpointer state) {
  State *self = state;
  gpointer blocks[] = {self->scratch,   self->rows,      self->chroma[0], self->chroma[1],
                       self->scaled[0], self->scaled[1], self->scaled[2]};
  for (gsize i = 0; i < G_N_ELEMENTS(blocks); i++)
    free(blocks[i]);
  zimg_filter_graph_free(self->graph);
  g_free(self);
}

static int split_row(void *state, unsigned y, unsigned left, unsigned right) {
  const State *self = state;
  const gsize at = (y / 2 & self->mask) * round_up(self->work->from.width / 2) + left / 2;
  SplitUVPlane(self->frame->planes[1] + y / 2 * self->frame->strides[1] + (left & ~1U), 0,
               self->chroma[0] + at, 0, self->chroma[1] + at, 0, (int)((right + 1) / 2 - left / 2),
               1);
  return 0;
}

static void run(gpointer state, const NpuImage *frame, guint8 *tensor) {
  State *self = state;
  const gboolean split = frame->format.format == NPU_PIXEL_NV12;
  zimg_image_buffer_const from = {ZIMG_API_VERSION};
  zimg_image_buffer to = {ZIMG_API_VERSION};
  NpuImage picture = {{NPU_PIXEL_I420}};

  for (gint i = 0; i < 3; i++) {
    const gboolean own = split && i > 0;
    from.plane[i].data = own ? self->chroma[i - 1] : frame->planes[i];
    from.plane[i].stride =
        own ? (ptrdiff_t)round_up(self->work->from.width / 2) : frame->strides[i];
    from.plane[i].mask = own ? self->mask : ZIMG_BUFFER_MAX;
    picture.planes[i] = to.plane[i].data = self->scaled[i];
    picture.strides[i] = to.plane[i].stride = (ptrdiff_t)round_up(self->work->to.width >> (i > 0));
    to.plane[i].mask = ZIMG_BUFFER_MAX;
  }
  self->frame = frame;
  zimg_filter_graph_process(self->graph, &from, &to, self->scratch, split ? split_row : NULL, self,
                            NULL, NULL);
  work_convert(self->work, &picture, self->rows, tensor);
}

const Peer peer_zimg = {"zimg", create, run, destroy};
