#include "gst/video/output.h"

#include "gst/stage/report.h"
#include "gst/video/dmabuf.h"
#include "gst/video/frame.h"
#include "runtime/base/private.h"

void npu_video_output_clear(NpuVideoOutput *self) {
  if (self->pool)
    gst_buffer_pool_set_active(self->pool, FALSE);
  gst_clear_object(&self->pool);
  self->asked = FALSE;
}

gboolean npu_video_output_set_caps(NpuVideoOutput *self, const GstCaps *caps, GError **error) {
  npu_video_output_clear(self);
  self->is_dmabuf = npu_dmabuf_has_feature(caps, 0);
  return npu_frame_read_caps(&self->info, caps) ||
         npu_fail(error, NPU_ERROR_INVALID, "the tensors' caps describe no whole source video");
}

static void ask_consumer(NpuVideoOutput *self, GstPad *pad) {
  g_autoptr(GstCaps) caps = gst_video_info_to_caps(&self->info);
  g_autoptr(GstQuery) query = gst_query_new_allocation(caps, FALSE);

  npu_video_output_clear(self);
  gst_pad_peer_query(pad, query);
  self->asked = TRUE;
  if (gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL))
    return;

  NPU_LOG(INFO, GST_PAD_PARENT(pad), "copies padded frames, since downstream takes no video meta");
  self->pool = gst_video_buffer_pool_new();
  GstStructure *config = gst_buffer_pool_get_config(self->pool);
  gst_buffer_pool_config_set_params(config, caps, (guint)self->info.size, 0, 0);
  gst_buffer_pool_set_config(self->pool, config);
  gst_buffer_pool_set_active(self->pool, TRUE);
}

GstBuffer *npu_video_output_prepare(NpuVideoOutput *self, GstPad *pad, GstBuffer *frame,
                                    GError **error) {
  if (self->is_dmabuf || npu_frame_is_plain(frame, &self->info))
    return gst_buffer_make_writable(frame);
  if (gst_pad_check_reconfigure(pad) || !self->asked)
    ask_consumer(self, pad);
  if (!self->pool)
    return gst_buffer_make_writable(frame);

  g_autoptr(GstBuffer) original = frame;
  g_autoptr(GstBuffer) copy = NULL;
  if (gst_buffer_pool_acquire_buffer(self->pool, &copy, NULL) != GST_FLOW_OK) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_LIMIT, "no memory for a copy of the frame");
    return NULL;
  }
  return npu_frame_copy_plain(original, &self->info, copy, error) ? g_steal_pointer(&copy) : NULL;
}
