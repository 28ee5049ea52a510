#include "gst/video/selection.h"

#include "gst/interop/roi.h"
#include "gst/result-meta.h"
#include "gst/stage/report.h"
#include "gst/video/answers.h"
#include "gst/video/frame.h"
#include "runtime/result/result.h"

#define DEFAULT_SLICE_OVERLAP 0.2
#define DEFAULT_REFRESH_MS 2000

enum {
  PROP_INTERVAL = 1,
  PROP_TRACK_INTERVAL,
  PROP_MOTION,
  PROP_MOTION_REFRESH,
  PROP_OPERATE_ON,
  PROP_FILTER_LABELS,
  PROP_MIN_SIZE,
  PROP_REGIONS,
  PROP_SLICE_SIZE,
  PROP_SLICE_OVERLAP,
};

enum {
  OPERATE_ON_AUTO,
  OPERATE_ON_FRAME,
  OPERATE_ON_DETECTIONS
};

static const GEnumValue operate_on_values[] = {
    {OPERATE_ON_AUTO, "An earlier npuboxdecode's detections if there is one, else the frame",
     "auto"},
    {OPERATE_ON_FRAME, "The frame, or its fixed regions or slices", "frame"},
    {OPERATE_ON_DETECTIONS, "Earlier detections, and any element's region-of-interest meta",
     "detections"},
    {0},
};

/* A frame that the earlier model skipped has a result of no kind, so its last result decides. */
static gboolean follows_detector(NpuSelection *self) {
  if (self->earlier && !npu_result_is_blank(self->earlier))
    self->after_detector = self->earlier->detections != NULL;
  return self->earlier && self->after_detector;
}

static gboolean choose_locked(NpuSelection *self, GstBuffer *buffer, NpuRect area,
                              const GstVideoInfo *info, gboolean is_due, GError **error) {
  if (!self->fixed)
    self->fixed = npu_regions_parse(self->fixed_text ? self->fixed_text : "", error);
  if (!self->fixed)
    return FALSE;

  gboolean has_parents = follows_detector(self), rests = !is_due && self->track_interval == 1;
  gboolean has_parts = self->fixed->len || self->slice_size;
  if (self->operate_on == OPERATE_ON_DETECTIONS && !rests)
    self->earlier = npu_roi_import(buffer, self->earlier,
                                   npu_picture_locate(buffer, info->width, info->height));
  if (self->operate_on == OPERATE_ON_DETECTIONS ||
      (self->operate_on == OPERATE_ON_AUTO && !has_parts && has_parents)) {
    const gchar *const *labels = (const gchar *const *)self->labels;

    self->parents = g_array_new(FALSE, FALSE, sizeof(NpuRegion));
    npu_regions_add_detections(self->parents, area, self->earlier, labels, 0);
    if (!rests)
      npu_regions_add_detections(self->regions, area, self->earlier, labels, self->min_size);
    return TRUE;
  }
  if (rests)
    return TRUE;
  if (!has_parts)
    g_array_append_vals(self->regions, &(NpuRegion){NPU_REGION_FRAME, area}, 1);
  return npu_regions_add_fixed(self->regions, area, self->fixed, error) &&
         (!self->slice_size || npu_regions_add_slices(self->regions, area, self->slice_size,
                                                      self->slice_overlap, error));
}

void npu_selection_restart(NpuSelection *self) {
  self->n_frames = 0;
  self->elapsed.last = GST_CLOCK_TIME_NONE;
  g_hash_table_remove_all(self->answers);
  npu_motion_clear(&self->motion);
}

void npu_selection_set_caps(NpuSelection *self, const GstCaps *caps) {
  npu_elapsed_set_caps(&self->elapsed, caps);
  g_hash_table_remove_all(self->answers);
  npu_motion_clear(&self->motion);
}

/* The frame since which the picture has stayed as it is. It is compared with the last one that the
 * model saw, and not with the one before, so that a slow change adds up. */
static guint64 watch_motion(NpuSelection *self, GstElement *element, const GstVideoFrame *frame,
                            const GstVideoInfo *caps_info, const NpuReuseRules *rules) {
  NpuImage image;

  GST_OBJECT_LOCK(element);
  gdouble least = self->least_motion;
  gboolean is_old = self->refresh_ms && self->reference_age * 1000 + 0.5 >= self->refresh_ms;
  GST_OBJECT_UNLOCK(element);
  npu_frame_to_image(frame, &image);

  gdouble share = npu_motion_measure(&self->motion, &image, npu_frame_get_crop(frame, caps_info));
  NPU_LOG(LOG, element, "%.4f of the picture has changed in %.2f s", share, self->reference_age);
  if (share < least && !is_old)
    return self->reference_frame;
  if (!rules->can_run)
    return G_MAXUINT64;
  npu_motion_keep(&self->motion);
  self->reference_age = 0;
  return self->reference_frame = rules->frame;
}

gboolean npu_selection_choose(NpuSelection *self, GstElement *element, const GstVideoFrame *frame,
                              const GstVideoInfo *caps_info, gboolean is_busy, GError **error) {
  NpuResult *earlier = npu_result_meta_get(frame->buffer, caps_info->width, caps_info->height);
  NpuRect picture = npu_frame_get_picture(frame, caps_info);
  NpuRect area = npu_frame_get_crop(frame, caps_info);

  area.x -= picture.x;
  area.y -= picture.y;
  g_array_set_size(self->regions, 0);
  g_clear_pointer(&self->earlier, npu_result_unref);
  g_clear_pointer(&self->parents, g_array_unref);
  self->earlier = earlier ? npu_result_ref(earlier) : NULL;

  GST_OBJECT_LOCK(element);
  gboolean is_due = self->n_frames % self->interval == 0;
  NpuReuseRules rules = {self->n_frames++, is_due && !is_busy, self->track_interval,
                         is_due && self->least_motion > 0, G_MAXUINT64};
  gboolean chosen = choose_locked(self, frame->buffer, area, caps_info, is_due, error);
  GST_OBJECT_UNLOCK(element);
  if (!chosen)
    return FALSE;

  self->reference_age += npu_elapsed_take(&self->elapsed, GST_BUFFER_PTS(frame->buffer));
  if (rules.watches_motion && self->regions->len)
    rules.still_since = watch_motion(self, element, frame, caps_info, &rules);
  g_clear_pointer(&self->carried, g_array_unref);
  if (rules.watches_motion || rules.track_interval != 1)
    self->carried = npu_answers_assign(self->answers, self->regions, self->earlier, &rules);
  self->passed = is_due && is_busy && self->regions->len;
  if (!rules.can_run)
    g_array_set_size(self->regions, 0);
  return TRUE;
}

static void set_labels(NpuSelection *self, const gchar *text) {
  g_free(self->labels_text);
  g_strfreev(self->labels);
  self->labels_text = g_strdup(text);
  self->labels = text && *text ? g_strsplit(text, ",", -1) : NULL;
  for (GStrv label = self->labels; label && *label; label++)
    g_strstrip(*label);
}

void npu_selection_set_property(NpuSelection *self, GstElement *element, guint id,
                                const GValue *value, GParamSpec *pspec) {
  GST_OBJECT_LOCK(element);
  switch (id) {
  case PROP_INTERVAL:
    self->interval = g_value_get_uint(value);
    break;
  case PROP_TRACK_INTERVAL:
    self->track_interval = g_value_get_uint(value);
    break;
  case PROP_MOTION:
    self->least_motion = g_value_get_double(value);
    break;
  case PROP_MOTION_REFRESH:
    self->refresh_ms = g_value_get_uint(value);
    break;
  case PROP_OPERATE_ON:
    self->operate_on = g_value_get_enum(value);
    break;
  case PROP_FILTER_LABELS:
    set_labels(self, g_value_get_string(value));
    break;
  case PROP_MIN_SIZE:
    self->min_size = g_value_get_uint(value);
    break;
  case PROP_REGIONS:
    g_free(self->fixed_text);
    g_clear_pointer(&self->fixed, g_array_unref);
    self->fixed_text = g_value_dup_string(value);
    break;
  case PROP_SLICE_SIZE:
    self->slice_size = g_value_get_uint(value);
    break;
  case PROP_SLICE_OVERLAP:
    self->slice_overlap = g_value_get_double(value);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(element, id, pspec);
  }
  GST_OBJECT_UNLOCK(element);
}

void npu_selection_get_property(NpuSelection *self, GstElement *element, guint id, GValue *value,
                                GParamSpec *pspec) {
  GST_OBJECT_LOCK(element);
  switch (id) {
  case PROP_INTERVAL:
    g_value_set_uint(value, self->interval);
    break;
  case PROP_TRACK_INTERVAL:
    g_value_set_uint(value, self->track_interval);
    break;
  case PROP_MOTION:
    g_value_set_double(value, self->least_motion);
    break;
  case PROP_MOTION_REFRESH:
    g_value_set_uint(value, self->refresh_ms);
    break;
  case PROP_OPERATE_ON:
    g_value_set_enum(value, self->operate_on);
    break;
  case PROP_FILTER_LABELS:
    g_value_set_string(value, self->labels_text);
    break;
  case PROP_MIN_SIZE:
    g_value_set_uint(value, self->min_size);
    break;
  case PROP_REGIONS:
    g_value_set_string(value, self->fixed_text);
    break;
  case PROP_SLICE_SIZE:
    g_value_set_uint(value, self->slice_size);
    break;
  case PROP_SLICE_OVERLAP:
    g_value_set_double(value, self->slice_overlap);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(element, id, pspec);
  }
  GST_OBJECT_UNLOCK(element);
}

void npu_selection_install_properties(GObjectClass *klass) {
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING;
  GParamSpec *pspecs[] = {
      [PROP_INTERVAL] =
          g_param_spec_uint("interval", "Interval",
                            "Infer on every Nth frame, and pass the others on without results", 1,
                            G_MAXUINT, 1, flags),
      [PROP_TRACK_INTERVAL] = g_param_spec_uint(
          "track-interval", "Track interval",
          "Infer on a tracked object every Nth frame, and repeat its answer between (0: only once)",
          0, G_MAXUINT, 1, flags),
      [PROP_MOTION] = g_param_spec_double("motion", "Motion",
                                          "Repeat the last results until this share of the picture "
                                          "has changed, such as 0.005 (0: always infer)",
                                          0, 1, 0, flags),
      [PROP_MOTION_REFRESH] = g_param_spec_uint(
          "motion-refresh", "Motion refresh",
          "Milliseconds of video after which a still picture is inferred on again (0: never)", 0,
          G_MAXUINT, DEFAULT_REFRESH_MS, flags),
      [PROP_OPERATE_ON] = g_param_spec_enum(
          "operate-on", "Operate on", "What the model is shown",
          g_enum_register_static("GstNpuOperateOn", operate_on_values), OPERATE_ON_AUTO, flags),
      [PROP_FILTER_LABELS] = g_param_spec_string(
          "filter-labels", "Filter labels",
          "Operate only on detections with these labels, separated by commas", NULL, flags),
      [PROP_MIN_SIZE] =
          g_param_spec_uint("min-size", "Minimum size",
                            "Operate only on detections at least this many pixels wide and high", 0,
                            G_MAXUINT16, 0, flags),
      [PROP_REGIONS] = g_param_spec_string(
          "regions", "Regions", "Fixed regions to operate on, as \"X,Y,WIDTH,HEIGHT;...\"", NULL,
          flags),
      [PROP_SLICE_SIZE] = g_param_spec_uint(
          "slice-size", "Slice size",
          "Also operate on square slices with sides of this many pixels (0: none)", 0, G_MAXUINT16,
          0, flags),
      [PROP_SLICE_OVERLAP] = g_param_spec_double(
          "slice-overlap", "Slice overlap", "The least share of a slice that its neighbour covers",
          0, 0.9, DEFAULT_SLICE_OVERLAP, flags),
  };

  for (guint id = 1; id < G_N_ELEMENTS(pspecs); id++)
    g_object_class_install_property(klass, id, pspecs[id]);
}

void npu_selection_init(NpuSelection *self) {
  *self = (NpuSelection){
      .regions = g_array_new(FALSE, FALSE, sizeof(NpuRegion)),
      .after_detector = TRUE,
      .answers = npu_answers_new(),
      .interval = 1,
      .track_interval = 1,
      .refresh_ms = DEFAULT_REFRESH_MS,
      .slice_overlap = DEFAULT_SLICE_OVERLAP,
  };
}

void npu_selection_clear(NpuSelection *self) {
  g_clear_pointer(&self->regions, g_array_unref);
  g_clear_pointer(&self->earlier, npu_result_unref);
  g_clear_pointer(&self->parents, g_array_unref);
  g_clear_pointer(&self->fixed, g_array_unref);
  g_clear_pointer(&self->fixed_text, g_free);
  g_clear_pointer(&self->carried, g_array_unref);
  g_clear_pointer(&self->answers, g_hash_table_unref);
  npu_motion_clear(&self->motion);
  set_labels(self, NULL);
}
