#include "tools/media/grid.h"

#include <gst/video/video.h>
#include <math.h>

#include "runtime/base/private.h"
#include "tools/media/interrupt.h"
#include "tools/media/pipe.h"

#define WIDTH 1920
#define HEIGHT 1080
#define MIN_TILE_SIDE 16
#define RATE 30
#define LONGEST_WAIT G_TIME_SPAN_SECOND /* and an image's time */

typedef struct {
  Pipe *painter;
  GstCaps *caps;             /* that the converter reads */
  GstVideoInfo info, window; /* the second is the picture's part of the canvas */
  GstVideoConverter *converter;
  gint64 shown_at;
  GstClockTime time; /* of the last frame */
} Tile;

struct Grid {
  FeedFunc func;
  gpointer data;
  Tile *tiles;
  guint n_tiles, columns;
  gint tile_width, tile_height;
  GstVideoInfo info;
  GstCaps *caps;

  GMutex lock;
  GstBuffer *canvas;
  gint64 started, next_tick;
  guint64 n_given;
};

static const Input grid_input = {.name = "the grid"};

static gsize locate(const Grid *self, guint plane, gsize x, gsize y) {
  gsize step = plane ? 2 : 1;

  return self->info.offset[plane] + y / step * self->info.stride[plane] + x / step;
}

static void blacken(const Grid *self, GstVideoRectangle area) {
  for (guint plane = 0; plane < 3; plane++)
    for (gint y = area.y; y < area.y + area.h; y += plane ? 2 : 1)
      gst_buffer_memset(self->canvas, locate(self, plane, area.x, y), plane ? 128 : 16,
                        plane ? area.w / 2 : area.w);
}

Grid *grid_new(guint n_tiles, FeedFunc func, gpointer data) {
  Grid *self = g_new(Grid, 1);
  guint columns = (guint)ceil(sqrt(n_tiles)), rows = (n_tiles + columns - 1) / columns;

  *self = (Grid){func, data, g_new0(Tile, n_tiles), n_tiles, columns};
  self->tile_width = MAX(GST_ROUND_DOWN_2(WIDTH / columns), MIN_TILE_SIDE);
  self->tile_height = MAX(GST_ROUND_DOWN_2(HEIGHT / columns), MIN_TILE_SIDE);
  gst_video_info_set_format(&self->info, GST_VIDEO_FORMAT_I420, columns * self->tile_width,
                            rows * self->tile_height);
  gst_video_colorimetry_from_string(&self->info.colorimetry, GST_VIDEO_COLORIMETRY_BT709);
  self->info.fps_n = RATE;
  self->caps = gst_video_info_to_caps(&self->info);
  self->canvas = gst_buffer_new_allocate(NULL, self->info.size, NULL);
  blacken(self, (GstVideoRectangle){0, 0, self->info.width, self->info.height});
  g_mutex_init(&self->lock);
  return self;
}

void grid_free(Grid *self) {
  for (Tile *tile = self->tiles; tile < self->tiles + self->n_tiles; tile++) {
    g_clear_pointer(&tile->painter, pipe_free);
    g_clear_pointer(&tile->converter, gst_video_converter_free);
    gst_clear_caps(&tile->caps);
  }
  g_free(self->tiles);
  gst_caps_unref(self->caps);
  gst_buffer_unref(self->canvas);
  g_mutex_clear(&self->lock);
  g_free(self);
}

static void keep_pace(Tile *tile, const FeedFrame *frame) {
  static const _Atomic gboolean only_a_signal = FALSE;
  gint64 wait = frame->input->still ? LONGEST_WAIT : 0;

  if (frame->index > 0 && GST_CLOCK_TIME_IS_VALID(frame->time) && frame->time > tile->time)
    wait = MIN((gint64)GST_TIME_AS_USECONDS(frame->time - tile->time), LONGEST_WAIT);
  tile->shown_at = MAX(tile->shown_at + wait, g_get_monotonic_time());
  tile->time = frame->time;
  interrupt_sleep_until(tile->shown_at, &only_a_signal);
}

static GstSample *paint(Tile *tile, GstSample *sample, GError **error) {
  if (!tile->painter) {
    tile->painter = pipe_new("npuoverlay name=in ! appsink name=out", error);
    if (!tile->painter || !pipe_start(tile->painter, error))
      return NULL;
  }
  return pipe_convert(tile->painter, sample, error);
}

/* The picture keeps its shape, in the middle of its tile. */
static void fit(Grid *self, guint index, GstCaps *caps) {
  Tile *tile = &self->tiles[index];
  GstVideoRectangle area = {(gint)(index % self->columns) * self->tile_width,
                            (gint)(index / self->columns) * self->tile_height, self->tile_width,
                            self->tile_height};

  gst_caps_replace(&tile->caps, caps);
  gst_video_info_from_caps(&tile->info, caps);
  tile->info.fps_n = self->info.fps_n; /* a converter refuses a change in these */
  tile->info.fps_d = self->info.fps_d;
  tile->info.interlace_mode = self->info.interlace_mode;

  gdouble shape =
      (gdouble)tile->info.width * tile->info.par_n / tile->info.par_d / tile->info.height;
  gint width = GST_ROUND_UP_2((gint)CLAMP(area.h * shape, 2, area.w));
  gint height = GST_ROUND_UP_2((gint)CLAMP(area.w / shape, 2, area.h));
  gint x = area.x + GST_ROUND_DOWN_2((area.w - width) / 2);
  gint y = area.y + GST_ROUND_DOWN_2((area.h - height) / 2);
  GstStructure *config =
      gst_structure_new("fit", GST_VIDEO_CONVERTER_OPT_RESAMPLER_METHOD,
                        GST_TYPE_VIDEO_RESAMPLER_METHOD, GST_VIDEO_RESAMPLER_METHOD_LINEAR, NULL);

  /* Given only a rectangle, the converter would write whole rows. */
  tile->window = self->info;
  tile->window.width = width;
  tile->window.height = height;
  for (guint plane = 0; plane < 3; plane++)
    tile->window.offset[plane] = locate(self, plane, x, y);
  g_clear_pointer(&tile->converter, gst_video_converter_free);
  tile->converter = gst_video_converter_new(&tile->info, &tile->window, config);
  blacken(self, area);
}

static gboolean place(Grid *self, guint index, GstSample *sample, GError **error) {
  Tile *tile = &self->tiles[index];
  GstVideoFrame from, to;

  if (!tile->caps || !gst_caps_is_equal(tile->caps, gst_sample_get_caps(sample)))
    fit(self, index, gst_sample_get_caps(sample));
  if (!tile->converter ||
      !gst_video_frame_map(&from, &tile->info, gst_sample_get_buffer(sample), GST_MAP_READ))
    return npu_fail(error, NPU_ERROR_FAILED, "a frame cannot be scaled for the grid");
  if (gst_video_frame_map(&to, &tile->window, self->canvas, GST_MAP_READWRITE)) {
    gst_video_converter_frame(tile->converter, &from, &to);
    gst_video_frame_unmap(&to);
  }
  gst_video_frame_unmap(&from);
  return TRUE;
}

static gboolean give(Grid *self, GError **error) {
  gint64 now = g_get_monotonic_time();

  if (self->n_given == 0)
    self->started = now;

  gint64 tick = (now - self->started) * RATE / G_TIME_SPAN_SECOND;
  if (tick < self->next_tick)
    return TRUE;
  self->next_tick = tick + 1;

  g_autoptr(GstBuffer) copy = gst_buffer_copy_deep(self->canvas);
  g_autoptr(GstSample) sample = gst_sample_new(copy, self->caps, NULL, NULL);
  GST_BUFFER_DURATION(copy) = GST_SECOND / RATE;
  const FeedFrame frame = {
      .input = &grid_input,
      .index = self->n_given++,
      .time = tick * GST_SECOND / RATE,
      .live = TRUE,
      .width = self->info.width,
      .height = self->info.height,
      .sample = sample,
  };
  return self->func(&frame, self->data, error);
}

gboolean grid_put(Grid *self, guint index, const FeedFrame *frame, GError **error) {
  if (!frame->live)
    keep_pace(&self->tiles[index], frame);

  g_autoptr(GstSample) painted = paint(&self->tiles[index], frame->sample, error);
  if (!painted)
    return FALSE;
  g_mutex_lock(&self->lock);
  gboolean ok = place(self, index, painted, error) && give(self, error);
  g_mutex_unlock(&self->lock);
  return ok;
}
