/* npusnapshot: saves a picture for each event, and names the file in the event.
 *
 *   gst-launch-1.0 npusrc uri=... ! npuinfer manifest=yolox.yaml ! nputrack \
 *     ! npuzones config=zones.yaml ! npuoverlay ! npusnapshot folder=snapshots ! fakesink
 */
#include <gst/base/gstbasetransform.h>

#include "gst/events/album.h"
#include "gst/events/event.h"
#include "gst/events/jpeg.h"
#include "gst/events/stream-info.h"
#include "gst/plugin/elements.h"
#include "gst/result-meta.h"
#include "gst/stage/caps.h"
#include "gst/stage/report.h"
#include "gst/video/frame.h"
#include "runtime/secrets/secrets.h"

#define SNAPSHOT_CAPS GST_VIDEO_CAPS_MAKE(GST_VIDEO_FORMATS_ALL)
#define DEFAULT_MAX_BYTES ((guint64)1 << 30)

enum {
  PROP_FOLDER = 1,
  PROP_MAX_BYTES,
  PROP_SOURCE,
  PROP_STATS,
};

typedef struct {
  GstBaseTransform transform;
  GstVideoInfo info;
  NpuStreamInfo stream;
  NpuAlbum *album;
  gboolean failing; /* and that has been told */

  /* Guarded by the object lock. */
  gchar *folder, *source;
  guint64 max_bytes;
  guint64 n_saved, n_dropped;
} GstNpuSnapshot;

typedef GstBaseTransformClass GstNpuSnapshotClass;

G_DEFINE_TYPE(GstNpuSnapshot, gst_npu_snapshot, GST_TYPE_BASE_TRANSFORM)

static GstStaticPadTemplate sink_template =
    GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS(SNAPSHOT_CAPS));
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(SNAPSHOT_CAPS));

static gboolean start(GstBaseTransform *transform) {
  GstNpuSnapshot *self = (GstNpuSnapshot *)transform;
  g_autoptr(GError) error = NULL;

  GST_OBJECT_LOCK(self);
  g_autofree gchar *folder = g_strdup(self->folder);
  guint64 max_bytes = self->max_bytes;
  GST_OBJECT_UNLOCK(self);

  if (folder && *folder)
    self->album = npu_album_open(folder, max_bytes, &error);
  else
    g_set_error(&error, NPU_ERROR, NPU_ERROR_INVALID, "npusnapshot needs a \"folder\"");
  if (error)
    npu_report_error(GST_ELEMENT(self), error);
  return !error;
}

static gboolean stop(GstBaseTransform *transform) {
  GstNpuSnapshot *self = (GstNpuSnapshot *)transform;

  g_clear_pointer(&self->album, npu_album_close);
  npu_stream_info_clear(&self->stream);
  self->failing = FALSE;
  return TRUE;
}

static gboolean set_caps(GstBaseTransform *transform, GstCaps *in, GstCaps *out) {
  return npu_frame_read_caps(&((GstNpuSnapshot *)transform)->info, in);
}

static GBytes *encode(GstNpuSnapshot *self, GstBuffer *buffer, GError **error) {
  GstVideoFrame frame;

  if (!npu_frame_map(&frame, &self->info, buffer, GST_MAP_READ, error))
    return NULL;

  GBytes *jpeg = npu_jpeg_encode(&frame, &self->info, 0, error);
  gst_video_frame_unmap(&frame);
  return jpeg;
}

/* A full disk costs the pictures, and neither the events nor the video. */
static void note_outcome(GstNpuSnapshot *self, const GError *error) {
  GST_OBJECT_LOCK(self);
  self->n_saved += error == NULL;
  self->n_dropped += error != NULL;
  GST_OBJECT_UNLOCK(self);
  if (error && !self->failing)
    GST_ELEMENT_WARNING(self, RESOURCE, WRITE, ("cannot save snapshots: %s", error->message),
                        (NULL));
  self->failing = error != NULL;
}

static GVariant *name_snapshot(GVariant *event, const gchar *name) {
  GVariantBuilder fields;

  g_variant_builder_init(&fields, G_VARIANT_TYPE_VARDICT);
  for (gsize i = 0; i < g_variant_n_children(event); i++) {
    g_autoptr(GVariant) field = g_variant_get_child_value(event, i);
    const gchar *key;

    g_variant_get_child(field, 0, "&s", &key);
    if (!name || !g_str_equal(key, "snapshot"))
      g_variant_builder_add_value(&fields, field);
  }
  if (name)
    g_variant_builder_add(&fields, "{sv}", "snapshot", g_variant_new_string(name));
  return g_variant_builder_end(&fields);
}

static gchar *get_source(GstNpuSnapshot *self, const NpuFrameInfo *info) {
  GST_OBJECT_LOCK(self);
  gchar *source = g_strdup(self->source);
  GST_OBJECT_UNLOCK(self);

  return source ? source : g_path_get_basename(info->source ? info->source : "video");
}

static GstFlowReturn save(GstBaseTransform *transform, GstBuffer *buffer) {
  GstNpuSnapshot *self = (GstNpuSnapshot *)transform;
  NpuFrameInfo info =
      npu_stream_info_next(&self->stream, transform->sinkpad, &transform->segment, buffer);
  const NpuResult *result = npu_result_meta_get(buffer, self->info.width, self->info.height);

  if (npu_events_count(result) == 0)
    return GST_FLOW_OK;

  g_autoptr(GError) bad_frame = NULL;
  g_autoptr(GBytes) jpeg = encode(self, buffer, &bad_frame);
  g_autofree gchar *source = get_source(self, &info);
  gint64 utc = info.utc ? info.utc : g_get_real_time();
  GVariantBuilder events;

  g_variant_builder_init(&events, G_VARIANT_TYPE("aa{sv}"));
  for (gsize i = 0; i < npu_events_count(result); i++) {
    g_autoptr(GVariant) event = npu_events_get(result, i);
    g_autoptr(GError) error = NULL;
    g_autofree gchar *name =
        jpeg ? npu_album_add(self->album, jpeg, utc, source, event, &error) : NULL;

    note_outcome(self, jpeg ? error : bad_frame);
    g_variant_builder_add_value(&events, name_snapshot(event, name));
  }

  g_autoptr(NpuResult) named = npu_result_copy(result);
  npu_result_set_value(named, "events", g_variant_builder_end(&events));
  npu_result_meta_set(buffer, named, self->info.width, self->info.height);
  return GST_FLOW_OK;
}

static gboolean sink_event(GstBaseTransform *transform, GstEvent *event) {
  npu_stream_info_note_event(&((GstNpuSnapshot *)transform)->stream, transform->sinkpad, event);
  return GST_BASE_TRANSFORM_CLASS(gst_npu_snapshot_parent_class)->sink_event(transform, event);
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *pspec) {
  GstNpuSnapshot *self = (GstNpuSnapshot *)object;

  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_FOLDER:
    g_free(self->folder);
    self->folder = g_value_dup_string(value);
    break;
  case PROP_MAX_BYTES:
    self->max_bytes = g_value_get_uint64(value);
    break;
  case PROP_SOURCE:
    g_free(self->source);
    self->source =
        g_value_get_string(value) ? npu_text_hide_secrets(g_value_get_string(value)) : NULL;
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *pspec) {
  GstNpuSnapshot *self = (GstNpuSnapshot *)object;

  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_FOLDER:
    g_value_set_string(value, self->folder);
    break;
  case PROP_MAX_BYTES:
    g_value_set_uint64(value, self->max_bytes);
    break;
  case PROP_SOURCE:
    g_value_set_string(value, self->source);
    break;
  case PROP_STATS:
    g_value_take_boxed(value, gst_structure_new("npu-stats", "saved", G_TYPE_UINT64, self->n_saved,
                                                "dropped", G_TYPE_UINT64, self->n_dropped, NULL));
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void finalize(GObject *object) {
  GstNpuSnapshot *self = (GstNpuSnapshot *)object;

  g_free(self->folder);
  g_free(self->source);
  G_OBJECT_CLASS(gst_npu_snapshot_parent_class)->finalize(object);
}

static void install_properties(GObjectClass *klass) {
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS;
  GParamSpec *pspecs[] = {
      [PROP_FOLDER] = g_param_spec_string("folder", "Folder", "Where the pictures go", NULL,
                                          flags | GST_PARAM_MUTABLE_READY),
      [PROP_MAX_BYTES] = g_param_spec_uint64(
          "max-bytes", "Maximum bytes", "Disk use past which the oldest snapshots are deleted", 1,
          G_MAXUINT64, DEFAULT_MAX_BYTES, flags | GST_PARAM_MUTABLE_READY),
      [PROP_SOURCE] = g_param_spec_string(
          "source", "Source", "The stream's name in the files' names; by default, upstream's", NULL,
          flags | GST_PARAM_MUTABLE_PLAYING),
      [PROP_STATS] =
          g_param_spec_boxed("stats", "Statistics", "The pictures saved, and those that failed",
                             GST_TYPE_STRUCTURE, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS),
  };

  g_object_class_install_properties(klass, G_N_ELEMENTS(pspecs), pspecs);
}

static void gst_npu_snapshot_class_init(GstNpuSnapshotClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);

  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  klass->start = start;
  klass->stop = stop;
  klass->set_caps = set_caps;
  klass->transform_ip = save;
  klass->sink_event = sink_event;
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);
  gst_element_class_set_static_metadata(element_class, "NPU snapshots", "Filter/Video",
                                        "Saves a picture for each event", NPU_ELEMENT_AUTHOR);
  install_properties(object_class);
}

static void gst_npu_snapshot_init(GstNpuSnapshot *self) {
  self->max_bytes = DEFAULT_MAX_BYTES;
}
