#include "runtime/preprocess/preprocess.h"

#include <math.h>
#include <string.h>

#include "runtime/base/cpu.h"
#include "runtime/preprocess/encoder.h"
#include "runtime/preprocess/source.h"
#include "runtime/preprocess/warp.h"
#include "runtime/preprocess/workers.h"
#include "runtime/tensor/tensor.h"

#define STAGED_ROWS 4
#define TASK_ROWS 32
#define PATTERN_BYTES 4096
#define MAX_UPRIGHT_SIDE 4096

/* What is kept for each layer of the canvas. */
typedef struct {
  guint8 *pattern; /* a run of border pixels */
  gsize pattern_size;
  /* Where rows cannot be written in place: STAGED_ROWS for each thread, their padding zero. */
  guint8 *staged;
  gsize staged_pitch;
} Scratch;

struct NpuPreprocess {
  SimaPluginProcessCvuStagePayload payload;
  sima_ev_tensor_desc output;
  const NpuPreprocessKernels *kernels;
  guint n_threads;
  NpuWorkers *workers;
  NpuCanvas canvas;
  NpuEncoder encoder;
  Scratch scratch[3];
  guint8 *levels; /* three rows for each thread */

  NpuSource *source;
  gboolean planned;
  NpuImageFormat format;
  NpuGeometry geometry;
  NpuRoom upright_pixels, upright_samples; /* of a turned cut that is to be filtered */
};

static gint64 axis_size(const sima_ev_tensor_desc *desc, sima_ev_axis_semantic semantic) {
  const gint axis = npu_tensor_find_axis(desc, semantic);
  return axis < 0 ? 0 : desc->logical.sizes[axis];
}

static gboolean check_stage(const SimaPluginProcessCvuStagePayload *payload,
                            const sima_ev_tensor_desc *output, GError **error) {
  if ((guint)payload->color > NPU_COLOR_GRAY || (guint)payload->resize > NPU_RESIZE_FIT_HEIGHT ||
      (guint)payload->scaling > NPU_SCALING_ASYMMETRIC_BILINEAR ||
      (guint)payload->align > NPU_ALIGN_TOP_LEFT)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "the stage's color, resize, scaling or align is not a known value");
  if (!(payload->pad >= 0 && payload->pad <= 255))
    return npu_fail(error, NPU_ERROR_INVALID, "pad must be a pixel value, from 0 to 255");
  if (payload->crop_fraction != 0 &&
      !(payload->crop_fraction >= NPU_LEAST_CROP_FRACTION && payload->crop_fraction <= 1 &&
        (payload->resize == NPU_RESIZE_CROP || payload->resize == NPU_RESIZE_STRETCH)))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "crop-fraction must be from " G_STRINGIFY(
                        NPU_LEAST_CROP_FRACTION) " to 1, "
                                                 "with a resize of crop or stretch");
  if (!npu_tensor_validate(output, error))
    return FALSE;

  g_autofree gchar *tensor = npu_tensor_to_string(output);
  const gint64 width = axis_size(output, SIMA_EV_AXIS_W),
               height = axis_size(output, SIMA_EV_AXIS_H);
  const gint n_channels = payload->color == NPU_COLOR_GRAY ? 1 : 3;
  if (!width || !height)
    return npu_fail(error, NPU_ERROR_INVALID, "%s is not an image: it needs H and W axes", tensor);
  if (width > NPU_MAX_IMAGE_SIDE || height > NPU_MAX_IMAGE_SIDE)
    return npu_fail(error, NPU_ERROR_LIMIT, "%s passes the limit of %d for an image's side", tensor,
                    NPU_MAX_IMAGE_SIDE);
  if (MAX(axis_size(output, SIMA_EV_AXIS_C), 1) != n_channels)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "the stage's color makes %s, which %s does not have\n"
                    "hint: rgb and bgr need 3 channels, and gray needs 1",
                    n_channels == 1 ? "1 channel" : "3 channels", tensor);
  return TRUE;
}

static void init_scratch(NpuPreprocess *self, const NpuLayer *layer, Scratch *scratch) {
  const gsize n_pixels = MAX(PATTERN_BYTES / layer->pixel_bytes / 64, 1) * 64;
  scratch->pattern_size = n_pixels * layer->pixel_bytes;
  scratch->pattern = g_malloc0(scratch->pattern_size);
  npu_encoder_write_border(&self->encoder, layer, scratch->pattern, n_pixels);
  if (self->canvas.n_columns > 1 || !self->encoder.direct) {
    scratch->staged_pitch =
        self->canvas.width * layer->pixel_bytes + (self->encoder.direct ? 0 : NPU_ENCODER_SLACK);
    scratch->staged = g_malloc0_n((gsize)self->n_threads * STAGED_ROWS, scratch->staged_pitch);
  }
}

NpuPreprocess *npu_preprocess_new(const SimaPluginProcessCvuStagePayload *payload,
                                  const sima_ev_tensor_desc *output, guint n_threads,
                                  GError **error) {
  if (n_threads < 1 || n_threads > NPU_MAX_PREPROCESS_THREADS) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_LIMIT, "preprocess takes 1 to %d threads, not %u",
                NPU_MAX_PREPROCESS_THREADS, n_threads);
    return NULL;
  }
  const NpuKernels *kernels = npu_get_kernels(error);
  if (!kernels || !check_stage(payload, output, error))
    return NULL;

  g_autoptr(NpuPreprocess) self = g_new0(NpuPreprocess, 1);
  self->payload = *payload;
  self->output = *output;
  self->kernels = &kernels->preprocess;
  self->n_threads = n_threads;
  if (!npu_canvas_init(&self->canvas, output, error) ||
      !npu_encoder_init(&self->encoder, payload, output, &self->canvas, error))
    return NULL;
  for (gint i = 0; i < self->canvas.n_layers; i++)
    init_scratch(self, &self->canvas.layers[i], &self->scratch[i]);
  self->levels = g_malloc_n((gsize)3 * n_threads, self->canvas.width);
  self->source = npu_source_new(self->kernels, payload->color, payload->scaling, self->canvas.width,
                                self->canvas.height, n_threads);
  self->workers = npu_workers_new(n_threads, error);
  return self->workers ? g_steal_pointer(&self) : NULL;
}

void npu_preprocess_free(NpuPreprocess *self) {
  if (!self)
    return;
  npu_workers_free(self->workers);
  npu_source_free(self->source);
  for (gsize i = 0; i < G_N_ELEMENTS(self->scratch); i++) {
    g_free(self->scratch[i].pattern);
    g_free(self->scratch[i].staged);
  }
  g_free(self->levels);
  g_free(self->upright_pixels.data);
  g_free(self->upright_samples.data);
  npu_canvas_clear(&self->canvas);
  g_free(self);
}

gboolean npu_preprocess_describe(const SimaPluginProcessCvuStagePayload *payload,
                                 const sima_ev_tensor_desc *output, gint width, gint height,
                                 NpuPreprocessMeta *meta, GError **error) {
  const NpuImageFormat format = {NPU_PIXEL_RGB, width, height, .par_n = 1, .par_d = 1};
  NpuGeometry geometry;
  if (!check_stage(payload, output, error) ||
      !npu_geometry_plan(&geometry, payload, output, &format, NULL, NULL, error))
    return FALSE;
  *meta = geometry.meta;
  return TRUE;
}

static gboolean same_format(const NpuImageFormat *a, const NpuImageFormat *b) {
  return a->format == b->format && a->width == b->width && a->height == b->height &&
         a->par_n == b->par_n && a->par_d == b->par_d && a->kr == b->kr && a->kb == b->kb &&
         a->full_range == b->full_range && a->h_cosited == b->h_cosited &&
         a->v_cosited == b->v_cosited;
}

static gboolean plan(NpuPreprocess *self, const NpuImage *image, const NpuRect *region,
                     GError **error) {
  const NpuImageFormat *format = &image->format;
  const NpuRect rect = region ? *region : (NpuRect){0, 0, format->width, format->height};
  if (self->planned && same_format(format, &self->format) &&
      npu_rect_equal(rect, self->geometry.meta.region))
    return npu_pixels_check(image, error);

  self->planned = npu_geometry_plan(&self->geometry, &self->payload, &self->output, format, &rect,
                                    NULL, error) &&
                  npu_pixels_check(image, error);
  if (self->planned) {
    self->format = *format;
    npu_source_plan(self->source, format, &self->geometry);
  }
  return self->planned;
}

/* One call's work. A task is @task_rows rows of the canvas. */
typedef struct {
  const NpuPreprocess *self;
  const NpuImage *image;
  const NpuWarp *warp; /* NULL where the source gives the rows */
  NpuSurface surfaces[3];
  NpuRect picture;
  gboolean border;
  gint task_rows;
} Job;

/* One thread's part of a job. The row is kept, since clearing it would cost a crop a tenth. */
typedef struct {
  guint thread;
  NpuRow row;
} Task;

/* The row's pixels from @first to before @end. */
static void draw_span(const Job *job, Task *task, gint y, gint first, gint end,
                      guint8 *const rows[3]) {
  const NpuPreprocess *self = job->self;
  const NpuEncoder *encoder = &self->encoder;
  const guint thread = task->thread;
  NpuRow *row = &task->row;
  guint8 *starts[3] = {NULL};
  for (gint i = 0; i < self->canvas.n_layers; i++)
    starts[i] = rows[i] + first * self->canvas.layers[i].pixel_bytes;
  for (gsize c = 0; c < 3; c++)
    row->out[c] =
        encoder->direct ? starts[c] : self->levels + ((gsize)3 * thread + c) * self->canvas.width;
  if (job->warp)
    npu_warp_get_row(job->warp, y, first, end, npu_source_get_samples(self->source, thread), row);
  else
    npu_source_get_row(self->source, thread, job->image, y, row);
  self->kernels->draw_row(row);
  for (gint i = 0; i < self->canvas.n_layers && !encoder->direct; i++)
    npu_encoder_write(encoder, &self->canvas.layers[i], row->out, starts[i], row->n);
}

static void pad_span(const NpuPreprocess *self, gint first, gint end, guint8 *const rows[3]) {
  for (gint i = 0; i < 3 && rows[i]; i++) {
    const Scratch *scratch = &self->scratch[i];
    const gsize pixel = self->canvas.layers[i].pixel_bytes, size = end * pixel;
    for (gsize at = first * pixel; at < size; at += scratch->pattern_size)
      memcpy(rows[i] + at, scratch->pattern, MIN(scratch->pattern_size, size - at));
  }
}

/* @y counts from the top of the picture. */
static void draw_row(const Job *job, Task *task, gint y, guint8 *const rows[3]) {
  gint first = 0, end = job->picture.width;
  if (job->warp)
    npu_warp_find_span(job->warp, y, &first, &end);
  if (first < end)
    draw_span(job, task, y, first, end, rows);
  if (end - first < job->picture.width) {
    pad_span(job->self, 0, first, rows);
    pad_span(job->self, end, job->picture.width, rows);
  }
}

static guint8 *staged_row(const Scratch *scratch, guint thread, gint row) {
  return scratch->staged + ((gsize)thread * STAGED_ROWS + row) * scratch->staged_pitch;
}

/* @rect is up to STAGED_ROWS whole rows of the picture. */
static void draw_rows(const Job *job, Task *task, NpuRect rect) {
  const guint thread = task->thread;
  const gint n_layers = job->self->canvas.n_layers;
  const Scratch *scratch = job->self->scratch;
  for (gint row = 0; row < rect.height; row++) {
    guint8 *rows[3] = {NULL};
    for (gint i = 0; i < n_layers; i++) {
      const NpuSurface *surface = &job->surfaces[i];

      rows[i] = scratch[i].staged
                    ? staged_row(&scratch[i], thread, row)
                    : npu_surface_get_row(surface, rect.y + row) + rect.x * surface->pixel_bytes;
    }
    draw_row(job, task, rect.y + row - job->picture.y, rows);
  }
  for (gint i = 0; i < n_layers; i++) {
    if (scratch[i].staged)
      npu_surface_copy(&job->surfaces[i], rect, staged_row(&scratch[i], thread, 0),
                       scratch[i].staged_pitch);
  }
}

static void draw_border(const Job *job, gint left, gint top, gint right, gint bottom) {
  for (gint i = 0; i < job->self->canvas.n_layers && left < right; i++) {
    const Scratch *scratch = &job->self->scratch[i];
    npu_surface_fill(&job->surfaces[i], (NpuRect){left, top, right - left, bottom - top},
                     scratch->pattern, scratch->pattern_size);
  }
}

static void run_task(gpointer data, guint thread, guint index) {
  const Job *job = data;
  Task task = {thread, {.store = &job->self->encoder.store}};
  const NpuRect picture = job->picture;
  const gint width = job->self->canvas.width, first = (gint)index * job->task_rows;
  const gint end = MIN(first + job->task_rows, job->self->canvas.height);
  const gint top = CLAMP(picture.y, first, end);
  const gint bottom = CLAMP(picture.y + picture.height, first, end);

  if (job->border) {
    draw_border(job, 0, first, width, top);
    draw_border(job, 0, top, picture.x, bottom);
    draw_border(job, picture.x + picture.width, top, width, bottom);
    draw_border(job, 0, bottom, width, end);
  }
  for (gint y = top; y < bottom; y += STAGED_ROWS)
    draw_rows(job, &task, (NpuRect){picture.x, y, picture.width, MIN(STAGED_ROWS, bottom - y)});
}

/* @job has its source. */
static gboolean draw(NpuPreprocess *self, Job job, gpointer segment, guint item,
                     const NpuPreprocessMeta *previous, NpuPreprocessMeta *meta, GError **error) {
  const NpuCanvas *canvas = &self->canvas;
  if (item >= (guint)canvas->n_items)
    return npu_fail(error, NPU_ERROR_INVALID, "there is no item %u in a batch of %d", item,
                    canvas->n_items);

  guint8 *data = (guint8 *)segment + self->output.storage.storage_offset_bytes;
  job.picture = npu_meta_picture(&self->geometry.meta);
  job.task_rows = self->n_threads > 1 ? TASK_ROWS : canvas->height;
  job.border = !previous || !npu_rect_equal(npu_meta_picture(previous), job.picture);
  for (gint i = 0; i < canvas->n_layers; i++)
    job.surfaces[i] = npu_canvas_get_surface(canvas, data, item, i);
  if (!previous)
    npu_canvas_zero_gaps(canvas, data, item);
  npu_source_begin_frame(self->source);
  npu_workers_run(self->workers, run_task, &job,
                  (canvas->height + job.task_rows - 1) / job.task_rows);
  *meta = self->geometry.meta;
  return TRUE;
}

gboolean npu_preprocess_run(NpuPreprocess *self, const NpuImage *image, const NpuRect *region,
                            gpointer segment, guint item, const NpuPreprocessMeta *previous,
                            NpuPreprocessMeta *meta, GError **error) {
  return plan(self, image, region, error) &&
         draw(self, (Job){self, image}, segment, item, previous, meta, error);
}

/* For the picture, if it were @width by @height. */
static gboolean plan_warp(const NpuPreprocess *self, const NpuImage *image, gint width, gint height,
                          NpuWarp *warp, GError **error) {
  const NpuPreprocessMeta *meta = &self->geometry.meta;
  gdouble affine[6];
  for (gint i = 0; i < 6; i += 3) {
    const gdouble *along = meta->affine + i;
    affine[i] = along[0] * meta->scaled_width / width;
    affine[i + 1] = along[1] * meta->scaled_height / height;
    affine[i + 2] = along[2] + along[0] * meta->pad_left + along[1] * meta->pad_top;
  }
  return npu_warp_plan(warp, self->kernels, image, self->payload.color,
                       self->payload.scaling == NPU_SCALING_NEAREST, meta->region, affine, width,
                       error);
}

/* How many pixels to take from the frame, along @axis, for the stage's filter to shrink. */
static gint count_upright_pixels(const NpuPreprocess *self, const NpuAxis *axis) {
  const NpuScaling scaling = self->payload.scaling;
  const gdouble own = nearbyint(axis->count * axis->span / axis->scaled);
  if (scaling == NPU_SCALING_BILINEAR || scaling == NPU_SCALING_NEAREST ||
      scaling == NPU_SCALING_ASYMMETRIC_BILINEAR)
    return axis->count;
  return MAX((gint)MIN(own, MAX_UPRIGHT_SIDE), axis->count);
}

/* Makes an image of @warp's @height rows, and plans the source to scale that. */
static NpuImage make_upright(NpuPreprocess *self, const NpuWarp *warp, gint height) {
  static const NpuPixelFormat formats[] = {NPU_PIXEL_RGB, NPU_PIXEL_BGR, NPU_PIXEL_GRAY8};
  const gint width = warp->width, n_channels = self->encoder.store.n_channels;
  const NpuStore store = {NPU_STORE_FLIPPED, n_channels, .packed = n_channels == 3};
  const gsize stride = (gsize)width * n_channels, length = width + NPU_PIXEL_STEP;
  guint8 *pixels = npu_room_reserve(&self->upright_pixels, stride * height);
  gint16 *line = npu_room_reserve(&self->upright_samples, 3 * length * sizeof *line);
  const NpuImage image = {
      {formats[self->payload.color], width, height, 1, 1, .full_range = TRUE},
      {pixels},
      {(ptrdiff_t)stride},
  };

  memset(pixels, (gint)lrintf(self->payload.pad), stride * height);
  for (gint y = 0, first, end; y < height; y++, pixels += stride) {
    npu_warp_find_span(warp, y, &first, &end);
    if (first == end)
      continue;
    NpuRow row = {.store = &store, .out = {pixels + (gsize)first * n_channels}};
    npu_warp_get_row(warp, y, first, end, (gint16 *[]){line, line + length, line + 2 * length},
                     &row);
    self->kernels->draw_row(&row);
  }

  const gint across = self->geometry.x.count, down = self->geometry.y.count;
  npu_source_plan(self->source, &image.format,
                  &(NpuGeometry){.x = {0, width, 0, width, across, .count = across},
                                 .y = {0, height, 0, height, down, .count = down}});
  return image;
}

gboolean npu_preprocess_run_cut(NpuPreprocess *self, const NpuImage *image, const NpuRect *bounds,
                                const NpuCut *cut, gpointer segment, guint item,
                                const NpuPreprocessMeta *previous, NpuPreprocessMeta *meta,
                                GError **error) {
  NpuGeometry *geometry = &self->geometry;
  NpuWarp warp;

  self->planned = FALSE;
  if (!npu_geometry_plan(geometry, &self->payload, &self->output, &image->format, bounds, cut,
                         error) ||
      !npu_pixels_check(image, error))
    return FALSE;
  if (!geometry->warped) {
    npu_source_plan(self->source, &image->format, geometry);
    return draw(self, (Job){self, image}, segment, item, previous, meta, error);
  }

  const gint width = count_upright_pixels(self, &geometry->x);
  const gint height = count_upright_pixels(self, &geometry->y);
  if (!plan_warp(self, image, width, height, &warp, error))
    return FALSE;
  if (width == geometry->x.count && height == geometry->y.count)
    return draw(self, (Job){self, image, &warp}, segment, item, previous, meta, error);

  const NpuImage upright = make_upright(self, &warp, height);
  return draw(self, (Job){self, &upright}, segment, item, previous, meta, error);
}
