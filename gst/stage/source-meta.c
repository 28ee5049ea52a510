#include "gst/stage/source-meta.h"

static GType api_type;

static gboolean init_meta(GstMeta *meta, gpointer params, GstBuffer *buffer) {
  ((NpuSourceMeta *)meta)->frame = NULL;
  return TRUE;
}

static void free_meta(GstMeta *meta, GstBuffer *buffer) {
  gst_clear_buffer(&((NpuSourceMeta *)meta)->frame);
}

static gboolean transform_meta(GstBuffer *to, GstMeta *meta, GstBuffer *from, GQuark type,
                               gpointer data) {
  const NpuSourceMeta *source = (NpuSourceMeta *)meta;

  if (!GST_META_TRANSFORM_IS_COPY(type) || ((GstMetaTransformCopy *)data)->region)
    return FALSE;
  npu_source_meta_add(to, source->frame, &source->preprocess);
  return TRUE;
}

static gpointer register_meta(gpointer unused) {
  static const gchar *tags[] = {NULL};

  api_type = gst_meta_api_type_register("NpuSourceMetaAPI", tags);
  return (gpointer)gst_meta_register(api_type, "NpuSourceMeta", sizeof(NpuSourceMeta), init_meta,
                                     free_meta, transform_meta);
}

static const GstMetaInfo *get_info(void) {
  static GOnce once = G_ONCE_INIT;

  return g_once(&once, register_meta, NULL);
}

void npu_source_meta_add(GstBuffer *tensors, GstBuffer *frame,
                         const NpuPreprocessMeta *preprocess) {
  NpuSourceMeta *meta = (NpuSourceMeta *)gst_buffer_add_meta(tensors, get_info(), NULL);

  meta->frame = gst_buffer_ref(frame);
  meta->preprocess = *preprocess;
}

const NpuSourceMeta *npu_source_meta_get(GstBuffer *tensors) {
  return (NpuSourceMeta *)gst_buffer_get_meta(tensors, get_info()->api);
}
