#include "gst/result-meta.h"

#include <gst/video/video.h>
#include <math.h>

#include "runtime/cascade/regions.h"
#include "runtime/decode/result.h"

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

static void set_meta(GstBuffer *buffer, NpuResult *result, NpuRect picture);

/* videoscale keeps the picture's shape by adding borders, or not, and does not say which. */
static gboolean keeps_shape(const GstVideoInfo *in, const GstVideoInfo *out) {
  gdouble aspect = (gdouble)in->width * in->par_n / ((gdouble)in->height * in->par_d);
  gdouble pixel = (gdouble)out->par_n / out->par_d;

  return !(fabs(out->height * aspect / pixel - out->width) > 1 &&
           fabs(out->width * pixel / aspect - out->height) > 1);
}

static gboolean scale_meta(GstBuffer *to, GstBuffer *from, const GstVideoMetaTransform *scale) {
  const GstVideoInfo *in = scale->in_info, *out = scale->out_info;
  const NpuResult *result = npu_result_meta_get(from, in->width, in->height);

  if (!result || !keeps_shape(in, out))
    return FALSE;

  NpuMapping mapping = {
      .scale_x = (gdouble)out->width / in->width,
      .scale_y = (gdouble)out->height / in->height,
      .width = out->width,
      .height = out->height,
  };
  g_autoptr(NpuResult) scaled = npu_result_copy_mapped(result, &mapping);
  set_meta(to, scaled, (NpuRect){0, 0, out->width, out->height});
  return TRUE;
}

static gboolean transform_meta(GstBuffer *to, GstMeta *meta, GstBuffer *from, GQuark type,
                               gpointer data) {
  const NpuResultMeta *found = (NpuResultMeta *)meta;

  if (GST_VIDEO_META_TRANSFORM_IS_SCALE(type))
    return scale_meta(to, from, data);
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

static NpuResultMeta *find_meta(GstBuffer *buffer) {
  return (NpuResultMeta *)gst_buffer_get_meta(buffer, get_info()->api);
}

static void set_meta(GstBuffer *buffer, NpuResult *result, NpuRect picture) {
  NpuResultMeta *meta = find_meta(buffer);

  if (!meta)
    meta = (NpuResultMeta *)gst_buffer_add_meta(buffer, get_info(), NULL);
  npu_result_ref(result);
  free_meta(&meta->meta, buffer);
  meta->result = result;
  meta->picture = picture;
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
  set_meta(buffer, result, npu_picture_locate(buffer, width, height));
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
