/* The decoders write straight into a pool that can pad its frames. But they keep a reference frame
 * mapped for writing, so GStreamer copies its pixels when it makes the buffer writable to stamp it.
 * A copy of one of these buffers is a read-only view, which keeps the frame out of the pool. */
#include "gst/source/libav-pool.h"

#include <gst/video/video.h>

typedef GstVideoBufferPool GstNpuLibavPool;
typedef GstVideoBufferPoolClass GstNpuLibavPoolClass;

static GType gst_npu_libav_pool_get_type(void);

G_DEFINE_TYPE(GstNpuLibavPool, gst_npu_libav_pool, GST_TYPE_VIDEO_BUFFER_POOL)

/* The memory is the system's, whose address stays valid after it is unmapped. */
static GstMiniObject *make_view(const GstMiniObject *object) {
  GstBuffer *frame = (GstBuffer *)object;
  GstMapInfo map;

  if (!gst_buffer_map(frame, &map, GST_MAP_READ))
    return GST_MINI_OBJECT(gst_buffer_copy_deep(frame));

  GstBuffer *view =
      gst_buffer_new_wrapped_full(GST_MEMORY_FLAG_READONLY, map.data, map.size, 0, map.size,
                                  gst_buffer_ref(frame), (GDestroyNotify)gst_buffer_unref);
  gst_buffer_unmap(frame, &map);
  gst_buffer_copy_into(view, frame, GST_BUFFER_COPY_METADATA, 0, -1);

  /* That leaves out any meta that describes memory. */
  GstVideoMeta *meta = gst_buffer_get_video_meta(frame);
  if (meta && !gst_buffer_get_video_meta(view))
    gst_buffer_add_video_meta_full(view, meta->flags, meta->format, meta->width, meta->height,
                                   meta->n_planes, meta->offset, meta->stride);
  return GST_MINI_OBJECT(view);
}

static GstFlowReturn alloc_buffer(GstBufferPool *pool, GstBuffer **buffer,
                                  GstBufferPoolAcquireParams *params) {
  GstFlowReturn flow =
      GST_BUFFER_POOL_CLASS(gst_npu_libav_pool_parent_class)->alloc_buffer(pool, buffer, params);

  if (flow == GST_FLOW_OK)
    GST_MINI_OBJECT(*buffer)->copy = make_view;
  return flow;
}

static void gst_npu_libav_pool_class_init(GstNpuLibavPoolClass *klass) {
  GST_BUFFER_POOL_CLASS(klass)->alloc_buffer = alloc_buffer;
}

static void gst_npu_libav_pool_init(GstNpuLibavPool *self) {
}

GstBufferPool *npu_libav_pool_new(void) {
  return gst_object_ref_sink(g_object_new(gst_npu_libav_pool_get_type(), NULL));
}
