/* Stages that keep their tensors, and their source's frames, in memory with descriptors. */
#include <gst/allocators/allocators.h>
#include <npu/buffer.h>
#include <unistd.h>

#include "tests/elements/rig.h"

START_TEST(tensors_come_in_a_memfd) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness = rig_harness("npuprocesscvu manifest=%s memory=memfd", manifest);

  rig_set_size(harness, 64, 64);
  g_autoptr(GstBuffer) tensor =
      gst_harness_push_and_pull(harness, rig_frame(64, 64, 0, (Area){1, 0, 1, 1}, RED));
  GstMemory *memory = gst_buffer_peek_memory(tensor, 0);
  ck_assert(gst_is_fd_memory(memory) && !gst_is_dmabuf_memory(memory));

  g_autoptr(NpuBuffer) view = npu_buffer_import(gst_fd_memory_get_fd(memory), 0, NULL);
  const gfloat *reds = npu_buffer_get_data(view);
  ck_assert(reds[0] == 0 && reds[1] == 1 && reds[2] == 0);
  g_autoptr(GstBuffer) part = gst_buffer_copy_region(tensor, GST_BUFFER_COPY_MEMORY, 4, 4);
  ck_assert_int_eq(gst_buffer_memcmp(part, 0, &(gfloat){1}, 4), 0);
}
END_TEST

START_TEST(a_whole_chain_runs_in_memfds) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness = rig_harness(
      "npuprocesscvu manifest=%s memory=memfd ! npuprocessmla memory=memfd ! npuboxdecode",
      manifest);

  rig_set_size(harness, 64, 64);
  for (guint i = 0; i < 8; i++) {
    g_autoptr(GstBuffer) frame = gst_harness_push_and_pull(harness, rig_numbered_frame(i));
    rig_assert_numbered(frame, i);
  }
}
END_TEST

START_TEST(upstream_is_offered_the_memory) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness =
      rig_harness("videoconvert ! video/x-raw,format=NV12 ! npuprocesscvu manifest=%s memory=%s ! "
                  "npuprocessmla ! npuboxdecode",
                  manifest, _i ? "memfd" : "host");

  rig_set_size(harness, 64, 64);
  g_autoptr(GstBuffer) frame = gst_harness_push_and_pull(harness, rig_numbered_frame(5));
  rig_assert_numbered(frame, 5);
  ck_assert_int_eq(gst_is_fd_memory(gst_buffer_peek_memory(frame, 0)), _i);
}
END_TEST

START_TEST(a_kind_that_the_machine_lacks_is_an_error) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autofree gchar *error = rig_launch("videotestsrc num-buffers=2 ! npuprocesscvu manifest=%s "
                                       "memory=dmabuf ! npuprocessmla ! fakesink",
                                       manifest);

  if (access("/dev/dma_heap/system", R_OK) == 0 || access("/dev/udmabuf", R_OK | W_OK) == 0)
    ck_assert_pstr_eq(error, NULL);
  else
    assert_contains(error, "gives no dma-buf memory");
}
END_TEST

/* The test machines have no dma-buf, so a memfd stands in for one. Its rows are padded. */
static GstBuffer *dmabuf_frame(GstVideoFormat meta_format) {
  g_autoptr(GstAllocator) allocator = gst_dmabuf_allocator_new();
  g_autoptr(NpuBuffer) block = npu_buffer_new(NPU_MEMORY_MEMFD, (gsize)256 * 64, NULL);
  GstBuffer *frame = gst_buffer_new();

  gst_buffer_append_memory(
      frame, gst_dmabuf_allocator_alloc(allocator, dup(npu_buffer_get_fd(block)), (gsize)256 * 64));
  gst_buffer_add_video_meta_full(frame, 0, meta_format, 64, 64, 1, (gsize[4]){0}, (gint[4]){256});
  rig_paint(frame, 64, (Area){16, 32, 16, 16}, RED);
  return frame;
}

#define DMABUF "video/x-raw(memory:DMABuf),width=64,height=64,framerate=25/1,"

static const struct {
  const gchar *caps;
  GstVideoFormat meta_format;
} dmabufs[] = {
    {DMABUF "format=RGB", GST_VIDEO_FORMAT_RGB},
#if GST_CHECK_VERSION(1, 24, 0)
    {DMABUF "format=DMA_DRM,drm-format=BG24", GST_VIDEO_FORMAT_RGB},
    {DMABUF "format=DMA_DRM,drm-format=BG24", GST_VIDEO_FORMAT_DMA_DRM},
#endif
};

START_TEST(a_linear_dmabuf_is_read_and_passed_on_uncopied) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness = rig_harness("npuinfer manifest=%s ! nputrack", manifest);
  g_autoptr(GstCaps) caps = gst_caps_from_string(dmabufs[_i].caps);
  GstBuffer *frame = dmabuf_frame(dmabufs[_i].meta_format);
  const GstMemory *memory = gst_buffer_peek_memory(frame, 0);

  gst_harness_set_src_caps_str(harness, dmabufs[_i].caps);

  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, frame);
  g_autoptr(GstCaps) given = gst_pad_get_current_caps(harness->sinkpad);
  rig_assert_detection(npu_gst_buffer_get_result(out), 0, "red", (Area){16, 32, 16, 16});
  ck_assert_ptr_eq(gst_buffer_peek_memory(out, 0), memory);
  ck_assert(gst_caps_is_equal(given, caps));
}
END_TEST

static gboolean chooses_dmabuf(const gchar *tail, const gchar *offer) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness = rig_harness("npuinfer manifest=%s ! %s", manifest, tail);
  g_autoptr(GstCaps) filter = gst_caps_from_string(offer);
  g_autoptr(GstCaps) answer = gst_pad_peer_query_caps(harness->srcpad, filter);
  g_autoptr(GstCaps) dmabuf = gst_caps_from_string("video/x-raw(memory:DMABuf)");

  return gst_caps_can_intersect(answer, dmabuf);
}

START_TEST(a_dmabuf_is_declined_unless_it_is_known_or_stated_to_be_linear) {
  ck_assert(chooses_dmabuf("npujson", DMABUF "format=NV12"));
  ck_assert(!chooses_dmabuf("npujson", DMABUF "format=NV12; video/x-raw,format=NV12"));
  ck_assert(!chooses_dmabuf("npuoverlay", DMABUF "format=NV12"));
#if GST_CHECK_VERSION(1, 24, 0)
  static const GstVideoFormat formats[] = {
      GST_VIDEO_FORMAT_NV12, GST_VIDEO_FORMAT_NV21, GST_VIDEO_FORMAT_I420, GST_VIDEO_FORMAT_YV12,
      GST_VIDEO_FORMAT_YUY2, GST_VIDEO_FORMAT_UYVY, GST_VIDEO_FORMAT_Y42B, GST_VIDEO_FORMAT_Y444,
      GST_VIDEO_FORMAT_RGB,  GST_VIDEO_FORMAT_BGR,  GST_VIDEO_FORMAT_RGBx, GST_VIDEO_FORMAT_BGRx,
      GST_VIDEO_FORMAT_xRGB, GST_VIDEO_FORMAT_xBGR, GST_VIDEO_FORMAT_RGBA, GST_VIDEO_FORMAT_BGRA,
      GST_VIDEO_FORMAT_ARGB, GST_VIDEO_FORMAT_ABGR, GST_VIDEO_FORMAT_GRAY8};

  for (gsize i = 0; i < G_N_ELEMENTS(formats); i++) {
    g_autofree gchar *name =
        gst_video_dma_drm_fourcc_to_string(gst_video_dma_drm_fourcc_from_format(formats[i]), 0);
    g_autofree gchar *offer =
        g_strdup_printf(DMABUF "format=DMA_DRM,drm-format=\"%s\"; video/x-raw", name);

    ck_assert_msg(chooses_dmabuf("npujson", offer), "%s", name);
  }
  ck_assert(!chooses_dmabuf("npujson", DMABUF "format=DMA_DRM,drm-format=NV12:0x0100000000000002"));
#endif
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("memory");

  tcase_add_test(tcase, tensors_come_in_a_memfd);
  tcase_add_test(tcase, a_whole_chain_runs_in_memfds);
  tcase_add_loop_test(tcase, upstream_is_offered_the_memory, 0, 2);
  tcase_add_test(tcase, a_kind_that_the_machine_lacks_is_an_error);
  tcase_add_loop_test(tcase, a_linear_dmabuf_is_read_and_passed_on_uncopied, 0,
                      G_N_ELEMENTS(dmabufs));
  tcase_add_test(tcase, a_dmabuf_is_declined_unless_it_is_known_or_stated_to_be_linear);
  return rig_run("memory", tcase);
}
