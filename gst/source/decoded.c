#include "gst/source/decoded.h"

#include <sys/mman.h>

#define HUGE_PAGE ((gsize)2 << 20)

GST_DEBUG_CATEGORY(npu_src_debug);

void npu_decoded_clear(NpuDecoded *self) {
  gst_clear_buffer(&self->buffer);
  gst_clear_caps(&self->caps);
}

GstVideoOrientationMethod npu_turn_from_exif(guint orientation) {
  static const GstVideoOrientationMethod turns[] = {
      GST_VIDEO_ORIENTATION_IDENTITY, GST_VIDEO_ORIENTATION_IDENTITY, GST_VIDEO_ORIENTATION_HORIZ,
      GST_VIDEO_ORIENTATION_180,      GST_VIDEO_ORIENTATION_VERT,     GST_VIDEO_ORIENTATION_UL_LR,
      GST_VIDEO_ORIENTATION_90R,      GST_VIDEO_ORIENTATION_UR_LL,    GST_VIDEO_ORIENTATION_90L,
  };

  return turns[orientation < G_N_ELEMENTS(turns) ? orientation : 0];
}

static guint get_buffer_size(GstBufferPool *pool) {
  g_autoptr(GstStructure) config = gst_buffer_pool_get_config(pool);
  guint size = 0;

  gst_buffer_pool_config_get_params(config, NULL, &size, NULL, NULL);
  return size;
}

/* Without them, the first use of a 12-megapixel frame takes 9,000 page faults. */
static void ask_for_huge_pages(GstBuffer *buffer) {
  GstMapInfo map;

  if (!gst_buffer_map(buffer, &map, GST_MAP_READ))
    return;

  gsize skipped = -(guintptr)map.data % HUGE_PAGE;
  if (map.size >= skipped + HUGE_PAGE)
    madvise(map.data + skipped, (map.size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
  gst_buffer_unmap(buffer, &map);
}

GstBuffer *npu_frame_pool_acquire(GstBufferPool **pool, gsize size) {
  GstBuffer *buffer = NULL;

  if (*pool && get_buffer_size(*pool) < size)
    npu_frame_pool_clear(pool);
  if (!*pool) {
    *pool = gst_buffer_pool_new();

    GstStructure *config = gst_buffer_pool_get_config(*pool);
    gst_buffer_pool_config_set_params(config, NULL, (guint)size, 0, 0);
    gst_buffer_pool_set_config(*pool, config);
    gst_buffer_pool_set_active(*pool, TRUE);
  }
  gst_buffer_pool_acquire_buffer(*pool, &buffer, NULL);
  gst_buffer_set_size(buffer, (gssize)size);
  ask_for_huge_pages(buffer);
  return buffer;
}

void npu_frame_pool_clear(GstBufferPool **pool) {
  if (*pool)
    gst_buffer_pool_set_active(*pool, FALSE);
  gst_clear_object(pool);
}
