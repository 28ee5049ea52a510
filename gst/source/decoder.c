#include "gst/source/decoder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gst/source/libav-pool.h"
#include "gst/source/loss.h"
#include "gst/source/range.h"
#include "runtime/base/private.h"

#define GST_CAT_DEFAULT npu_src_debug
#define POLL_INTERVAL (50 * GST_MSECOND)
#define RTSP_BACKLOG_MS 1000
#define MAX_CAMERA_LAG_US (RTSP_BACKLOG_MS * G_TIME_SPAN_MILLISECOND / 2)
#define USUAL_FRAME_TIME (GST_SECOND / 25)

#define NO_VIDEO "it holds no video or image, or none that the installed GStreamer plugins decode"

#define SINK "fakesink name=sink sync=false async=false enable-last-sample=false"
/* Other streams, such as sound, are neither decoded nor exposed. */
#define FRAMES_LINE                                                                                \
  "uridecodebin name=source caps=video/x-raw(ANY) expose-all-streams=false ! "                     \
  "capsfilter caps=\"video/x-raw; video/x-raw(format:Interlaced)\" ! " SINK
#define BYTES_LINE "urisourcebin name=source ! " SINK

struct NpuStreamDecoder {
  const NpuAddress *address;
  NpuReadMode mode;
  GstElement *pipeline;
  GstPad *pad; /* the sink's */
  int fifo;    /* or -1 */
  gboolean live, playing;

  /* The reading thread's. */
  GstClockTime duration;
  GstClockTime origin;         /* the stream time that counts as zero */
  GstClockTime stated, time;   /* of the last frame: as the stream has it, and as we gave it */
  GstClockTime frame_time;     /* its duration */
  GstClockTime arrival_origin; /* for a stream with no times; none if it is a file */

  GMutex lock;
  GCond changed;
  NpuDecoded ready; /* handed over by the sink, which waits until the place is free */
  gint64 least_lag; /* from a camera's times to the monotonic clock, in microseconds */
  guint n_replaced; /* frames, since the last was taken */
  GstSegment segment;
  GstVideoOrientationMethod turn;
  gboolean discarding, ended;
  GError *error; /* the first, since later ones are its echoes */
  NpuLoss loss;
  gboolean checks_loss, counts_packets;
  gboolean indexed; /* the container states true times and a true duration */
  guint n_videos;
  GstPad *demuxer_pad; /* the first demuxer's sink, or NULL */
};

/* GStreamer's words for the first two speak of its own parts. For the rest, many elements keep the
 * cause in the last line of the debug text. */
static GError *explain(GstMessage *message) {
  g_autoptr(GError) error = NULL;
  g_autofree gchar *debug = NULL;

  gst_message_parse_error(message, &error, &debug);

  const gchar *cause = debug ? strrchr(g_strchomp(debug), '\n') : NULL;
  if (g_error_matches(error, GST_STREAM_ERROR, GST_STREAM_ERROR_TYPE_NOT_FOUND))
    return g_error_new_literal(error->domain, error->code,
                               "it is not a video or an image of a known format");
  if (g_error_matches(error, GST_CORE_ERROR, GST_CORE_ERROR_MISSING_PLUGIN) ||
      g_error_matches(error, GST_STREAM_ERROR, GST_STREAM_ERROR_WRONG_TYPE))
    return g_error_new_literal(error->domain, error->code, NO_VIDEO);
  if (cause && (error->domain == GST_RESOURCE_ERROR ||
                g_error_matches(error, GST_STREAM_ERROR, GST_STREAM_ERROR_FAILED)))
    return g_error_new(error->domain, error->code, "%s (%s)", error->message, cause + 1);
  return g_steal_pointer(&error);
}

static gboolean is_of_class(gpointer element, const gchar *word) {
  const gchar *class = GST_IS_ELEMENT(element)
                           ? gst_element_get_metadata(element, GST_ELEMENT_METADATA_KLASS)
                           : NULL;

  return class && !GST_IS_BIN(element) && strstr(class, word);
}

static GstBusSyncReply on_message(GstBus *bus, GstMessage *message, gpointer data) {
  NpuStreamDecoder *self = data;

  g_mutex_lock(&self->lock);
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR && !self->error)
    self->error = explain(message);
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING && is_of_class(message->src, "Demux"))
    self->loss.warned = TRUE;
  g_cond_broadcast(&self->changed);
  g_mutex_unlock(&self->lock);
  gst_message_unref(message);
  return GST_BUS_DROP;
}

/* The sink. The next three are called with the lock held. */

/* A camera does not wait. Packets that were lost would damage the frames up to the next key frame,
 * so the decoder must go on before they are. */
static gint64 find_deadline(NpuStreamDecoder *self, GstBuffer *buffer) {
  gint64 time = (gint64)GST_TIME_AS_USECONDS(GST_BUFFER_PTS(buffer));

  if (!self->address->rtsp)
    return G_MAXINT64;
  if (!GST_BUFFER_PTS_IS_VALID(buffer))
    return 0;
  self->least_lag = MIN(self->least_lag, g_get_monotonic_time() - time);
  return time + self->least_lag + MAX_CAMERA_LAG_US;
}

static void hand_over(NpuStreamDecoder *self, GstBuffer *buffer) {
  gint64 deadline = find_deadline(self, buffer);

  while (self->ready.buffer && !self->discarding) {
    if (deadline == G_MAXINT64) {
      g_cond_wait(&self->changed, &self->lock);
    } else if (!g_cond_wait_until(&self->changed, &self->lock, deadline) && self->ready.buffer) {
      npu_decoded_clear(&self->ready);
      self->n_replaced++;
    }
  }
  if (self->discarding) {
    gst_buffer_unref(buffer);
    return;
  }
  buffer = gst_buffer_make_writable(buffer);
  GST_BUFFER_PTS(buffer) =
      self->segment.format == GST_FORMAT_TIME
          ? gst_segment_to_stream_time(&self->segment, GST_FORMAT_TIME, GST_BUFFER_PTS(buffer))
          : GST_CLOCK_TIME_NONE;
  npu_loss_note_frame(&self->loss, GST_BUFFER_PTS(buffer));
  /* Each field of an interlaced frame may be a packet of its own. */
  if (GST_BUFFER_FLAG_IS_SET(buffer, GST_VIDEO_BUFFER_FLAG_INTERLACED))
    self->counts_packets = FALSE;
  self->ready = (NpuDecoded){buffer, gst_pad_get_current_caps(self->pad), self->turn};
}

static void note_event(NpuStreamDecoder *self, GstEvent *event) {
  GstTagList *tags;

  switch (GST_EVENT_TYPE(event)) {
  case GST_EVENT_SEGMENT:
    gst_event_copy_segment(event, &self->segment);
    break;
  case GST_EVENT_TAG:
    gst_event_parse_tag(event, &tags);
    gst_video_orientation_from_tag(tags, &self->turn);
    break;
  case GST_EVENT_FLUSH_STOP:
    npu_decoded_clear(&self->ready);
    self->discarding = self->ended = FALSE;
    break;
  case GST_EVENT_EOS:
    self->ended = TRUE;
    break;
  default:
    break;
  }
}

static GstPadProbeReturn on_data(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  NpuStreamDecoder *self = data;
  gboolean is_buffer = GST_IS_BUFFER(info->data);

  g_mutex_lock(&self->lock);
  if (is_buffer)
    hand_over(self, info->data);
  else
    note_event(self, info->data);
  g_cond_broadcast(&self->changed);
  g_mutex_unlock(&self->lock);
  return is_buffer ? GST_PAD_PROBE_HANDLED : GST_PAD_PROBE_OK;
}

/* Only libav is offered a pool. A V4L2 device that is offered none copies a frame when its own
 * buffers run low, and so cannot be starved. */
static GstPadProbeReturn on_query(GstPad *pad, GstPadProbeInfo *info, gpointer offer_pool) {
  GstQuery *query = GST_PAD_PROBE_INFO_QUERY(info);
  GstVideoInfo video;
  GstCaps *caps;

  if (GST_QUERY_TYPE(query) != GST_QUERY_ALLOCATION)
    return GST_PAD_PROBE_OK;
  gst_query_parse_allocation(query, &caps, NULL);
  gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
  if (offer_pool && caps && gst_video_info_from_caps(&video, caps)) {
    g_autoptr(GstBufferPool) pool = npu_libav_pool_new();

    gst_query_add_allocation_pool(query, pool, video.size, 0, 0);
  }
  return GST_PAD_PROBE_HANDLED;
}

/* The elements that uridecodebin makes. */

static GstPadProbeReturn on_packet(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  NpuStreamDecoder *self = data;

  g_mutex_lock(&self->lock);
  if (self->counts_packets)
    npu_loss_note_packet(&self->loss, pad, GST_PAD_PROBE_INFO_BUFFER(info));
  g_mutex_unlock(&self->lock);
  return GST_PAD_PROBE_OK;
}

static void on_track(GstElement *demuxer, GstPad *pad, NpuStreamDecoder *self) {
  g_mutex_lock(&self->lock);
  self->loss.n_tracks++;
  if (g_str_has_prefix(GST_PAD_NAME(pad), "video")) {
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, on_packet, self, NULL);
    if (++self->n_videos > 1)
      self->counts_packets = FALSE;
  }
  g_mutex_unlock(&self->lock);
}

static GstPadProbeReturn drop_delta_frame(GstPad *pad, GstPadProbeInfo *info, gpointer unused) {
  return GST_BUFFER_FLAG_IS_SET(info->data, GST_BUFFER_FLAG_DELTA_UNIT) ? GST_PAD_PROBE_DROP
                                                                        : GST_PAD_PROBE_OK;
}

static void set_up_decoder(NpuStreamDecoder *self, GstElement *decoder, const gchar *name) {
  g_autoptr(GstPad) sink = gst_element_get_static_pad(decoder, "sink");
  g_autoptr(GstPad) src = gst_element_get_static_pad(decoder, "src");

  GST_INFO("%s is decoded by %s", self->address->name, name);
  npu_range_watch_decoder(decoder);
  if (sink && self->mode == NPU_READ_KEY_FRAMES)
    gst_pad_add_probe(sink, GST_PAD_PROBE_TYPE_BUFFER, drop_delta_frame, NULL, NULL);
  if (src && g_str_has_prefix(name, "avdec_"))
    gst_pad_add_probe(src, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, on_query, self, NULL);
}

static gboolean select_video(GstElement *rtsp, guint index, GstCaps *caps, gpointer unused) {
  const gchar *media = gst_structure_get_string(gst_caps_get_structure(caps, 0), "media");

  return g_strcmp0(media, "video") == 0;
}

static void on_element(GstBin *pipeline, GstBin *bin, GstElement *element, NpuStreamDecoder *self) {
  GstElementFactory *factory = gst_element_get_factory(element);
  const gchar *name = factory ? GST_OBJECT_NAME(factory) : "";

  if (g_str_equal(name, "rtspsrc")) {
    g_object_set(element, "latency", RTSP_BACKLOG_MS, "drop-on-latency", TRUE, NULL);
    g_signal_connect(element, "select-stream", G_CALLBACK(select_video), NULL);
  } else if (g_str_equal(name, "rtpjitterbuffer")) {
    g_object_set(element, "faststart-min-packets", 2, NULL);
  } else if (is_of_class(element, "Decoder")) {
    set_up_decoder(self, element, name);
  } else if (is_of_class(element, "Parser") && is_of_class(element, "Video")) {
    npu_range_watch_parser(element);
  } else if (is_of_class(element, "Demux")) {
    g_signal_connect(element, "pad-added", G_CALLBACK(on_track), self);
    g_mutex_lock(&self->lock);
    if (!self->demuxer_pad)
      self->demuxer_pad = gst_element_get_static_pad(element, "sink");
    self->indexed |= g_str_equal(name, "qtdemux") || g_str_equal(name, "matroskademux");
    g_mutex_unlock(&self->lock);
  }
}

/* libav's reader of GIFs spins for ever at the end of the file. The values are decodebin's
 * GstAutoplugSelectResult, which has no header. */
static gint select_factory(GstElement *bin, GstPad *pad, GstCaps *caps, GstElementFactory *factory,
                           gpointer unused) {
  enum {
    TRY = 0,
    SKIP = 2
  };

  return g_str_equal(GST_OBJECT_NAME(factory), "avdemux_gif") ? SKIP : TRY;
}

/* filesrc cannot be stopped while it waits for a pipe's writer, and fdsrc can. */
static gchar *choose_uri(NpuStreamDecoder *self) {
  const gchar *path = self->address->path;
  struct stat info;

  if (path && stat(path, &info) == 0 && S_ISFIFO(info.st_mode))
    self->fifo = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  return self->fifo >= 0 ? g_strdup_printf("fd://%d", self->fifo)
                         : g_strdup(self->address->filled_uri);
}

static const gchar *get_file(const NpuStreamDecoder *self) {
  const gchar *path = self->address->path;

  return path && g_file_test(path, G_FILE_TEST_IS_REGULAR) ? path : NULL;
}

static void connect_pipeline(NpuStreamDecoder *self) {
  g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(self->pipeline), "source");
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(self->pipeline), "sink");
  /* A bus that nobody polls needs no file descriptors. */
  g_autoptr(GstBus) bus = gst_object_ref_sink(g_object_new(GST_TYPE_BUS, "enable-async", 0, NULL));
  g_autofree gchar *uri = choose_uri(self);

  gst_bus_set_sync_handler(bus, on_message, self, NULL);
  gst_element_set_bus(self->pipeline, bus);
  g_object_set(source, "uri", uri, NULL);
  self->pad = gst_element_get_static_pad(sink, "sink");
  gst_pad_add_probe(self->pad,
                    GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM |
                        GST_PAD_PROBE_TYPE_EVENT_FLUSH,
                    on_data, self, NULL);
  if (self->mode == NPU_READ_BYTES)
    return;
  gst_pad_add_probe(self->pad, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, on_query, NULL, NULL);
  g_signal_connect(source, "autoplug-select", G_CALLBACK(select_factory), NULL);
  g_signal_connect(self->pipeline, "deep-element-added", G_CALLBACK(on_element), self);
}

static gboolean change_state(NpuStreamDecoder *self, GstState state, GError **error) {
  GstStateChangeReturn result = gst_element_set_state(self->pipeline, state);

  self->live |= result == GST_STATE_CHANGE_NO_PREROLL;
  if (result != GST_STATE_CHANGE_FAILURE)
    return TRUE;
  g_mutex_lock(&self->lock);
  if (self->error)
    g_propagate_error(error, g_error_copy(self->error));
  else
    g_set_error_literal(error, NPU_ERROR, NPU_ERROR_IO, "it cannot be opened");
  g_mutex_unlock(&self->lock);
  return FALSE;
}

NpuStreamDecoder *npu_stream_decoder_new(const NpuAddress *address, NpuReadMode mode,
                                         GError **error) {
  GstElement *pipeline = gst_parse_launch_full(mode == NPU_READ_BYTES ? BYTES_LINE : FRAMES_LINE,
                                               NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);

  if (!pipeline)
    return NULL;

  NpuStreamDecoder *self = g_new(NpuStreamDecoder, 1);
  *self = (NpuStreamDecoder){address, mode, gst_object_ref_sink(pipeline), .fifo = -1,
                             .least_lag = G_MAXINT64};
  self->duration = self->origin = self->stated = self->time = GST_CLOCK_TIME_NONE;
  self->checks_loss = mode != NPU_READ_BYTES && !address->rtsp;
  self->counts_packets = mode == NPU_READ_ALL_FRAMES && get_file(self);
  g_mutex_init(&self->lock);
  g_cond_init(&self->changed);
  npu_loss_init(&self->loss);
  connect_pipeline(self);
  if (change_state(self, GST_STATE_PAUSED, error))
    return self;
  npu_stream_decoder_free(self);
  return NULL;
}

/* Frees the sink's thread, if it is waiting to hand over a frame. */
static void set_discarding(NpuStreamDecoder *self, gboolean discarding) {
  g_mutex_lock(&self->lock);
  self->discarding = discarding;
  self->checks_loss = self->counts_packets = FALSE;
  g_cond_broadcast(&self->changed);
  g_mutex_unlock(&self->lock);
}

void npu_stream_decoder_free(NpuStreamDecoder *self) {
  set_discarding(self, TRUE);
  gst_element_set_state(self->pipeline, GST_STATE_NULL);
  gst_object_unref(self->pad);
  gst_clear_object(&self->demuxer_pad);
  gst_object_unref(self->pipeline);
  if (self->fifo >= 0)
    close(self->fifo);
  npu_decoded_clear(&self->ready);
  npu_loss_clear(&self->loss);
  g_clear_error(&self->error);
  g_mutex_clear(&self->lock);
  g_cond_clear(&self->changed);
  g_free(self);
}

gboolean npu_stream_decoder_is_live(const NpuStreamDecoder *self) {
  return self->live;
}

GstClockTime npu_stream_decoder_get_duration(const NpuStreamDecoder *self) {
  return self->duration;
}

gboolean npu_stream_decoder_seek(NpuStreamDecoder *self, GstClockTime time) {
  if (!GST_CLOCK_TIME_IS_VALID(self->duration))
    return FALSE;
  set_discarding(self, TRUE);

  gboolean ok = gst_element_seek_simple(self->pipeline, GST_FORMAT_TIME,
                                        GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_ACCURATE,
                                        (gint64)(self->origin + time));
  if (!ok)
    set_discarding(self, FALSE);
  self->stated = GST_CLOCK_TIME_NONE;
  return ok;
}

/* MPEG-TS and its like start at any time at all, so there the first frame is at zero. */
static void note_first_frame(NpuStreamDecoder *self, GstClockTime stated, gboolean indexed) {
  gint64 duration;

  if (gst_pad_peer_query_duration(self->pad, GST_FORMAT_TIME, &duration) && duration > 0)
    self->duration = duration;
  self->origin = (indexed && !self->live) || !GST_CLOCK_TIME_IS_VALID(stated) ? 0 : stated;
  self->arrival_origin = get_file(self) ? GST_CLOCK_TIME_NONE : gst_util_get_timestamp();
}

/* MJPEG has no times. A camera's frames are timed as they arrive, and a file's are counted. */
static void stamp(NpuStreamDecoder *self, GstBuffer *buffer, gboolean indexed) {
  GstClockTime stated = GST_BUFFER_PTS(buffer);
  gboolean first = !GST_CLOCK_TIME_IS_VALID(self->time);

  if (first)
    note_first_frame(self, stated, indexed);
  if (GST_CLOCK_TIME_IS_VALID(stated) && stated != self->stated)
    self->time = MAX(stated, self->origin) - self->origin;
  else if (first)
    self->time = 0;
  else if (GST_CLOCK_TIME_IS_VALID(self->arrival_origin) && !GST_BUFFER_DURATION_IS_VALID(buffer))
    self->time = MAX(gst_util_get_timestamp() - self->arrival_origin, self->time + GST_MSECOND);
  else
    self->time += self->frame_time;
  self->stated = stated;
  self->frame_time =
      GST_BUFFER_DURATION_IS_VALID(buffer) ? GST_BUFFER_DURATION(buffer) : USUAL_FRAME_TIME;
  GST_BUFFER_PTS(buffer) = self->time;
}

/* decodebin swallows the error of a demuxer that gives up while it is still being plugged in. */
static gboolean demuxer_gave_up(const NpuStreamDecoder *self) {
  return self->demuxer_pad && self->loss.n_tracks == 0 &&
         gst_pad_get_task_state(self->demuxer_pad) == GST_TASK_PAUSED;
}

/* With the lock held, says why no frame came. */
static gboolean check_end(NpuStreamDecoder *self, GstClockTime patience, GError **error) {
  if (!g_error_matches(self->error, GST_CORE_ERROR, GST_CORE_ERROR_MISSING_PLUGIN) &&
      npu_loss_is_total(&self->loss, get_file(self)))
    return npu_fail(error, NPU_ERROR_INVALID, "it is cut short before its first frame");
  if (self->error) {
    g_propagate_error(error, g_error_copy(self->error));
    return FALSE;
  }
  if (!self->ended)
    return npu_fail(error, NPU_ERROR_TIMED_OUT, "no frame came for %.0f s",
                    (gdouble)patience / GST_SECOND);
  if (self->loss.n_frames == 0)
    return npu_fail(error, NPU_ERROR_INVALID, "it holds no frames");
  if (!self->counts_packets)
    g_array_set_size(self->loss.packets, 0);

  gboolean reaches_end = self->indexed && self->mode == NPU_READ_ALL_FRAMES;
  return !self->checks_loss || self->live ||
         npu_loss_check(&self->loss, get_file(self),
                        reaches_end ? self->duration : GST_CLOCK_TIME_NONE, error);
}

gboolean npu_stream_decoder_next(NpuStreamDecoder *self, GstClockTime patience,
                                 const _Atomic gboolean *cancelled, NpuDecoded *frame,
                                 GError **error) {
  if (!self->playing && !change_state(self, GST_STATE_PLAYING, error))
    return FALSE;
  self->playing = TRUE;

  /* Polls are counted, not the time: a process that was suspended has not waited. */
  g_mutex_lock(&self->lock);
  for (GstClockTime waited = 0;
       !self->ready.buffer && !self->ended && !self->error && !*cancelled && waited < patience;) {
    if (g_cond_wait_until(&self->changed, &self->lock,
                          g_get_monotonic_time() + GST_TIME_AS_USECONDS(POLL_INTERVAL)))
      continue;
    waited += POLL_INTERVAL;
    if (!self->error && demuxer_gave_up(self))
      g_set_error_literal(&self->error, NPU_ERROR, NPU_ERROR_INVALID, NO_VIDEO);
  }
  *frame = self->ready;
  frame->n_dropped = self->n_replaced;
  self->n_replaced = 0;
  self->ready = (NpuDecoded){0};
  if (!frame->buffer && !*cancelled)
    check_end(self, patience, error);

  gboolean indexed = self->indexed;
  g_cond_broadcast(&self->changed);
  g_mutex_unlock(&self->lock);
  if (frame->buffer)
    stamp(self, frame->buffer, indexed);
  return frame->buffer != NULL;
}
