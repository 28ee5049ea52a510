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

int main(void) {
  TCase *tcase = tcase_create("memory");

  tcase_add_test(tcase, tensors_come_in_a_memfd);
  tcase_add_test(tcase, a_whole_chain_runs_in_memfds);
  tcase_add_loop_test(tcase, upstream_is_offered_the_memory, 0, 2);
  tcase_add_test(tcase, a_kind_that_the_machine_lacks_is_an_error);
  return rig_run("memory", tcase);
}
