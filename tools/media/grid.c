#include "tools/media/grid.h"

#include <gst/app/gstappsrc.h>
#include <gst/video/video.h>
#include <math.h>

#include "tools/media/pipe.h"

#define WIDTH 1920
#define HEIGHT 1080
#define MIN_TILE_SIDE 16

/* The leaky queue keeps the grid in real time when an encoder cannot keep up. */
#define GRID_LINE                                                                                  \
  " background=black start-time-selection=first latency=100000000 ! "                              \
  "video/x-raw,format=I420,colorimetry=bt709,framerate=30/1,width=%u,height=%u ! "                 \
  "queue leaky=downstream max-size-buffers=2 ! appsink name=out"
/* Scaling comes first, since the compositor would do it again for each frame that it repeats. */
#define TILE_LINE                                                                                  \
  " appsrc name=tile%u is-live=true format=time min-latency=0 max-bytes=0 max-buffers=2 "          \
  "leaky-type=downstream ! videoscale ! video/x-raw,width=%u,height=%u,pixel-aspect-ratio=1/1 ! "  \
  "videoconvert ! video/x-raw,format=I420,colorimetry=bt709 ! grid."

struct Grid {
  Pipe *pipe;
  FeedFunc func;
  gpointer data;
  GThread *thread;
  _Atomic GstClockTime last_put; /* 0 before the first frame */
  _Atomic gboolean ending;
  GError *_Atomic error;
};

static gpointer give_frames(gpointer data) {
  static const Input input = {.name = "the grid"};
  Grid *self = data;
  GError *error = NULL;

  for (FeedFrame frame = {&input, .live = TRUE};; frame.index++) {
    g_autoptr(GstSample) sample = pipe_pull(self->pipe, &error);

    frame.sample = sample;
    frame.time = sample ? GST_BUFFER_PTS(gst_sample_get_buffer(sample)) : 0;
    if (!sample || !self->func(&frame, self->data, &error) ||
        (self->ending && frame.time >= self->last_put))
      break;
  }
  self->error = error;
  return NULL;
}

Grid *grid_new(guint n_tiles, FeedFunc func, gpointer data, GError **error) {
  guint columns = (guint)ceil(sqrt(n_tiles)), rows = (n_tiles + columns - 1) / columns;
  guint width = MAX(GST_ROUND_DOWN_2(WIDTH / columns), MIN_TILE_SIDE);
  guint height = MAX(GST_ROUND_DOWN_2(HEIGHT / columns), MIN_TILE_SIDE);
  g_autoptr(GString) line = g_string_new("compositor name=grid");

  for (guint i = 0; i < n_tiles; i++)
    g_string_append_printf(line, " sink_%u::xpos=%u sink_%u::ypos=%u", i, i % columns * width, i,
                           i / columns * height);
  g_string_append_printf(line, GRID_LINE, columns * width, rows * height);
  for (guint i = 0; i < n_tiles; i++)
    g_string_append_printf(line, TILE_LINE "sink_%u", i, width, height, i);

  g_autoptr(Pipe) pipe = pipe_new(line->str, error);
  if (!pipe || !pipe_start(pipe, error))
    return NULL;

  Grid *self = g_new(Grid, 1);
  *self = (Grid){g_steal_pointer(&pipe), func, data};
  self->thread = g_thread_new("grid", give_frames, self);
  return self;
}

/* A frame with no duration stays until the next. The compositor refuses mixed interlacing. */
gboolean grid_put(Grid *self, guint index, GstSample *sample, GError **error) {
  g_autofree gchar *name = g_strdup_printf("tile%u", index);
  GstAppSrc *tile = GST_APP_SRC(pipe_get(self->pipe, name));
  GstBuffer *buffer = gst_buffer_copy(gst_sample_get_buffer(sample));
  g_autoptr(GstCaps) caps = gst_caps_copy(gst_sample_get_caps(sample));

  gst_structure_remove_fields(gst_caps_get_structure(caps, 0), "interlace-mode", "field-order",
                              NULL);
  gst_caps_set_simple(caps, "framerate", GST_TYPE_FRACTION, 0, 1, NULL);
  GST_BUFFER_PTS(buffer) = gst_element_get_current_running_time(GST_ELEMENT(tile));
  self->last_put = GST_BUFFER_PTS(buffer);
  GST_BUFFER_DURATION(buffer) = GST_CLOCK_TIME_NONE;
  gst_app_src_set_caps(tile, caps);
  gst_app_src_push_buffer(tile, buffer);
  if (!self->error)
    return TRUE;
  g_propagate_error(error, g_error_copy(self->error));
  return FALSE;
}

/* With an EOS, the tiles would vanish one by one from the last frames. */
void grid_free(Grid *self) {
  self->ending = TRUE;
  if (self->last_put == 0)
    pipe_stop(self->pipe);
  g_thread_join(self->thread);
  pipe_free(self->pipe);
  if (self->error)
    g_error_free(self->error);
  g_free(self);
}
