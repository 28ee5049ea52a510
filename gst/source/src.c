/* npusrc: any file, image or camera as upright raw video. It reconnects to an RTSP camera.
 *
 *   gst-launch-1.0 npusrc uri=street.mp4 ! npuinfer manifest=yolox.yaml ! npujson ! fdsink
 */
#include <errno.h>
#include <gst/base/gstpushsrc.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "gst/plugin/elements.h"
#include "gst/source/decoder.h"
#include "gst/source/exif.h"
#include "gst/source/picture.h"
#include "gst/source/upright.h"
#include "gst/stage/caps.h"
#include "gst/stage/report.h"
#include "runtime/base/private.h"

#define GST_CAT_DEFAULT npu_src_debug

#define FRAME_PATIENCE (5 * GST_SECOND)
/* The first frame may follow a fall-back from UDP to TCP, and then a wait for a key frame. */
#define FIRST_FRAME_PATIENCE (15 * GST_SECOND)
#define KEY_FRAME_PATIENCE (30 * GST_SECOND)
#define FIRST_PAUSE (G_TIME_SPAN_SECOND / 4)
#define LONGEST_PAUSE (4 * G_TIME_SPAN_SECOND)
#define PAUSE_STEP (50 * G_TIME_SPAN_MILLISECOND)
#define REMINDER_INTERVAL (10 * G_TIME_SPAN_MINUTE)
#define STALLS_TO_WARN 10
#define DEFAULT_CONNECT_TIMEOUT_MS 10000
/* A live stream's first frame is stamped as it arrives. Later ones may be this much less prompt. */
#define LIVE_LATENCY (50 * GST_MSECOND)

enum {
  PROP_URI = 1,
  PROP_CREDENTIALS,
  PROP_FRAMES,
  PROP_CONNECT_TIMEOUT,
  PROP_STATS,
};

static const GEnumValue frames_values[] = {
    {NPU_READ_ALL_FRAMES, "Decode every frame", "all"},
    {NPU_READ_KEY_FRAMES, "Decode only the key frames", "key"},
    {0},
};

/* What lasts for one input, from READY to READY. */
typedef struct {
  NpuAddress address;
  NpuReadMode mode;
  NpuPictureFile *picture;
  NpuStreamDecoder *decoder;      /* NULL while a camera is lost */
  GstVideoOrientationMethod turn; /* of an image that GStreamer decodes */
  gboolean announced;             /* the caps have been set */
  gboolean seen;                  /* it has given a frame */
  gboolean connected;             /* so has the present decoder */
  GstClockTime first_at;          /* when the first frame came */
  GstClockTime offset;            /* from the decoder's times to ours */
  GstClockTime time;              /* of the last frame */
  gint64 absent_since;            /* on GLib's monotonic clock; 0 while a camera gives frames */
  gint64 pause, reported_at;
  guint64 n_stalls; /* in which frames were dropped */
} Input;

typedef struct {
  GstPushSrc parent;
  Input input;
  NpuUpright upright;
  GstBufferPool *picture_pool;
  GstCaps *allowed; /* by downstream */
  gboolean packed;  /* downstream does not read the video meta */
  _Atomic gboolean reconfigured, cancelled;

  /* Guarded by the object lock. */
  gchar *uri, *credentials;
  gchar *shown_uri; /* for the URI query */
  NpuReadMode frames;
  guint connect_timeout_ms;
  GstClockTime duration;
  guint64 n_frames, n_dropped, busy_time;
} GstNpuSrc;

typedef GstPushSrcClass GstNpuSrcClass;

G_DEFINE_TYPE(GstNpuSrc, gst_npu_src, GST_TYPE_PUSH_SRC)

#define PARENT GST_BASE_SRC_CLASS(gst_npu_src_parent_class)

static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS("video/x-raw"));

static void report_error(GstNpuSrc *self, const GError *cause) {
  g_autofree gchar *text = npu_address_hide_secrets(&self->input.address, cause->message);
  g_autoptr(GError) error =
      g_error_new(NPU_ERROR, NPU_ERROR_IO, "cannot read %s: %s", self->input.address.name, text);

  npu_report_error(GST_ELEMENT(self), error);
}

/* Images. */

static gboolean check_picture_size(guint64 size, GError **error) {
  return size <= NPU_MAX_PICTURE_FILE ||
         npu_fail(error, NPU_ERROR_LIMIT, "an image file may have %d bytes at most",
                  NPU_MAX_PICTURE_FILE);
}

static GBytes *read_file(const gchar *path, GError **error) {
  struct stat info;
  gchar *data;
  gsize size;

  if (stat(path, &info) != 0 || !S_ISREG(info.st_mode)) {
    g_set_error_literal(error, NPU_ERROR, NPU_ERROR_IO, "it is not a regular file");
    return NULL;
  }
  if (!check_picture_size(info.st_size, error) || !g_file_get_contents(path, &data, &size, error))
    return NULL;
  return g_bytes_new_take(data, size);
}

static GBytes *download(GstNpuSrc *self, GError **error) {
  NpuStreamDecoder *reader = npu_stream_decoder_new(&self->input.address, NPU_READ_BYTES, error);
  g_autoptr(GByteArray) bytes = g_byte_array_new();
  NpuDecoded piece;

  while (reader && check_picture_size(bytes->len, error) &&
         npu_stream_decoder_next(reader, GST_CLOCK_TIME_NONE, &self->cancelled, &piece, error)) {
    guint start = bytes->len, size = gst_buffer_get_size(piece.buffer);

    g_byte_array_set_size(bytes, start + size);
    gst_buffer_extract(piece.buffer, 0, bytes->data + start, size);
    npu_decoded_clear(&piece);
  }
  g_clear_pointer(&reader, npu_stream_decoder_free);
  return *error || self->cancelled ? NULL : g_byte_array_free_to_bytes(g_steal_pointer(&bytes));
}

static gboolean read_stream(GstNpuSrc *self, GstClockTime patience, NpuDecoded *frame,
                            GError **error) {
  Input *input = &self->input;

  if (!input->decoder) {
    input->decoder = npu_stream_decoder_new(&input->address, input->mode, error);
    input->connected = FALSE;
  }
  if (!input->decoder ||
      !npu_stream_decoder_next(input->decoder, patience, &self->cancelled, frame, error))
    return FALSE;
  if (input->turn != GST_VIDEO_ORIENTATION_IDENTITY)
    frame->turn = input->turn;
  GST_OBJECT_LOCK(self);
  self->duration = npu_stream_decoder_get_duration(input->decoder);
  GST_OBJECT_UNLOCK(self);
  return TRUE;
}

static gboolean read_picture(GstNpuSrc *self, NpuDecoded *frame, GError **error) {
  Input *input = &self->input;

  if (input->picture)
    return npu_picture_file_next(input->picture, frame, error);

  g_autoptr(GBytes) bytes =
      input->address.path ? read_file(input->address.path, error) : download(self, error);
  if (!bytes)
    return FALSE;
  input->picture = npu_picture_file_new(bytes, &self->picture_pool);
  if (npu_picture_file_next(input->picture, frame, error))
    return TRUE;
  if (!g_error_matches(*error, NPU_ERROR, NPU_ERROR_UNSUPPORTED))
    return FALSE;
  GST_INFO_OBJECT(self, "gdk-pixbuf does not know the format, so GStreamer is tried");
  g_clear_error(error);
  input->turn = npu_turn_from_exif(npu_exif_find_orientation(bytes));
  return read_stream(self, GST_CLOCK_TIME_NONE, frame, error);
}

/* RTSP cameras. */

/* A stream with a duration is a recording, which a new connection would play from its start. Trying
 * a wrong password again may lock the account. */
static gboolean is_worth_retrying(GstNpuSrc *self, const GError *cause) {
  const Input *input = &self->input;

  GST_OBJECT_LOCK(self);
  gint64 timeout = self->connect_timeout_ms * G_TIME_SPAN_MILLISECOND;
  gboolean recording = GST_CLOCK_TIME_IS_VALID(self->duration);
  GST_OBJECT_UNLOCK(self);

  if (input->seen)
    return !recording;
  return !g_error_matches(cause, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_AUTHORIZED) &&
         !g_error_matches(cause, GST_CORE_ERROR, GST_CORE_ERROR_MISSING_PLUGIN) &&
         !(timeout && input->absent_since &&
           g_get_monotonic_time() - input->absent_since >= timeout);
}

static void pause_before_retry(GstNpuSrc *self, const GError *cause) {
  g_autofree gchar *why = npu_address_hide_secrets(
      &self->input.address, cause ? cause->message : "the server ended the stream");
  Input *input = &self->input;
  gint64 now = g_get_monotonic_time();

  if (!input->absent_since || now - input->reported_at >= REMINDER_INTERVAL) {
    GST_ELEMENT_WARNING(self, RESOURCE, READ,
                        ("%s %s, and will reconnect: %s",
                         input->seen && !input->absent_since ? "lost" : "cannot reach",
                         input->address.name, why),
                        (NULL));
    input->reported_at = now;
  }
  input->pause = input->absent_since ? MIN(2 * input->pause, LONGEST_PAUSE) : FIRST_PAUSE;
  if (!input->absent_since)
    input->absent_since = now;
  GST_INFO_OBJECT(self, "trying again in %" G_GINT64_FORMAT " us: %s", input->pause, why);
  while (!self->cancelled && g_get_monotonic_time() < now + input->pause)
    g_usleep(PAUSE_STEP);
}

static gboolean read_camera(GstNpuSrc *self, NpuDecoded *frame, GError **error) {
  Input *input = &self->input;

  for (;;) {
    GstClockTime patience =
        input->decoder && input->connected ? FRAME_PATIENCE : FIRST_FRAME_PATIENCE;

    if (read_stream(self, input->mode == NPU_READ_KEY_FRAMES ? KEY_FRAME_PATIENCE : patience, frame,
                    error))
      break;
    if (self->cancelled || !is_worth_retrying(self, *error))
      return FALSE;
    g_clear_pointer(&input->decoder, npu_stream_decoder_free);
    pause_before_retry(self, *error);
    g_clear_error(error);
    if (self->cancelled)
      return FALSE;
  }
  if (input->absent_since)
    GST_ELEMENT_INFO(self, RESOURCE, READ,
                     ("%s to %s after %.0f s", input->seen ? "reconnected" : "connected",
                      input->address.name,
                      (gdouble)(g_get_monotonic_time() - input->absent_since) / G_USEC_PER_SEC),
                     (NULL));
  input->absent_since = 0;
  return TRUE;
}

/* Streaming. */

/* Times count from the first frame, and run on while a camera is lost. A live stream's segment ties
 * them to the pipeline's clock. */
static void stamp(GstNpuSrc *self, GstBuffer *buffer) {
  GstBaseSrc *base = GST_BASE_SRC(self);
  GstClockTime now = gst_util_get_timestamp();
  Input *input = &self->input;

  if (!input->seen && gst_base_src_is_live(base)) {
    GstClockTime running_time = gst_element_get_current_running_time(GST_ELEMENT(self));
    GstSegment segment;

    gst_segment_init(&segment, GST_FORMAT_TIME);
    segment.base = GST_CLOCK_TIME_IS_VALID(running_time) ? running_time : 0;
    gst_base_src_new_segment(base, &segment);
  }
  if (!input->seen) {
    input->first_at = now;
  } else if (!input->connected) {
    input->offset = MAX(now - input->first_at, input->time + GST_MSECOND);
    GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_DISCONT);
  }
  input->seen = input->connected = TRUE;
  input->time = GST_BUFFER_PTS(buffer) + input->offset;
  GST_BUFFER_PTS(buffer) = input->time;
  GST_BUFFER_DTS(buffer) = GST_CLOCK_TIME_NONE;
}

static gboolean reads_video_meta(GstPad *pad, GstCaps *caps) {
  g_autoptr(GstQuery) query = gst_query_new_allocation(caps, FALSE);

  return gst_pad_peer_query(pad, query) &&
         gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
}

static GstFlowReturn announce(GstNpuSrc *self, const NpuDecoded *frame, GError **error) {
  GstPad *pad = GST_BASE_SRC_PAD(self);

  if (atomic_exchange(&self->reconfigured, FALSE) || !self->allowed) {
    gst_clear_caps(&self->allowed);
    self->allowed = gst_pad_peer_query_caps(pad, NULL);
  } else if (self->input.announced && npu_upright_is_configured_for(&self->upright, frame)) {
    return GST_FLOW_OK;
  }
  self->input.announced = FALSE;
  if (!npu_upright_configure(&self->upright, frame, self->allowed, error))
    return GST_FLOW_ERROR;
  if (!gst_base_src_set_caps(GST_BASE_SRC(self), self->upright.out_caps))
    return GST_PAD_IS_FLUSHING(pad) ? GST_FLOW_FLUSHING : GST_FLOW_NOT_NEGOTIATED;
  self->packed =
      !gst_buffer_get_video_meta(frame->buffer) || !reads_video_meta(pad, self->upright.out_caps);
  self->input.announced = TRUE;
  return GST_FLOW_OK;
}

/* One stall, as when a model is loaded, is not worth a warning. */
static void report_drops(GstNpuSrc *self, guint count) {
  GST_DEBUG_OBJECT(self, "dropped %u frames that downstream did not take in time", count);
  if (++self->input.n_stalls == STALLS_TO_WARN)
    GST_ELEMENT_WARNING(self, RESOURCE, READ,
                        ("%s gives frames faster than they are taken, so some are dropped",
                         self->input.address.name),
                        (NULL));
}

static gboolean read_frame(GstNpuSrc *self, NpuDecoded *frame, GError **error) {
  if (self->input.address.rtsp)
    return read_camera(self, frame, error);
  if (self->input.decoder)
    return read_stream(self, GST_CLOCK_TIME_NONE, frame, error);
  return read_picture(self, frame, error);
}

static GstFlowReturn create(GstPushSrc *source, GstBuffer **buffer) {
  GstNpuSrc *self = (GstNpuSrc *)source;
  GstClockTime started = gst_util_get_timestamp();
  g_auto(NpuDecoded) frame = {0};
  g_autoptr(GError) error = NULL;
  GstFlowReturn flow = GST_FLOW_EOS;
  gboolean has_frame = read_frame(self, &frame, &error);
  GstClockTime busy_time = gst_util_get_timestamp() - started;

  if (has_frame)
    flow = announce(self, &frame, &error);
  if (flow == GST_FLOW_OK)
    *buffer = npu_upright_process(&self->upright, &frame, self->packed, &error);
  if (!has_frame && self->cancelled)
    return GST_FLOW_FLUSHING;
  if (error) {
    report_error(self, error);
    return GST_FLOW_EOS; /* the frames so far are finished, and a muxer closes its file */
  }
  if (flow != GST_FLOW_OK)
    return flow;
  stamp(self, *buffer);
  if (frame.n_dropped)
    report_drops(self, frame.n_dropped);
  GST_LOG_OBJECT(self, "giving %" GST_PTR_FORMAT, *buffer);
  GST_OBJECT_LOCK(self);
  self->n_frames++;
  self->n_dropped += frame.n_dropped;
  self->busy_time += busy_time;
  GST_OBJECT_UNLOCK(self);
  return GST_FLOW_OK;
}

/* Caps are set with each frame, since only then are they known. */
static gboolean negotiate(GstBaseSrc *base) {
  return TRUE;
}

/* The decoder allocates, so the base class needs no pool. It would ask for one at each start,
 * before there are caps, and that query waits for all the frames in flight. */
static GstPadProbeReturn skip_early_allocation(GstPad *pad, GstPadProbeInfo *info,
                                               gpointer unused) {
  gboolean early = GST_QUERY_TYPE(info->data) == GST_QUERY_ALLOCATION;

  return early && !gst_pad_has_current_caps(pad) ? GST_PAD_PROBE_HANDLED : GST_PAD_PROBE_OK;
}

static gboolean decide_allocation(GstBaseSrc *base, GstQuery *query) {
  while (gst_query_get_n_allocation_pools(query) > 0)
    gst_query_remove_nth_allocation_pool(query, 0);
  return TRUE;
}

static gboolean on_event(GstBaseSrc *base, GstEvent *event) {
  GstNpuSrc *self = (GstNpuSrc *)base;

  if (GST_EVENT_TYPE(event) == GST_EVENT_RECONFIGURE)
    self->reconfigured = TRUE;
  return PARENT->event(base, event);
}

static gboolean on_query(GstBaseSrc *base, GstQuery *query) {
  GstNpuSrc *self = (GstNpuSrc *)base;
  GstFormat format = GST_FORMAT_UNDEFINED;

  if (GST_QUERY_TYPE(query) == GST_QUERY_DURATION)
    gst_query_parse_duration(query, &format, NULL);
  if (GST_QUERY_TYPE(query) == GST_QUERY_LATENCY && gst_base_src_is_live(base)) {
    gst_query_set_latency(query, TRUE, LIVE_LATENCY, GST_CLOCK_TIME_NONE);
    return TRUE;
  }
  if (format != GST_FORMAT_TIME && GST_QUERY_TYPE(query) != GST_QUERY_URI)
    return PARENT->query(base, query);
  GST_OBJECT_LOCK(self);
  if (format == GST_FORMAT_TIME)
    gst_query_set_duration(query, format, (gint64)self->duration);
  else
    gst_query_set_uri(query, self->shown_uri);
  GST_OBJECT_UNLOCK(self);
  return TRUE;
}

static gboolean is_seekable(GstBaseSrc *base) {
  return !gst_base_src_is_live(base) && !((GstNpuSrc *)base)->input.address.picture;
}

/* The base class also calls this at the start. */
static gboolean do_seek(GstBaseSrc *base, GstSegment *segment) {
  Input *input = &((GstNpuSrc *)base)->input;

  if (!input->seen)
    return segment->position == 0;
  return segment->rate > 0 && npu_stream_decoder_seek(input->decoder, segment->position);
}

static gboolean unlock(GstBaseSrc *base) {
  ((GstNpuSrc *)base)->cancelled = TRUE;
  return TRUE;
}

static gboolean unlock_stop(GstBaseSrc *base) {
  ((GstNpuSrc *)base)->cancelled = FALSE;
  return TRUE;
}

static void close_input(Input *input) {
  g_clear_pointer(&input->decoder, npu_stream_decoder_free);
  g_clear_pointer(&input->picture, npu_picture_file_free);
  npu_address_clear(&input->address);
  *input = (Input){0};
}

static gboolean open_source(Input *input, GError **error) {
  const NpuAddress *address = &input->address;
  struct stat info = {0};

  if (address->path && stat(address->path, &info) != 0)
    return npu_fail(error, NPU_ERROR_IO, "%s", g_strerror(errno));
  if (S_ISDIR(info.st_mode))
    return npu_fail(error, NPU_ERROR_IO, "it is a folder\nhint: \"gst-npu run\" reads folders");
  /* The TIFF loader would take its thumbnail for the picture. */
  if (address->picture && npu_path_names_raw_photo(address->name))
    return npu_fail(error, NPU_ERROR_UNSUPPORTED, "it is a camera's raw file; export it as JPEG");
  if (address->rtsp || address->picture)
    return TRUE;
  input->decoder = npu_stream_decoder_new(address, input->mode, error);
  return input->decoder != NULL;
}

/* This comes before the base class starts, which must know by then whether the source is live. */
static gboolean open_input(GstNpuSrc *self) {
  g_autoptr(GError) error = NULL;
  Input *input = &self->input;

  GST_OBJECT_LOCK(self);
  g_autofree gchar *uri = g_strdup(self->uri);
  g_autofree gchar *credentials = g_strdup(self->credentials);
  input->mode = self->frames;
  self->duration = GST_CLOCK_TIME_NONE;
  GST_OBJECT_UNLOCK(self);

  if (!uri || !*uri)
    g_set_error(&error, NPU_ERROR, NPU_ERROR_INVALID, "npusrc needs a \"uri\", or a path there");
  if (error || !npu_address_parse(&input->address, uri, &error) ||
      (credentials && !npu_address_add_credentials(&input->address, credentials, &error))) {
    npu_report_error(GST_ELEMENT(self), error);
    return FALSE;
  }
  if (!open_source(input, &error)) {
    report_error(self, error);
    return FALSE;
  }

  gboolean live =
      input->address.rtsp || (input->decoder && npu_stream_decoder_is_live(input->decoder));
  GST_INFO_OBJECT(self, "reading %s, which is %slive", input->address.name, live ? "" : "not ");
  gst_base_src_set_live(GST_BASE_SRC(self), live);
  GST_OBJECT_LOCK(self);
  g_free(self->shown_uri);
  self->shown_uri = g_strdup(input->address.path ? input->address.uri : input->address.name);
  GST_OBJECT_UNLOCK(self);
  return TRUE;
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition) {
  GstNpuSrc *self = (GstNpuSrc *)element;
  gboolean starting = transition == GST_STATE_CHANGE_READY_TO_PAUSED;
  GstStateChangeReturn result = GST_STATE_CHANGE_FAILURE;

  if (!starting || open_input(self))
    result = GST_ELEMENT_CLASS(PARENT)->change_state(element, transition);
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY ||
      (starting && result == GST_STATE_CHANGE_FAILURE))
    close_input(&self->input);
  /* The pools outlast READY, for a program that reads one image after another. */
  if (transition == GST_STATE_CHANGE_READY_TO_NULL) {
    npu_upright_clear(&self->upright);
    npu_frame_pool_clear(&self->picture_pool);
    gst_clear_caps(&self->allowed);
  }
  return result;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *pspec) {
  GstNpuSrc *self = (GstNpuSrc *)object;

  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_URI:
    g_free(self->uri);
    self->uri = g_value_dup_string(value);
    break;
  case PROP_CREDENTIALS:
    g_free(self->credentials);
    self->credentials = g_value_dup_string(value);
    break;
  case PROP_FRAMES:
    self->frames = g_value_get_enum(value);
    break;
  case PROP_CONNECT_TIMEOUT:
    self->connect_timeout_ms = g_value_get_uint(value);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *pspec) {
  GstNpuSrc *self = (GstNpuSrc *)object;

  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_URI:
    g_value_set_string(value, self->uri);
    break;
  case PROP_CREDENTIALS:
    g_value_set_string(value, self->credentials);
    break;
  case PROP_FRAMES:
    g_value_set_enum(value, (gint)self->frames);
    break;
  case PROP_CONNECT_TIMEOUT:
    g_value_set_uint(value, self->connect_timeout_ms);
    break;
  case PROP_STATS:
    g_value_take_boxed(value,
                       gst_structure_new("npu-stats", "frames", G_TYPE_UINT64, self->n_frames,
                                         "dropped", G_TYPE_UINT64, self->n_dropped, "time",
                                         G_TYPE_UINT64, self->busy_time, NULL));
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void finalize(GObject *object) {
  GstNpuSrc *self = (GstNpuSrc *)object;

  g_free(self->uri);
  g_free(self->credentials);
  g_free(self->shown_uri);
  G_OBJECT_CLASS(PARENT)->finalize(object);
}

static void install_properties(GObjectClass *klass) {
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS;
  GParamSpec *pspecs[] = {
      [PROP_URI] =
          g_param_spec_string("uri", "URI", "The path or the URI of a video, an image or a camera",
                              NULL, flags | GST_PARAM_MUTABLE_READY),
      [PROP_CREDENTIALS] = g_param_spec_string("credentials", "Credentials",
                                               "A file that holds USER:PASSWORD for the URI", NULL,
                                               flags | GST_PARAM_MUTABLE_READY),
      [PROP_FRAMES] = g_param_spec_enum("frames", "Frames", "Which frames to decode",
                                        g_enum_register_static("GstNpuFrames", frames_values),
                                        NPU_READ_ALL_FRAMES, flags | GST_PARAM_MUTABLE_READY),
      [PROP_CONNECT_TIMEOUT] = g_param_spec_uint(
          "connect-timeout", "Connect timeout",
          "Milliseconds for which an RTSP camera that has never answered is tried (0: for ever)", 0,
          G_MAXUINT, DEFAULT_CONNECT_TIMEOUT_MS, flags | GST_PARAM_MUTABLE_PLAYING),
      [PROP_STATS] = g_param_spec_boxed(
          "stats", "Statistics", "The frames given and dropped, and the nanoseconds spent waiting",
          GST_TYPE_STRUCTURE, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS),
  };

  g_object_class_install_properties(klass, G_N_ELEMENTS(pspecs), pspecs);
}

static void gst_npu_src_class_init(GstNpuSrcClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  GstBaseSrcClass *base_class = GST_BASE_SRC_CLASS(klass);

  GST_DEBUG_CATEGORY_INIT(npu_src_debug, "npusrc", 0, "Files, images and cameras");
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  element_class->change_state = change_state;
  base_class->negotiate = negotiate;
  base_class->decide_allocation = decide_allocation;
  base_class->event = on_event;
  base_class->query = on_query;
  base_class->is_seekable = is_seekable;
  base_class->do_seek = do_seek;
  base_class->unlock = unlock;
  base_class->unlock_stop = unlock_stop;
  klass->create = create;
  gst_element_class_add_static_pad_template(element_class, &src_template);
  gst_element_class_set_static_metadata(element_class, "NPU video source", "Source/Video",
                                        "Reads any file, image or camera as upright raw video",
                                        NPU_ELEMENT_AUTHOR);
  install_properties(object_class);
}

static void gst_npu_src_init(GstNpuSrc *self) {
  self->connect_timeout_ms = DEFAULT_CONNECT_TIMEOUT_MS;
  self->duration = GST_CLOCK_TIME_NONE;
  gst_base_src_set_format(GST_BASE_SRC(self), GST_FORMAT_TIME);
  gst_pad_add_probe(GST_BASE_SRC_PAD(self), GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM,
                    skip_early_allocation, NULL, NULL);
}
