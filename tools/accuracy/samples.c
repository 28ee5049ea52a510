#include "tools/accuracy/samples.h"

#include <gst/video/video.h>

#include "runtime/base/private.h"
#include "tools/cli.h"
#include "tools/guess/guess.h"
#include "tools/guess/judge.h"
#include "tools/media/pipe.h"

/* How far into a clip or a stream the frames are taken from. */
#define MAX_FRAMES 1800
#define MAX_LIVE_FRAMES 150
#define PEEKED_FRAME 15 /* a clip often starts with a fade */
#define RGB_BYTES 3

static void clear_sample(gpointer data) {
  gst_sample_unref(((Sample *)data)->picture);
}

static GstSample *copy_as_rgb(GstSample *sample, GError **error) {
  GstVideoInfo info;
  GstVideoInfo target;
  GstVideoFrame from, to;

  if (!gst_video_info_from_caps(&info, gst_sample_get_caps(sample)) ||
      !gst_video_frame_map(&from, &info, gst_sample_get_buffer(sample), GST_MAP_READ)) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_IO, "a frame cannot be mapped");
    return NULL;
  }
  gst_video_info_set_format(&target, GST_VIDEO_FORMAT_RGB, info.width, info.height);
  target.par_n = info.par_n;
  target.par_d = info.par_d;
  target.fps_n = info.fps_n;
  target.fps_d = info.fps_d;
  target.interlace_mode = info.interlace_mode;

  g_autoptr(GstBuffer) buffer = gst_buffer_new_allocate(NULL, target.size, NULL);
  g_autoptr(GstCaps) caps = gst_video_info_to_caps(&target);
  GstVideoConverter *converter = gst_video_converter_new(&info, &target, NULL);
  if (converter && gst_video_frame_map(&to, &target, buffer, GST_MAP_WRITE)) {
    gst_video_converter_frame(converter, &from, &to);
    gst_video_frame_unmap(&to);
  }
  gst_video_frame_unmap(&from);
  if (!converter) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED, "a frame cannot be made RGB");
    return NULL;
  }
  gst_video_converter_free(converter);
  return gst_sample_new(buffer, caps, NULL, NULL);
}

/* The length is not known, so every other frame is dropped each time that there are too many. */
static void take_frames(const Input *input, guint count, GArray *samples, GError **error) {
  g_autoptr(Pipe) reader = pipe_new_reader(input, error);
  guint start = samples->len, step = 1;

  for (guint i = 0; reader && i < (input->finite ? MAX_FRAMES : MAX_LIVE_FRAMES); i++) {
    g_autoptr(GstSample) frame = pipe_pull(reader, error);
    Sample sample = {input, frame && i % step == 0 ? copy_as_rgb(frame, error) : NULL};

    if (!frame || *error)
      break;
    if (sample.picture)
      g_array_append_val(samples, sample);
    if (samples->len - start < 2 * count)
      continue;
    for (guint j = 1; j <= count; j++)
      g_array_remove_index(samples, start + j);
    step *= 2;
  }
  for (guint taken = samples->len - start, j = taken; taken > count && j-- > 0;) {
    if (j * count % taken >= count)
      g_array_remove_index(samples, start + j);
  }
}

GArray *samples_take(const GPtrArray *inputs, guint count, GError **error) {
  g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(Sample));
  guint used = MIN(inputs->len, count);

  g_array_set_clear_func(samples, clear_sample);
  for (guint i = 0; i < used; i++) {
    const Input *input = inputs->pdata[(guint64)i * inputs->len / used];
    g_autoptr(GError) cause = NULL;

    take_frames(input, (count - samples->len) / (used - i), samples, &cause);
    if (cause)
      cli_message("%s", cause->message);
  }
  if (samples->len > 0)
    return g_steal_pointer(&samples);
  g_set_error(error, NPU_ERROR, NPU_ERROR_IO, "no picture could be read");
  return NULL;
}

static NpuPicture *peek(const Input *input) {
  g_autoptr(GError) error = NULL;
  g_autoptr(Pipe) reader = pipe_new_reader(input, &error);
  g_autoptr(GstSample) rgb = NULL;
  GstVideoInfo info;

  for (guint i = 0; !error && i <= PEEKED_FRAME; i++) {
    g_autoptr(GstSample) frame = pipe_pull(reader, &error);

    if (!frame)
      break;
    if (i % PEEKED_FRAME == 0) {
      g_clear_pointer(&rgb, gst_sample_unref);
      rgb = copy_as_rgb(frame, &error);
    }
  }
  if (!rgb || !gst_video_info_from_caps(&info, gst_sample_get_caps(rgb)))
    return NULL;

  NpuPicture *picture = npu_picture_new(info.width, info.height);
  gsize row = (gsize)info.width * RGB_BYTES;
  for (gsize y = 0; y < (gsize)info.height; y++)
    gst_buffer_extract(gst_sample_get_buffer(rgb), y * info.stride[0], picture->pixels + y * row,
                       row);
  return picture;
}

/* What cannot be read is reported when its own turn comes. */
GPtrArray *samples_peek(const GPtrArray *inputs) {
  GPtrArray *pictures = g_ptr_array_new_with_free_func(g_free);
  guint used = MIN(inputs->len, NPU_TRIAL_MAX_PICTURES);

  for (guint i = 0; i < used; i++) {
    const Input *input = inputs->pdata[(guint64)i * inputs->len / used];
    NpuPicture *picture = input->finite && input->path ? peek(input) : NULL;

    if (picture)
      g_ptr_array_add(pictures, picture);
  }
  return pictures;
}

NpuPlan *samples_load_plan(const gchar *path, const GPtrArray *inputs, GError **error) {
  g_autoptr(GPtrArray) pictures = npu_guess_is_model(path) ? samples_peek(inputs) : NULL;

  return cli_load_plan_for(path, pictures, error);
}

GstSample *sample_mirror(const Sample *self) {
  GstBuffer *source = gst_sample_get_buffer(self->picture);
  GstVideoInfo info;
  GstMapInfo from;

  gst_video_info_from_caps(&info, gst_sample_get_caps(self->picture));
  gst_buffer_map(source, &from, GST_MAP_READ);

  guint8 *to = g_malloc0(info.size);
  for (gsize row = 0; row < (gsize)info.height * info.stride[0]; row += info.stride[0]) {
    for (gsize x = 0; x < (gsize)info.width; x++)
      memcpy(to + row + x * RGB_BYTES, from.data + row + (info.width - 1 - x) * RGB_BYTES,
             RGB_BYTES);
  }
  gst_buffer_unmap(source, &from);

  g_autoptr(GstBuffer) buffer = gst_buffer_new_wrapped(to, info.size);
  return gst_sample_new(buffer, gst_sample_get_caps(self->picture), NULL, NULL);
}
