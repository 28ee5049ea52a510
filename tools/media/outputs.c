#include "tools/media/outputs.h"

#include <math.h>

#include "runtime/result/json.h"
#include "tools/media/annotate.h"
#include "tools/media/grid.h"
#include "tools/media/interrupt.h"
#include "tools/media/window.h"

struct Outputs {
  Annotator *files; /* takes the inputs' frames */
  Grid *grid;       /* or NULL, and the next two take the inputs' frames as well */
  Annotator *video;
  Window *window;
  _Atomic gboolean window_closed;

  GMutex lock;
  Outfile *json;
  GString *line;
  GError *json_error; /* after which it gets no more lines */
};

static gboolean are_finite(const GPtrArray *inputs) {
  for (guint i = 0; i < inputs->len; i++)
    if (!((Input *)inputs->pdata[i])->finite)
      return FALSE;
  return TRUE;
}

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
  return are_finite(inputs) && (is_one_video(names) || (names->show && has_images(inputs)));
}

static gboolean write_picture(const FeedFrame *frame, gpointer data, GError **error) {
  Outputs *self = data;

  if ((self->video && !annotator_write(self->video, frame, error)) ||
      (self->window && !window_show(self->window, frame, error)))
    return FALSE;
  self->window_closed = self->window && window_is_closed(self->window);
  return TRUE;
}

static gboolean open_all(Outputs *self, const OutputNames *names, GPtrArray *inputs,
                         FileClaims *claims, GError **error) {
  const gchar *json = names->json;

  if (names->show) {
    self->window = window_new(error);
    if (!self->window)
      return FALSE;
  }
  if (names->annotated) {
    Annotator **annotator = is_one_video(names) ? &self->video : &self->files;

    *annotator = annotator_new(names->annotated, inputs, claims, error);
    if (!*annotator)
      return FALSE;
  }
  if (json && (g_str_equal(json, "-") || file_claims_add_output(claims, json, error)))
    self->json = outfile_new(json, are_finite(inputs) ? OUTFILE_WHOLE : OUTFILE_GROWS, error);
  return !json || self->json;
}

Outputs *outputs_new(const OutputNames *names, GPtrArray *inputs, guint n_slots, FileClaims *claims,
                     GError **error) {
  Outputs *self = g_new0(Outputs, 1);

  g_mutex_init(&self->lock);
  self->line = g_string_new(NULL);
  if (!open_all(self, names, inputs, claims, error)) {
    outputs_free(self);
    return NULL;
  }
  if (n_slots > 1 && (self->video || self->window))
    self->grid = grid_new(n_slots, write_picture, self);
  return self;
}

void outputs_free(Outputs *self) {
  g_clear_pointer(&self->window, window_free);
  g_clear_pointer(&self->video, annotator_free);
  g_clear_pointer(&self->grid, grid_free);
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
      .time = GST_CLOCK_TIME_IS_VALID(frame->time) ? (gdouble)frame->time / GST_SECOND : NAN,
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

gboolean outputs_write(Outputs *self, guint slot, const FeedFrame *frame, GError **error) {
  if ((self->json && !write_json(self, frame, error)) ||
      (self->files && !annotator_write(self->files, frame, error)))
    return FALSE;
  return self->grid ? grid_put(self->grid, slot, frame, error) : write_picture(frame, self, error);
}

gboolean outputs_end_input(Outputs *self, const Input *input, GError **error) {
  return !self->files || annotator_end_input(self->files, input, error);
}

gboolean outputs_window_is_closed(const Outputs *self) {
  return self->window_closed;
}

gboolean outputs_finish(Outputs *self, GError **error) {
  if (self->video && !annotator_finish(self->video, error))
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
  if (self->window)
    window_linger(self->window);
}
