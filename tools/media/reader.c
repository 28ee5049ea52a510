#include "tools/media/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <gst/video/video.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/private.h"
#include "tools/media/camera.h"
#include "tools/media/exif.h"
#include "tools/media/interrupt.h"
#include "tools/media/pipe.h"
#include "tools/media/still.h"

#define MAX_IMAGE_FILE (1 << 30)

struct Reader {
  const Input *input;
  ReaderDrop drop;
  const _Atomic gboolean *give_up;
  GstSample *still; /* until it is taken */
  Pipe *stream;
  guint orientation; /* EXIF's, of an image that GStreamer decodes; or 0 */
  int fifo;          /* or -1 */
  Camera camera;     /* with no input if there is none to reconnect to */

  _Atomic guint64 n_decoded;
  guint64 n_taken;
  gboolean live, drops;
  gboolean fresh; /* the stream has given no frame yet */
  GstClockTime duration, time;
  GstClockTimeDiff offset; /* from the stream's time to the input's */
  gint64 taken_at;
};

static gboolean check_image_size(guint64 size, GError **error) {
  return size <= MAX_IMAGE_FILE ||
         npu_fail(error, NPU_ERROR_LIMIT, "an image file may have %d bytes at most",
                  MAX_IMAGE_FILE);
}

static GBytes *read_file(const gchar *path, GError **error) {
  struct stat info;
  gchar *data;
  gsize size;

  if (stat(path, &info) != 0) {
    g_set_error_literal(error, NPU_ERROR, NPU_ERROR_IO, g_strerror(errno));
    return NULL;
  }
  if (!S_ISREG(info.st_mode)) {
    g_set_error_literal(error, NPU_ERROR, NPU_ERROR_IO, "it is not a regular file");
    return NULL;
  }
  if (!check_image_size(info.st_size, error) || !g_file_get_contents(path, &data, &size, error))
    return NULL;
  return g_bytes_new_take(data, size);
}

static gboolean fetch_into(Reader *self, const gchar *uri, GByteArray *bytes, GError **error) {
  g_autoptr(Pipe) pipe = pipe_new("urisourcebin name=source ! appsink name=out", error);
  GError *cause = NULL;

  if (!pipe)
    return FALSE;
  g_object_set(pipe_get(pipe, "source"), "uri", uri, NULL);
  if (!pipe_start(pipe, error))
    return FALSE;
  while (check_image_size(bytes->len, &cause)) {
    g_autoptr(GstSample) chunk = pipe_pull(pipe, self->give_up, &cause);

    if (!chunk)
      break;
    guint start = bytes->len, size = gst_buffer_get_size(gst_sample_get_buffer(chunk));
    g_byte_array_set_size(bytes, start + size);
    gst_buffer_extract(gst_sample_get_buffer(chunk), 0, bytes->data + start, size);
  }
  if (cause)
    g_propagate_error(error, cause);
  return !cause;
}

static GBytes *fetch(Reader *self, const gchar *uri, GError **error) {
  g_autoptr(GByteArray) bytes = g_byte_array_new();

  if (!fetch_into(self, uri, bytes, error))
    return NULL;
  return g_byte_array_free_to_bytes(g_steal_pointer(&bytes));
}

static GstPadProbeReturn count_frame(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  ((Reader *)data)->n_decoded++;
  return GST_PAD_PROBE_OK;
}

/* filesrc cannot be stopped while it waits for a pipe's writer, and fdsrc can. */
static gchar *choose_uri(Reader *self) {
  struct stat info;

  if (self->input->path && stat(self->input->path, &info) == 0 && S_ISFIFO(info.st_mode))
    self->fifo = open(self->input->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  return self->fifo >= 0 ? g_strdup_printf("fd://%d", self->fifo) : g_strdup(self->input->uri);
}

/* Other streams, such as sound, are neither decoded nor exposed. */
static gboolean open_stream(Reader *self, const Input *input, GError **error) {
  self->stream =
      pipe_new("uridecodebin name=source caps=video/x-raw(ANY) expose-all-streams=false ! "
               "videoconvert ! videoflip name=flip ! appsink name=out",
               error);
  if (!self->stream)
    return FALSE;

  GstElement *source = pipe_get(self->stream, "source"), *sink = pipe_get(self->stream, "out");
  g_autoptr(GstPad) pad = gst_element_get_static_pad(sink, "sink");
  g_autofree gchar *uri = choose_uri(self);
  g_object_set(source, "uri", uri, NULL);
  gst_util_set_object_arg(G_OBJECT(pipe_get(self->stream, "flip")), "video-direction",
                          exif_name_turn(self->orientation));
  g_signal_connect(source, "source-setup", G_CALLBACK(camera_set_up_source), NULL);
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, count_frame, self, NULL);
  self->fresh = TRUE;
  if (!pipe_start(self->stream, error))
    return FALSE;
  self->live = pipe_is_live(self->stream);
  self->drops = self->drop == READER_DROP_IF_LIVE ? self->live : self->drop == READER_DROP_ALWAYS;
  if (self->drops)
    g_object_set(sink, "drop", TRUE, "max-buffers", 1, NULL);
  return TRUE;
}

static gboolean open_still(Reader *self, const Input *input, GError **error) {
  g_autoptr(GBytes) file =
      input->path ? read_file(input->path, error) : fetch(self, input->uri, error);
  g_autoptr(GError) cause = NULL;

  if (!file)
    return FALSE;
  self->still = still_decode(file, &cause);
  if (self->still)
    return TRUE;
  if (g_error_matches(cause, NPU_ERROR, NPU_ERROR_UNSUPPORTED)) {
    self->orientation = exif_find_orientation(file);
    return open_stream(self, input, error);
  }
  g_propagate_error(error, g_steal_pointer(&cause));
  return FALSE;
}

/* GStreamer's words for these speak of its own parts. */
static void propagate_plainly(GError **error, GError *cause) {
  const gchar *message = cause->message;

  if (g_error_matches(cause, GST_STREAM_ERROR, GST_STREAM_ERROR_TYPE_NOT_FOUND))
    message = "it is not a video or an image of a known format";
  else if (g_error_matches(cause, GST_CORE_ERROR, GST_CORE_ERROR_MISSING_PLUGIN) ||
           g_error_matches(cause, GST_STREAM_ERROR, GST_STREAM_ERROR_WRONG_TYPE))
    message = "it holds no video, or none that the installed GStreamer plugins decode";

  g_autofree gchar *discreet = hide_passwords(message);
  g_set_error_literal(error, cause->domain, cause->code, discreet);
}

Reader *reader_new(const Input *input, const _Atomic gboolean *give_up, GError **error) {
  return reader_new_full(input, READER_DROP_IF_LIVE, give_up, error);
}

Reader *reader_new_full(const Input *input, ReaderDrop drop, const _Atomic gboolean *give_up,
                        GError **error) {
  Reader *self = g_new(Reader, 1);
  g_autoptr(GError) cause = NULL;

  *self = (Reader){input, drop, give_up, .fifo = -1, .duration = GST_CLOCK_TIME_NONE};
  if (input->rtsp && give_up)
    self->camera.input = input;
  if (self->camera.input || (input->still ? open_still : open_stream)(self, input, &cause))
    return self;
  propagate_plainly(error, cause);
  reader_free(self);
  return NULL;
}

void reader_free(Reader *self) {
  g_clear_pointer(&self->still, gst_sample_unref);
  g_clear_pointer(&self->stream, pipe_free);
  if (self->fifo >= 0)
    close(self->fifo);
  g_free(self);
}

static void note_frame(Reader *self, GstSample *sample) {
  gint64 now = g_get_monotonic_time(), duration;
  GstClockTime time = gst_segment_to_stream_time(gst_sample_get_segment(sample), GST_FORMAT_TIME,
                                                 GST_BUFFER_PTS(gst_sample_get_buffer(sample)));
  gboolean timed = GST_CLOCK_TIME_IS_VALID(time);

  if (self->n_taken == 0 &&
      gst_element_query_duration(pipe_get(self->stream, "out"), GST_FORMAT_TIME, &duration) &&
      duration > 0)
    self->duration = duration;
  if (self->fresh && self->n_taken > 0 && timed && GST_CLOCK_TIME_IS_VALID(self->time))
    self->offset = GST_CLOCK_DIFF(time, self->time) + (now - self->taken_at) * GST_USECOND;
  self->time = timed ? time + self->offset : time;
  self->taken_at = now;
  self->fresh = FALSE;
  self->n_taken++;
}

static GstSample *pull(Reader *self, GstClockTime patience, GError **error) {
  g_autoptr(GError) cause = NULL;
  GstSample *sample = self->stream || open_stream(self, self->input, &cause)
                          ? pipe_pull_within(self->stream, patience, self->give_up, &cause)
                          : NULL;

  if (sample)
    note_frame(self, sample);
  else if (cause)
    propagate_plainly(error, cause);
  else if (self->fresh && !interrupt_ends_wait(self->give_up))
    g_set_error_literal(error, NPU_ERROR, NPU_ERROR_INVALID, "it holds no frames");
  return sample;
}

/* A stream with a duration is a recording, which a new connection would play from its start. */
static GstSample *pull_from_camera(Reader *self, GError **error) {
  g_autoptr(GError) last = NULL;

  do {
    GError *cause = NULL;
    GstSample *sample = pull(self, camera_get_patience(&self->camera), &cause);

    if (sample) {
      camera_note_frame(&self->camera);
      return sample;
    }
    g_clear_pointer(&self->stream, pipe_free);
    if (cause || self->camera.seen) {
      g_clear_error(&last);
      last = cause;
    }
  } while (!GST_CLOCK_TIME_IS_VALID(self->duration) &&
           camera_wait_to_retry(&self->camera, last, self->give_up));

  if (last && (!self->camera.seen || GST_CLOCK_TIME_IS_VALID(self->duration)))
    g_propagate_error(error, g_steal_pointer(&last));
  return NULL;
}

GstSample *reader_next(Reader *self, GError **error) {
  if (self->camera.input)
    return pull_from_camera(self, error);
  return self->stream ? pull(self, GST_CLOCK_TIME_NONE, error) : g_steal_pointer(&self->still);
}

GstClockTime reader_get_time(const Reader *self) {
  return self->time;
}

/* The newest frame still waits in the sink. */
guint64 reader_count_dropped(const Reader *self) {
  guint64 untaken = self->n_decoded - self->n_taken;

  return self->drops && untaken > 1 ? untaken - 1 : 0;
}

gboolean reader_is_live(const Reader *self) {
  return self->live;
}

GstClockTime reader_get_duration(const Reader *self) {
  return self->duration;
}
