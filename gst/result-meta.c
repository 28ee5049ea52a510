#include "gst/result-meta.h"

#include "gst/interop/roi.h"
#include "gst/result-move.h"
#include "runtime/result/result.h"

typedef struct {
  GstMeta meta;
  NpuResult *result;
  NpuRect picture; /* the part of the buffer that the result's pixels count from */
  GSList *cropped; /* Cropped: the result under each later crop meta that was asked about */
} NpuResultMeta;

typedef struct {
  NpuRect picture;
  NpuResult *result;
} Cropped;

/* Guards every meta's @cropped, since readers share a buffer. */
G_LOCK_DEFINE_STATIC(cropped);

static void cropped_free(gpointer data) {
  npu_result_unref(((Cropped *)data)->result);
  g_free(data);
}

static gboolean init_meta(GstMeta *meta, gpointer params, GstBuffer *buffer) {
  ((NpuResultMeta *)meta)->result = NULL;
  ((NpuResultMeta *)meta)->cropped = NULL;
  return TRUE;
}

static void free_meta(GstMeta *meta, GstBuffer *buffer) {
  g_clear_pointer(&((NpuResultMeta *)meta)->result, npu_result_unref);
  g_clear_slist(&((NpuResultMeta *)meta)->cropped, cropped_free);
}

static const GstMetaInfo *get_info(void);

static NpuResultMeta *find_meta(GstBuffer *buffer) {
  return (NpuResultMeta *)gst_buffer_get_meta(buffer, get_info()->api);
}

/* The meta is added anew, to come after the ROI and analytics metas that were made from it. An
 * element then transforms those first, and follow() can put right what that has left. */
static void set_meta(GstBuffer *buffer, NpuResult *result, NpuRect picture) {
  NpuResultMeta *old = find_meta(buffer);
  NpuResultMeta *meta = (NpuResultMeta *)gst_buffer_add_meta(buffer, get_info(), NULL);

  npu_result_seal(result);
  meta->result = npu_result_ref(result);
  meta->picture = picture;
  if (old)
    gst_buffer_remove_meta(buffer, &old->meta);
}

/* Takes @result, which may be NULL. GStreamer's own transforms lose a region's params, ignore
 * borders before 1.28, and leave analytics boxes outside a crop. */
static gboolean follow(GstBuffer *to, GstBuffer *from, NpuResult *result, const GstVideoInfo *out) {
  NpuRect picture = {0, 0, out->width, out->height};

  npu_roi_remove_moved(to, from);
  npu_export(to, result, picture);
  if (!result)
    return FALSE;
  set_meta(to, result, picture);
  npu_result_unref(result);
  return TRUE;
}

static gboolean scale_meta(GstBuffer *to, GstBuffer *from, const GstVideoMetaTransform *scale) {
  const NpuResult *result =
      npu_result_meta_get(from, scale->in_info->width, scale->in_info->height);

  return follow(to, from, result ? npu_result_scale(result, scale) : NULL, scale->out_info);
}

#if GST_CHECK_VERSION(1, 28, 0)
/* A compositor calls this for each of its inputs, with one output. */
static gboolean place_meta(GstBuffer *to, GstBuffer *from,
                           const GstVideoMetaTransformMatrix *transform) {
  const NpuResultMeta *others = find_meta(to);
  const NpuResult *result =
      npu_result_meta_get(from, transform->in_info->width, transform->in_info->height);
  g_autoptr(NpuResult) placed = result ? npu_result_place(result, transform) : NULL;

  if (!others)
    return follow(to, from, g_steal_pointer(&placed), transform->out_info);
  return follow(to, from,
                placed ? npu_result_join(others->result, placed) : npu_result_ref(others->result),
                transform->out_info);
}
#endif

static gboolean transform_meta(GstBuffer *to, GstMeta *meta, GstBuffer *from, GQuark type,
                               gpointer data) {
  const NpuResultMeta *found = (NpuResultMeta *)meta;

  if (GST_VIDEO_META_TRANSFORM_IS_SCALE(type))
    return scale_meta(to, from, data);
#if GST_CHECK_VERSION(1, 28, 0)
  if (GST_VIDEO_META_TRANSFORM_IS_MATRIX(type))
    return place_meta(to, from, data);
#endif
  if (!GST_META_TRANSFORM_IS_COPY(type))
    return FALSE;
  set_meta(to, found->result, found->picture);
  return TRUE;
}

static gpointer register_meta(gpointer unused) {
  static const gchar *tags[] = {GST_META_TAG_VIDEO_STR, GST_META_TAG_VIDEO_SIZE_STR,
                                GST_META_TAG_VIDEO_ORIENTATION_STR, NULL};

  return (gpointer)gst_meta_register(gst_meta_api_type_register("NpuResultMetaAPI", tags),
                                     "NpuResultMeta", sizeof(NpuResultMeta), init_meta, free_meta,
                                     transform_meta);
}

static const GstMetaInfo *get_info(void) {
  static GOnce once = G_ONCE_INIT;

  return g_once(&once, register_meta, NULL);
}

NpuRect npu_picture_locate(GstBuffer *buffer, gint width, gint height) {
  const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta(buffer);
  const GstVideoMeta *video = crop ? gst_buffer_get_video_meta(buffer) : NULL;

  if (video && crop->width == (guint)width && crop->height == (guint)height &&
      (guint64)crop->x + crop->width <= video->width &&
      (guint64)crop->y + crop->height <= video->height)
    return (NpuRect){(gint)crop->x, (gint)crop->y, width, height};
  return (NpuRect){0, 0, width, height};
}

void npu_result_meta_set(GstBuffer *buffer, NpuResult *result, gint width, gint height) {
  NpuRect picture = npu_picture_locate(buffer, width, height);

  npu_export(buffer, result, picture);
  set_meta(buffer, result, picture);
}

void npu_gst_buffer_set_result(GstBuffer *buffer, const NpuResult *result, gint width,
                               gint height) {
  g_return_if_fail(GST_IS_BUFFER(buffer) && gst_buffer_is_writable(buffer));
  g_return_if_fail(result && width > 0 && height > 0);

  g_autoptr(NpuResult) copy = npu_result_copy_mapped(
      result, &(NpuMapping){.scale_x = 1, .scale_y = 1, .width = width, .height = height});
  if (copy->detections)
    npu_result_sort_detections(copy);
  npu_result_meta_set(buffer, copy, width, height);
}

static NpuResult *get_cropped(NpuResultMeta *meta, NpuRect picture) {
  Cropped *found = NULL;

  G_LOCK(cropped);
  for (GSList *link = meta->cropped; link && !found; link = link->next)
    found = npu_rect_equal(((Cropped *)link->data)->picture, picture) ? link->data : NULL;
  if (!found) {
    NpuMapping mapping = {1,
                          1,
                          meta->picture.x - picture.x,
                          meta->picture.y - picture.y,
                          picture.width,
                          picture.height};

    found = g_new(Cropped, 1);
    *found = (Cropped){picture, npu_result_copy_mapped(meta->result, &mapping)};
    npu_result_seal(found->result);
    meta->cropped = g_slist_prepend(meta->cropped, found);
  }
  G_UNLOCK(cropped);
  return found->result;
}

NpuResult *npu_result_meta_get(GstBuffer *buffer, gint width, gint height) {
  NpuResultMeta *meta = find_meta(buffer);

  if (!meta)
    return NULL;

  NpuRect picture = npu_picture_locate(buffer, width, height);
  if (npu_rect_equal(picture, meta->picture))
    return meta->result;

  const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta(buffer);
  gboolean cropped =
      crop && npu_rect_equal(picture, (NpuRect){(gint)crop->x, (gint)crop->y, (gint)crop->width,
                                                (gint)crop->height});
  return cropped ? get_cropped(meta, picture) : NULL;
}

NpuResult *npu_gst_buffer_get_result(GstBuffer *buffer) {
  g_return_val_if_fail(GST_IS_BUFFER(buffer), NULL);

  const NpuResultMeta *meta = find_meta(buffer);
  const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta(buffer);
  NpuResult *result = meta ? meta->result : NULL;

  if (result && crop)
    result = npu_result_meta_get(buffer, (gint)crop->width, (gint)crop->height);
  return result && !npu_result_is_blank(result) ? result : NULL;
}
