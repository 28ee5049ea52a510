#include "gst/stage/source-meta.h"

typedef struct {
  GstMeta meta;
  NpuSource source;
} NpuSourceMeta;

static gboolean init_meta(GstMeta *meta, gpointer params, GstBuffer *buffer) {
  ((NpuSourceMeta *)meta)->source = (NpuSource){0};
  return TRUE;
}

static void free_meta(GstMeta *meta, GstBuffer *buffer) {
  NpuSource *source = &((NpuSourceMeta *)meta)->source;

  gst_clear_buffer(&source->frame);
  g_clear_pointer(&source->earlier, npu_result_unref);
  g_clear_pointer(&source->answers, g_array_unref);
  g_clear_pointer(&source->parents, g_array_unref);
  g_free(source->items);
}

static gboolean transform_meta(GstBuffer *to, GstMeta *meta, GstBuffer *from, GQuark type,
                               gpointer data) {
  if (!GST_META_TRANSFORM_IS_COPY(type) || ((GstMetaTransformCopy *)data)->region)
    return FALSE;
  npu_source_meta_add(to, &((NpuSourceMeta *)meta)->source);
  return TRUE;
}

static gpointer register_meta(gpointer unused) {
  static const gchar *tags[] = {NULL};

  GType api_type = gst_meta_api_type_register("NpuSourceMetaAPI", tags);
  return (gpointer)gst_meta_register(api_type, "NpuSourceMeta", sizeof(NpuSourceMeta), init_meta,
                                     free_meta, transform_meta);
}

static const GstMetaInfo *get_info(void) {
  static GOnce once = G_ONCE_INIT;

  return g_once(&once, register_meta, NULL);
}

void npu_source_meta_add(GstBuffer *tensors, const NpuSource *source) {
  NpuSourceMeta *meta = (NpuSourceMeta *)gst_buffer_add_meta(tensors, get_info(), NULL);

  meta->source = *source;
  meta->source.items = g_memdup2(source->items, source->n_items * sizeof *source->items);
  gst_buffer_ref(source->frame);
  if (source->earlier)
    npu_result_ref(source->earlier);
  if (source->answers)
    g_array_ref(source->answers);
  if (source->parents)
    g_array_ref(source->parents);
}

const NpuSource *npu_source_meta_get(GstBuffer *tensors) {
  const NpuSourceMeta *meta = (NpuSourceMeta *)gst_buffer_get_meta(tensors, get_info()->api);

  return meta ? &meta->source : NULL;
}

gboolean npu_source_is_skipped(GstBuffer *tensors) {
  const NpuSource *source = npu_source_meta_get(tensors);

  return source && !source->n_items;
}

GstBuffer *npu_source_skip(GstBuffer *tensors) {
  const NpuSource *source = npu_source_meta_get(tensors);
  GstBuffer *empty = gst_buffer_new();

  gst_buffer_copy_into(empty, tensors, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  GST_BUFFER_FLAG_SET(empty, GST_BUFFER_FLAG_GAP);
  if (source) {
    NpuSource skipped = *source;

    skipped.n_items = 0;
    npu_source_meta_add(empty, &skipped);
  }
  return empty;
}
