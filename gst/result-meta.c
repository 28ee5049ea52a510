#include "gst/result-meta.h"

#include <gst/video/video.h>

#include "runtime/decode/result.h"

typedef struct {
  GstMeta meta;
  NpuResult *result;
  gint width, height;
} NpuResultMeta;

static gboolean init_meta(GstMeta *meta, gpointer params, GstBuffer *buffer) {
  ((NpuResultMeta *)meta)->result = NULL;
  return TRUE;
}

static void free_meta(GstMeta *meta, GstBuffer *buffer) {
  g_clear_pointer(&((NpuResultMeta *)meta)->result, npu_result_unref);
}

static gboolean scale_meta(GstBuffer *to, const NpuResultMeta *meta,
                           const GstVideoMetaTransform *scale) {
  if (scale->in_info->width != meta->width || scale->in_info->height != meta->height)
    return FALSE;

  NpuMapping mapping = {
      .scale_x = (gdouble)scale->out_info->width / meta->width,
      .scale_y = (gdouble)scale->out_info->height / meta->height,
      .width = scale->out_info->width,
      .height = scale->out_info->height,
  };
  g_autoptr(NpuResult) scaled = npu_result_copy_mapped(meta->result, &mapping);
  npu_result_meta_set(to, scaled, mapping.width, mapping.height);
  return TRUE;
}

static gboolean transform_meta(GstBuffer *to, GstMeta *meta, GstBuffer *from, GQuark type,
                               gpointer data) {
  const NpuResultMeta *found = (NpuResultMeta *)meta;

  if (GST_VIDEO_META_TRANSFORM_IS_SCALE(type))
    return scale_meta(to, found, data);
  if (!GST_META_TRANSFORM_IS_COPY(type))
    return FALSE;
  npu_result_meta_set(to, found->result, found->width, found->height);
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

void npu_result_meta_set(GstBuffer *buffer, NpuResult *result, gint width, gint height) {
  NpuResultMeta *meta = find_meta(buffer);

  if (!meta)
    meta = (NpuResultMeta *)gst_buffer_add_meta(buffer, get_info(), NULL);
  npu_result_ref(result);
  free_meta(&meta->meta, buffer);
  meta->result = result;
  meta->width = width;
  meta->height = height;
}

NpuResult *npu_result_meta_get(GstBuffer *buffer, gint width, gint height) {
  const NpuResultMeta *meta = find_meta(buffer);

  return meta && meta->width == width && meta->height == height ? meta->result : NULL;
}

NpuResult *npu_gst_buffer_get_result(GstBuffer *buffer) {
  g_return_val_if_fail(GST_IS_BUFFER(buffer), NULL);

  const NpuResultMeta *meta = find_meta(buffer);
  return meta ? meta->result : NULL;
}
