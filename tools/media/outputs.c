#include "tools/media/outputs.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/base/private.h"
#include "runtime/result/json.h"
#include "tools/media/encoder.h"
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
  GHashTable *files; /* from each Input to its Encoder in a folder, or from NULL to an image's */
  Grid *grid;        /* or NULL, and the next two take the inputs' frames themselves */
  Encoder *video;
  Pipe *window;
  Pace *paces;
  gboolean finished;

  GMutex lock;
  Outfile *json;
  GError *json_error; /* after which it gets no more lines */
};

OutputKind outputs_find_kind(const gchar *path) {
  if (!path)
    return OUTPUT_NONE;
  if (g_str_has_suffix(path, "/") || g_file_test(path, G_FILE_TEST_IS_DIR) ||
      (*path && !*npu_path_get_extension(path)))
    return OUTPUT_FOLDER;
  if (encoder_writes_video(path))
    return OUTPUT_VIDEO;
  return encoder_writes_image(path) ? OUTPUT_IMAGE : OUTPUT_NONE;
}

gboolean outputs_need_sequence(const OutputNames *names, const GPtrArray *inputs) {
  gboolean joined = outputs_find_kind(names->annotated) == OUTPUT_VIDEO;

  for (guint i = 0; i < inputs->len; i++)
    joined |= names->show && ((Input *)inputs->pdata[i])->still;
  return joined && inputs_are_finite(inputs);
}

/* The input's own name, if we can write that format and no other input has it. @counts holds the
 * names given out, each with the last number tried for it. */
static gchar *name_output(const Input *input, GHashTable *counts) {
  g_autofree gchar *stem = input_get_basename(input);
  const gchar *extension = npu_path_get_extension(stem);
  gboolean writable = input->still ? encoder_writes_image(stem) : encoder_writes_video(stem);

  if (*extension)
    stem[extension - stem - 1] = '\0';
  if (!writable)
    extension = input->still ? "png" : "mp4";

  g_autofree gchar *plain = g_strdup_printf("%s.%s", stem, extension);
  gchar *name = g_strdup(plain);
  guint number = MAX(GPOINTER_TO_UINT(g_hash_table_lookup(counts, plain)), 1);
  while (g_hash_table_contains(counts, name)) {
    g_free(name);
    name = g_strdup_printf("%s-%u.%s", stem, ++number, extension);
  }
  g_hash_table_insert(counts, g_strdup(name), NULL);
  g_hash_table_insert(counts, g_steal_pointer(&plain), GUINT_TO_POINTER(number));
  return name;
}

static gboolean open_folder(Outputs *self, const OutputNames *names, GPtrArray *inputs,
                            FileClaims *claims, GError **error) {
  g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  const gchar *folder = names->annotated;

  if (g_mkdir_with_parents(folder, 0777) != 0 || access(folder, W_OK | X_OK) != 0)
    return npu_fail(error, NPU_ERROR_IO, "cannot write the folder %s: %s", folder,
                    g_strerror(errno));
  for (guint i = 0; i < inputs->len; i++) {
    Input *input = inputs->pdata[i];
    g_autofree gchar *name = name_output(input, counts);
    g_autofree gchar *path = g_build_filename(folder, name, NULL);

    if (!file_claims_add_output(claims, path, error))
      return FALSE;
    g_hash_table_insert(self->files, input, encoder_new(path, names->preset, !input->finite));
  }
  return TRUE;
}

static gboolean open_annotated(Outputs *self, const OutputNames *names, GPtrArray *inputs,
                               FileClaims *claims, GError **error) {
  if (outputs_find_kind(names->annotated) == OUTPUT_FOLDER)
    return open_folder(self, names, inputs, claims, error);

  Encoder *file = encoder_new(names->annotated, names->preset, !inputs_are_finite(inputs));
  if (encoder_writes_video(names->annotated))
    self->video = file;
  else
    g_hash_table_insert(self->files, NULL, file);
  return file_claims_add_output(claims, names->annotated, error) && encoder_open(file, error);
}

static gboolean write_picture(const FeedFrame *frame, gpointer data, GError **error) {
  Outputs *self = data;

  return (!self->video || encoder_write(self->video, frame, error)) &&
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
  if (names->annotated && !open_annotated(self, names, inputs, claims, error))
    return FALSE;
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
  self->files = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)encoder_free);
  self->paces = g_new0(Pace, n_slots);
  if (open_all(self, names, inputs, n_slots, claims, error))
    return self;
  outputs_free(self);
  return NULL;
}

void outputs_free(Outputs *self) {
  g_clear_pointer(&self->grid, grid_free);
  if (self->finished && self->window && self->paces[0].still)
    window_linger(self->window);
  g_clear_pointer(&self->window, pipe_free);
  g_clear_pointer(&self->video, encoder_free);
  g_free(self->paces);
  g_hash_table_unref(self->files);
  g_clear_pointer(&self->json, outfile_free);
  g_clear_error(&self->json_error);
  g_mutex_clear(&self->lock);
  g_free(self);
}

/* After Ctrl-C, a reader of the lines that has gone or is stuck must not cost the video. */
static gboolean write_json(Outputs *self, const FeedFrame *frame, GError **error) {
  g_autoptr(GString) line = g_string_sized_new(1024);
  const NpuFrameInfo info = {
      .source = frame->input->name,
      .frame = frame->index,
      .time = (gdouble)frame->time / GST_SECOND,
      .width = frame->width,
      .height = frame->height,
      .utc = frame->live ? g_get_real_time() - (gint64)GST_TIME_AS_USECONDS(frame->latency) : 0,
  };

  npu_json_append_frame(line, &info, frame->result);
  g_mutex_lock(&self->lock);
  if (!self->json_error)
    outfile_write(self->json, line->str, line->len, &self->json_error);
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
  Encoder *own = g_hash_table_lookup(self->files, frame->input);
  Encoder *file = own ? own : g_hash_table_lookup(self->files, NULL);

  if ((self->json && !write_json(self, frame, error)) ||
      (file && !encoder_write(file, frame, error)))
    return FALSE;
  if (!frame->live && (self->grid || self->window))
    keep_pace(&self->paces[slot], frame);
  return (self->grid ? grid_put(self->grid, slot, frame->sample, error)
                     : write_picture(frame, self, error)) &&
         !(self->window && window_is_closed(self->window));
}

gboolean outputs_end_input(Outputs *self, const Input *input, GError **error) {
  Encoder *file = g_hash_table_lookup(self->files, input);

  return !file || encoder_finish(file, error);
}

gboolean outputs_finish(Outputs *self, GError **error) {
  self->finished = TRUE;
  g_clear_pointer(&self->grid, grid_free);
  if (self->video && !encoder_finish(self->video, error))
    return FALSE;
  if (!self->json_error)
    return !self->json || outfile_commit(self->json, error);
  /* Ctrl-C also ends the program that reads our pipe. */
  if (g_error_matches(self->json_error, G_FILE_ERROR, G_FILE_ERROR_PIPE))
    return TRUE;
  g_propagate_error(error, g_steal_pointer(&self->json_error));
  return FALSE;
}
