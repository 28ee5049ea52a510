#include "tools/media/encoder.h"

#include <gdk-pixbuf/gdk-pixbuf.h>
#include <gst/video/video.h>

#include "runtime/base/private.h"
#include "tools/media/outfile.h"
#include "tools/media/pipe.h"

#define DEFAULT_FRAME_TIME (GST_SECOND / 25)
#define MIN_SIDE 16 /* what every encoder takes */

typedef struct {
  const gchar *extension;
  const gchar *muxer;
  const gchar *live_settings;
} Container;

/* A plain MP4 file has its index at the end, and does not play without it. */
static const Container containers[] = {
    {"avi", "avimux", ""},
    {"mkv", "matroskamux", ""},
    {"mov", "qtmux", "fragment-duration=500"},
    {"mp4", "mp4mux", "fragment-duration=500"},
    {"ts", "mpegtsmux", ""},
    {"webm", "webmmux", ""},
};

struct Encoder {
  gchar *path;
  const gchar *preset;
  gboolean live;
  Outfile *file;
  Pipe *pipe;
  GstVideoInfo info;       /* of the file; its width is 0 before the first frame */
  GstClockTimeDiff offset; /* from an input's time to the file's */
  GstClockTime last, end;  /* of the last frame */
};

static const Container *find_container(const gchar *path) {
  for (gsize i = 0; i < G_N_ELEMENTS(containers); i++)
    if (npu_path_has_extension(path, containers[i].extension))
      return &containers[i];
  return NULL;
}

gboolean encoder_writes_video(const gchar *path) {
  return find_container(path) != NULL;
}

static const gchar *find_image_format(const gchar *path) {
  static const gchar *const formats[][2] = {
      {"bmp", "bmp"}, {"jpeg", "jpeg jpg jfif"}, {"png", "png"}, {"tiff", "tif tiff"}};

  for (gsize i = 0; i < G_N_ELEMENTS(formats); i++)
    if (npu_path_has_extension(path, formats[i][1]))
      return formats[i][0];
  return NULL;
}

gboolean encoder_writes_image(const gchar *path) {
  return find_image_format(path) != NULL;
}

static gboolean is_installed(const gchar *element) {
  return gst_registry_check_feature_version(gst_registry_get(), element, 1, 0, 0);
}

/* The best that is installed. A live encoder holds no frames back, which a crash would lose. */
static gchar *describe_encoder(const Encoder *self) {
  const gchar *preset = self->preset ? self->preset : self->live ? "ultrafast" : "veryfast";

  if (npu_path_has_extension(self->path, "webm"))
    return g_strdup_printf("vp8enc deadline=1 cpu-used=%d target-bitrate=8000000 %s",
                           g_str_equal(preset, "ultrafast") ? 16 : 4,
                           self->live ? "lag-in-frames=0" : "");
  if (is_installed("x264enc"))
    return g_strdup_printf("x264enc speed-preset=%s pass=qual quantizer=21 vbv-buf-capacity=0 %s",
                           preset, self->live ? "tune=zerolatency key-int-max=60" : "");
  return g_strdup(is_installed("openh264enc") ? "openh264enc bitrate=8000000 ! h264parse"
                                              : "avenc_mpeg4 bitrate=8000000");
}

static gboolean name_the_file(const Encoder *self, GError **error) {
  g_prefix_error(error, "cannot write %s: ", self->path);
  return FALSE;
}

static gboolean start_video(Encoder *self, GError **error) {
  const Container *container = find_container(self->path);
  g_autofree gchar *encoder = describe_encoder(self);
  g_autofree gchar *description =
      g_strdup_printf("videoconvert name=in ! videoscale ! capsfilter name=format ! "
                      "queue max-size-buffers=4 max-size-bytes=0 max-size-time=0 ! %s ! %s %s ! "
                      "fdsink name=file sync=false async=false",
                      encoder, container->muxer, self->live ? container->live_settings : "");

  self->pipe = pipe_new(description, error);
  if (!self->pipe)
    return name_the_file(self, error);
  g_object_set(pipe_get(self->pipe, "file"), "fd", outfile_get_fd(self->file), NULL);
  return pipe_start(self->pipe, error) || name_the_file(self, error);
}

Encoder *encoder_new(const gchar *path, const gchar *preset, gboolean live) {
  return g_memdup2(&(Encoder){g_strdup(path), preset, live && encoder_writes_video(path)},
                   sizeof(Encoder));
}

void encoder_free(Encoder *self) {
  if (self->live)
    encoder_finish(self, NULL);
  g_clear_pointer(&self->pipe, pipe_free);
  g_clear_pointer(&self->file, outfile_free);
  g_free(self->path);
  g_free(self);
}

gboolean encoder_open(Encoder *self, GError **error) {
  self->file = outfile_new(self->path, self->live ? OUTFILE_GROWS : OUTFILE_WHOLE, error);
  return self->file && (encoder_writes_image(self->path) || start_video(self, error));
}

static gboolean write_image(Encoder *self, GstSample *sample, GError **error) {
  g_autoptr(Outfile) file = g_steal_pointer(&self->file);
  g_autoptr(GstCaps) caps = gst_caps_from_string("video/x-raw,format=RGB");
  g_autoptr(GstSample) rgb =
      gst_caps_can_intersect(caps, gst_sample_get_caps(sample))
          ? gst_sample_ref(sample)
          : gst_video_convert_sample(sample, caps, GST_CLOCK_TIME_NONE, NULL);
  const gchar *format = find_image_format(self->path);
  GstVideoFrame frame;
  GstVideoInfo info;

  if (!rgb || !gst_video_info_from_caps(&info, gst_sample_get_caps(rgb)) ||
      !gst_video_frame_map(&frame, &info, gst_sample_get_buffer(rgb), GST_MAP_READ))
    return npu_fail(error, NPU_ERROR_FAILED, "cannot write %s: the frame cannot be made RGB",
                    self->path);

  g_autoptr(GdkPixbuf) picture =
      gdk_pixbuf_new_from_data(frame.data[0], GDK_COLORSPACE_RGB, FALSE, 8, info.width, info.height,
                               GST_VIDEO_FRAME_PLANE_STRIDE(&frame, 0), NULL, NULL);
  g_autofree gchar *data = NULL;
  gsize size;
  gboolean ok =
      gdk_pixbuf_save_to_buffer(picture, &data, &size, format, error,
                                g_str_equal(format, "jpeg") ? "quality" : NULL, "92", NULL);
  gst_video_frame_unmap(&frame);
  return ok && outfile_write(file, data, size, error) && outfile_commit(file, error);
}

/* Players all take 4:2:0, which needs even sides. */
static void choose_format(Encoder *self, const FeedFrame *frame) {
  GstVideoInfo source, *info = &self->info;

  gst_video_info_from_caps(&source, gst_sample_get_caps(frame->sample));
  gst_video_info_set_format(info, GST_VIDEO_FORMAT_I420,
                            MAX(GST_ROUND_UP_2(source.width), MIN_SIDE),
                            MAX(GST_ROUND_UP_2(source.height), MIN_SIDE));
  info->par_n = source.par_n;
  info->par_d = source.par_d;
  info->fps_n = source.fps_n ? source.fps_n : frame->input->still ? 1 : 25;
  info->fps_d = source.fps_n ? source.fps_d : 1;
  if (GST_VIDEO_INFO_IS_YUV(&source) && source.colorimetry.range == GST_VIDEO_COLOR_RANGE_16_235) {
    info->colorimetry = source.colorimetry;
    info->chroma_site = source.chroma_site;
  }

  g_autoptr(GstCaps) caps = gst_video_info_to_caps(info);
  g_object_set(pipe_get(self->pipe, "format"), "caps", caps, NULL);
}

/* An input keeps its own pace, and follows the one before it. */
static void stamp(Encoder *self, const FeedFrame *frame, GstBuffer *buffer) {
  GstClockTime duration = GST_BUFFER_DURATION(buffer), time = self->end;

  if (frame->input->still)
    duration = GST_SECOND;
  else if (!GST_CLOCK_TIME_IS_VALID(duration) || duration == 0)
    duration = DEFAULT_FRAME_TIME;
  if (GST_CLOCK_TIME_IS_VALID(frame->time)) {
    if (frame->index == 0 || (GstClockTimeDiff)frame->time + self->offset <= (gint64)self->last)
      self->offset = GST_CLOCK_DIFF(frame->time, self->end);
    time = frame->time + self->offset;
  }
  GST_BUFFER_PTS(buffer) = self->last = time;
  GST_BUFFER_DTS(buffer) = GST_CLOCK_TIME_NONE;
  GST_BUFFER_DURATION(buffer) = duration;
  self->end = time + duration;
}

static gboolean write_video(Encoder *self, const FeedFrame *frame, GError **error) {
  g_autoptr(GstCaps) caps = gst_caps_copy(gst_sample_get_caps(frame->sample));
  GstBuffer *buffer = gst_buffer_copy(gst_sample_get_buffer(frame->sample));

  if (!self->info.width)
    choose_format(self, frame);
  /* A muxer refuses a change in any of these. */
  gst_structure_remove_fields(gst_caps_get_structure(caps, 0), "field-order", "multiview-mode",
                              "multiview-flags", NULL);
  gst_caps_set_simple(caps, "framerate", GST_TYPE_FRACTION, self->info.fps_n, self->info.fps_d,
                      "interlace-mode", G_TYPE_STRING, "progressive", NULL);
  stamp(self, frame, buffer);
  return (pipe_push(self->pipe, caps, buffer, error) || name_the_file(self, error)) &&
         outfile_reveal(self->file, error);
}

gboolean encoder_write(Encoder *self, const FeedFrame *frame, GError **error) {
  if (frame->index > 0 &&
      encoder_writes_image(self->path)) /* an image file keeps an animation's first frame */
    return TRUE;
  return (self->file || encoder_open(self, error)) &&
         (self->pipe ? write_video(self, frame, error) : write_image(self, frame->sample, error));
}

gboolean encoder_finish(Encoder *self, GError **error) {
  g_autoptr(Outfile) file = g_steal_pointer(&self->file);
  g_autoptr(Pipe) pipe = g_steal_pointer(&self->pipe);

  if (!pipe || !self->info.width)
    return TRUE;
  if (pipe_finish(pipe, error))
    return outfile_commit(file, error);
  outfile_reveal(file, NULL);
  return name_the_file(self, error);
}
