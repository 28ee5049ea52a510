#include "tools/media/reader.h"

#include <errno.h>
#include <sys/stat.h>

#include "runtime/private.h"
#include "tools/media/pipe.h"
#include "tools/media/still.h"

#define MAX_IMAGE_FILE (1 << 30)

struct Reader {
  const _Atomic gboolean *give_up;
  GstSample *still; /* until it is taken */
  Pipe *stream;
  gboolean any_frame;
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

/* Other streams, such as sound, are neither decoded nor exposed. */
static gboolean open_stream(Reader *self, const Input *input, GError **error) {
  self->stream =
      pipe_new("uridecodebin name=source caps=video/x-raw(ANY) expose-all-streams=false ! "
               "videoconvert ! videoflip video-direction=auto ! appsink name=out",
               error);
  if (!self->stream)
    return FALSE;
  g_object_set(pipe_get(self->stream, "source"), "uri", input->uri, NULL);
  if (!pipe_start(self->stream, error))
    return FALSE;
  if (pipe_is_live(self->stream))
    g_object_set(pipe_get(self->stream, "out"), "drop", TRUE, "max-buffers", 1, NULL);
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
  if (g_error_matches(cause, NPU_ERROR, NPU_ERROR_UNSUPPORTED))
    return open_stream(self, input, error);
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
  g_set_error_literal(error, cause->domain, cause->code, message);
}

Reader *reader_new(const Input *input, const _Atomic gboolean *give_up, GError **error) {
  Reader *self = g_new0(Reader, 1);
  g_autoptr(GError) cause = NULL;

  self->give_up = give_up;
  if ((input->still ? open_still : open_stream)(self, input, &cause))
    return self;
  propagate_plainly(error, cause);
  reader_free(self);
  return NULL;
}

void reader_free(Reader *self) {
  g_clear_pointer(&self->still, gst_sample_unref);
  g_clear_pointer(&self->stream, pipe_free);
  g_free(self);
}

GstSample *reader_next(Reader *self, GError **error) {
  g_autoptr(GError) cause = NULL;

  if (!self->stream)
    return g_steal_pointer(&self->still);

  GstSample *sample = pipe_pull(self->stream, self->give_up, &cause);
  if (sample)
    self->any_frame = TRUE;
  else if (cause)
    propagate_plainly(error, cause);
  else if (!self->any_frame && !(self->give_up && *self->give_up))
    g_set_error_literal(error, NPU_ERROR, NPU_ERROR_INVALID, "it holds no frames");
  return sample;
}

gboolean reader_is_live(const Reader *self) {
  return self->stream && pipe_is_live(self->stream);
}

GstClockTime reader_get_duration(Reader *self) {
  gint64 duration;

  if (self->stream &&
      gst_element_query_duration(pipe_get(self->stream, "out"), GST_FORMAT_TIME, &duration))
    return duration;
  return GST_CLOCK_TIME_NONE;
}
