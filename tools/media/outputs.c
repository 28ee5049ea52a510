#include "tools/media/outputs.h"

#include "runtime/result/json.h"
#include "tools/media/annotate.h"
#include "tools/media/grid.h"
#include "tools/media/interrupt.h"
#include "tools/media/outfile.h"
#include "tools/media/window.h"

#define IMAGE_TIME G_TIME_SPAN_SECOND /* and the longest that a video's frame is held */

/* The last frame that a slot gave to the screen or the grid. */
typedef struct {
  gint64 shown_at;
  GstClockTime time;
  gboolean still;
} Pace;

struct Outputs {
  Annotator *files; /* takes the inputs' frames */
  Grid *grid;       /* or NULL, and the next two take the inputs' frames as well */
  Annotator *video;
  Pipe *window;
  Pace *paces;

  GMutex lock;
  Outfile *json;
  GString *line;
  GError *json_error; /* after which it gets no more lines */
};

static gboolean has_images(const GPtrArray *inputs) {
  for (guint i = 0; i < inputs->len; i++)
    if (((Input *)inputs->pdata[i])->still)
      return TRUE;
  return FALSE;
}

static gboolean is_one_video(const OutputNames *names) {
  return names->annotated && annotator_find_kind(names->annotated) == ANNOTATE_VIDEO;
}

gboolean outputs_need_sequence(const OutputNames *names, const GPtrArray *inputs) {
  return inputs_are_finite(inputs) && (is_one_video(names) || (names->show && has_images(inputs)));
}

static gboolean write_picture(const FeedFrame *frame, gpointer data, GError **error) {
  Outputs *self = data;

  return (!self->video || annotator_write(self->video, frame, error)) &&
         (!self->window || window_show(self->window, frame->sample, error));
}

static gboolean open_all(Outputs *self, const OutputNames *names, GPtrArray *inputs, guint n_slots,
                         FileClaims *claims, GError **error) {
  const gchar *json = names->json;

  if (names->show) {
    self->window = window_new(error);
    if (!self->window)
      return FALSE;
  }
  if (names->annotated) {
    Annotator **annotator = is_one_video(names) ? &self->video : &self->files;

    *annotator = annotator_new(names->annotated, names->preset, inputs, claims, error);
    if (!*annotator)
      return FALSE;
  }
  if (n_slots > 1 && (self->video || self->window)) {
    self->grid = grid_new(n_slots, write_picture, self, error);
    if (!self->grid)
      return FALSE;
  }
  if (json && (g_str_equal(json, "-") || file_claims_add_output(claims, json, error)))
    self->json =
        outfile_new(json, inputs_are_finite(inputs) ? OUTFILE_WHOLE : OUTFILE_GROWS, error);
  return !json || self->json;
}

Outputs *outputs_new(const OutputNames *names, GPtrArray *inputs, guint n_slots, FileClaims *claims,
                     GError **error) {
  Outputs *self = g_new0(Outputs, 1);

  g_mutex_init(&self->lock);
  self->line = g_string_new(NULL);
  self->paces = g_new0(Pace, n_slots);
  if (open_all(self, names, inputs, n_slots, claims, error))
    return self;
  outputs_free(self);
  return NULL;
}

void outputs_free(Outputs *self) {
  g_clear_pointer(&self->grid, grid_free);
  g_clear_pointer(&self->window, pipe_free);
  g_clear_pointer(&self->video, annotator_free);
  g_free(self->paces);
  g_clear_pointer(&self->files, annotator_free);
  g_clear_pointer(&self->json, outfile_free);
  g_clear_error(&self->json_error);
  g_string_free(self->line, TRUE);
  g_mutex_clear(&self->lock);
  g_free(self);
}

/* After Ctrl-C, a reader of the lines that has gone or is stuck must not cost the video. */
static gboolean write_json(Outputs *self, const FeedFrame *frame, GError **error) {
  const NpuFrameInfo info = {
      .source = frame->input->name,
      .frame = frame->index,
      .time = (gdouble)frame->time / GST_SECOND,
      .width = frame->width,
      .height = frame->height,
  };

  g_mutex_lock(&self->lock);
  if (!self->json_error) {
    npu_json_append_frame(g_string_truncate(self->line, 0), &info, frame->result);
    outfile_write(self->json, self->line->str, self->line->len, &self->json_error);
  }
  gboolean ok = !self->json_error || interrupt_has_come();
  if (!ok)
    g_propagate_error(error, g_error_copy(self->json_error));
  g_mutex_unlock(&self->lock);
  return ok;
}

/* A file is shown no faster than it was filmed. */
static void keep_pace(Pace *last, const FeedFrame *frame) {
  gint64 wait = last->still ? IMAGE_TIME : 0, now = g_get_monotonic_time();

  if (frame->index > 0 && frame->time > last->time)
    wait = MIN((gint64)GST_TIME_AS_USECONDS(frame->time - last->time), IMAGE_TIME);
  *last = (Pace){MAX(last->shown_at + wait, now), frame->time, frame->input->still};
  if (!interrupt_has_come())
    g_usleep(last->shown_at - now);
}

gboolean outputs_write(Outputs *self, guint slot, const FeedFrame *frame, GError **error) {
  if ((self->json && !write_json(self, frame, error)) ||
      (self->files && !annotator_write(self->files, frame, error)))
    return FALSE;
  if (!frame->live && (self->grid || self->window))
    keep_pace(&self->paces[slot], frame);
  return self->grid ? grid_put(self->grid, slot, frame->sample, error)
                    : write_picture(frame, self, error);
}

gboolean outputs_end_input(Outputs *self, const Input *input, GError **error) {
  return !self->files || annotator_finish(self->files, input, error);
}

gboolean outputs_window_is_closed(const Outputs *self) {
  return self->window && window_is_closed(self->window);
}

gboolean outputs_finish(Outputs *self, GError **error) {
  g_clear_pointer(&self->grid, grid_free);
  if (self->video && !annotator_finish(self->video, NULL, error))
    return FALSE;
  if (!self->json_error)
    return !self->json || outfile_commit(self->json, error);
  /* Ctrl-C also ends the program that reads our pipe. */
  if (g_error_matches(self->json_error, G_FILE_ERROR, G_FILE_ERROR_PIPE))
    return TRUE;
  g_propagate_error(error, g_steal_pointer(&self->json_error));
  return FALSE;
}

void outputs_linger(Outputs *self) {
  if (self->window && self->paces[0].still)
    window_linger(self->window);
}
