#include "tools/media/video-file.h"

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

struct VideoFile {
  gchar *path;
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

gboolean video_file_supports(const gchar *path) {
  return find_container(path) != NULL;
}

static gboolean is_installed(const gchar *element) {
  return gst_registry_check_feature_version(gst_registry_get(), element, 1, 0, 0);
}

/* The best that is installed. A live encoder holds no frames back, which a crash would lose. */
static gchar *describe_encoder(const VideoFile *self, const gchar *preset) {
  if (!preset)
    preset = self->live ? "ultrafast" : "veryfast";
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

static gboolean name_the_file(const VideoFile *self, GError **error) {
  g_prefix_error(error, "cannot write %s: ", self->path);
  return FALSE;
}

static gboolean start(VideoFile *self, const gchar *preset, GError **error) {
  const Container *container = find_container(self->path);
  g_autofree gchar *encoder = describe_encoder(self, preset);
  g_autofree gchar *description =
      g_strdup_printf("videoconvert name=in ! videoscale ! capsfilter name=format ! "
                      "queue max-size-buffers=4 max-size-bytes=0 max-size-time=0 ! %s ! %s %s ! "
                      "fdsink name=file sync=false async=false",
                      encoder, container->muxer, self->live ? container->live_settings : "");

  self->file = outfile_new(self->path, self->live ? OUTFILE_GROWS : OUTFILE_WHOLE, error);
  if (!self->file)
    return FALSE;
  self->pipe = pipe_new(description, error);
  if (!self->pipe)
    return name_the_file(self, error);
  g_object_set(pipe_get(self->pipe, "file"), "fd", outfile_get_fd(self->file), NULL);
  return pipe_start(self->pipe, error) || name_the_file(self, error);
}

VideoFile *video_file_new(const gchar *path, const gchar *preset, gboolean live, GError **error) {
  VideoFile *self = g_new0(VideoFile, 1);

  self->path = g_strdup(path);
  self->live = live;
  if (start(self, preset, error))
    return self;
  video_file_free(self);
  return NULL;
}

void video_file_free(VideoFile *self) {
  if (self->live && self->info.width && !video_file_finish(self, NULL))
    outfile_reveal(self->file, NULL);
  g_clear_pointer(&self->pipe, pipe_free);
  g_clear_pointer(&self->file, outfile_free);
  g_free(self->path);
  g_free(self);
}

/* Players all take 4:2:0, which needs even sides. */
static void choose_format(VideoFile *self, const FeedFrame *frame) {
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
static void stamp(VideoFile *self, const FeedFrame *frame, GstBuffer *buffer) {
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

gboolean video_file_write(VideoFile *self, const FeedFrame *frame, GError **error) {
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

gboolean video_file_finish(VideoFile *self, GError **error) {
  if (!self->info.width)
    return TRUE;
  return (pipe_finish(self->pipe, error) || name_the_file(self, error)) &&
         outfile_commit(self->file, error);
}
