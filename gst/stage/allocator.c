#include "gst/stage/allocator.h"

#include <gst/allocators/allocators.h>
#include <gst/video/video.h>

/* G_DEFINE_QUARK would write its variable from any thread, with no order. */
static GQuark block_quark(void) {
  static gsize quark;

  if (g_once_init_enter(&quark))
    g_once_init_leave(&quark, g_quark_from_static_string("npu-block"));
  return (GQuark)quark;
}

GType npu_memory_kind_get_type(void) {
  static const GEnumValue values[] = {
      {NPU_MEMORY_HOST, "Ordinary memory", "host"},
      {NPU_MEMORY_MEMFD, "A sealed memfd, which another process can map", "memfd"},
      {NPU_MEMORY_DMABUF, "A dma-buf, from a dma-heap or udmabuf", "dmabuf"},
      {0},
  };
  static gsize type;

  if (g_once_init_enter(&type))
    g_once_init_leave(&type, g_enum_register_static("GstNpuMemoryKind", values));
  return type;
}

NpuBuffer *npu_allocator_get_block(GstMemory *memory) {
  return gst_mini_object_get_qdata(GST_MINI_OBJECT(memory->parent ? memory->parent : memory),
                                   block_quark());
}

static gpointer map_block(GstMemory *memory, GstMapInfo *info, gsize maxsize) {
  NpuBuffer *block = npu_allocator_get_block(memory);

  return npu_buffer_begin_access(block, NULL) ? npu_buffer_get_data(block) : NULL;
}

static void unmap_block(GstMemory *memory, GstMapInfo *info) {
  npu_buffer_end_access(npu_allocator_get_block(memory), NULL);
}

void npu_allocator_end_access(GstBuffer *buffer) {
  GstMemory *memory = gst_buffer_n_memory(buffer) ? gst_buffer_peek_memory(buffer, 0) : NULL;

  if (memory && GST_MEMORY_IS_READONLY(memory) && npu_allocator_get_block(memory))
    unmap_block(memory, NULL);
}

static GstMemory *wrap_fd(NpuBuffer *block, gsize offset, gsize size, GstMemoryFlags flags) {
  GstMemory *memory = gst_fd_allocator_alloc(npu_allocator_get(npu_buffer_get_kind(block)),
                                             npu_buffer_get_fd(block), npu_buffer_get_size(block),
                                             GST_FD_MEMORY_FLAG_DONT_CLOSE);

  gst_mini_object_set_qdata(GST_MINI_OBJECT(memory), block_quark(), npu_buffer_ref(block),
                            (GDestroyNotify)npu_buffer_unref);
  gst_memory_resize(memory, (gssize)offset, size);
  GST_MINI_OBJECT_FLAG_SET(memory, flags);
  return memory;
}

GstMemory *npu_allocator_wrap(NpuBuffer *block, gpointer data, gsize size) {
  if (npu_buffer_get_kind(block) != NPU_MEMORY_HOST)
    return wrap_fd(block, (guint8 *)data - (guint8 *)npu_buffer_get_data(block), size,
                   GST_MEMORY_FLAG_READONLY);
  return gst_memory_new_wrapped(GST_MEMORY_FLAG_READONLY, data, size, 0, size,
                                npu_buffer_ref(block), (GDestroyNotify)npu_buffer_unref);
}

/* A block is zeroed and starts on a page, which meets all that @params can ask. */
static GstMemory *allocate(GstAllocator *allocator, gsize size, GstAllocationParams *params) {
  NpuMemoryKind kind = GST_IS_DMABUF_ALLOCATOR(allocator) ? NPU_MEMORY_DMABUF : NPU_MEMORY_MEMFD;
  g_autoptr(NpuBuffer) block =
      npu_buffer_new(kind, MAX(params->prefix + size + params->padding, 1), NULL);

  return block ? wrap_fd(block, params->prefix, size, params->flags) : NULL;
}

static void class_init(gpointer klass, gpointer data) {
  GST_ALLOCATOR_CLASS(klass)->alloc = allocate;
}

static void instance_init(GTypeInstance *instance, gpointer klass) {
  GstAllocator *allocator = (GstAllocator *)instance;

  allocator->mem_map_full = map_block;
  allocator->mem_unmap_full = unmap_block;
  GST_OBJECT_FLAG_UNSET(allocator, GST_ALLOCATOR_FLAG_CUSTOM_ALLOC);
}

static GstAllocator *new_allocator(GType parent, const gchar *name) {
  GTypeQuery sizes;

  g_type_query(parent, &sizes);
  GType type = g_type_register_static_simple(parent, name, sizes.class_size, class_init,
                                             sizes.instance_size, instance_init, 0);
  GstAllocator *allocator = gst_object_ref_sink(g_object_new(type, NULL));
  GST_OBJECT_FLAG_SET(allocator, GST_OBJECT_FLAG_MAY_BE_LEAKED);
  return allocator;
}

GstAllocator *npu_allocator_get(NpuMemoryKind kind) {
  static GstAllocator *memfd, *dmabuf;

  if (g_once_init_enter(&memfd)) {
    dmabuf = new_allocator(GST_TYPE_DMABUF_ALLOCATOR, "GstNpuDmaBufAllocator");
    g_once_init_leave(&memfd, new_allocator(GST_TYPE_FD_ALLOCATOR, "GstNpuMemfdAllocator"));
  }
  return kind == NPU_MEMORY_DMABUF ? dmabuf : memfd;
}

gboolean npu_allocator_propose(GstQuery *query, NpuMemoryKind kind) {
  GstAllocationParams params = {0};

  if (kind == NPU_MEMORY_HOST)
    return FALSE;
  if (!gst_query_get_n_allocation_params(query))
    gst_query_add_allocation_param(query, NULL, &params);
  gst_query_parse_nth_allocation_param(query, 0, NULL, &params);
  gst_query_set_nth_allocation_param(query, 0, npu_allocator_get(kind), &params);
  return TRUE;
}

void npu_allocator_ask_for_frames(GstQuery *query, guint count) {
  GstVideoInfo info;
  GstCaps *caps;

  gst_query_parse_allocation(query, &caps, NULL);
  if (count && !gst_query_get_n_allocation_pools(query) && gst_video_info_from_caps(&info, caps))
    gst_query_add_allocation_pool(query, NULL, (guint)info.size, 0, 0);
  for (guint i = 0; i < gst_query_get_n_allocation_pools(query); i++) {
    g_autoptr(GstBufferPool) pool = NULL;
    guint size, min, max;

    gst_query_parse_nth_allocation_pool(query, i, &pool, &size, &min, &max);
    gst_query_set_nth_allocation_pool(query, i, pool, size, MIN(min + count, max ? max : G_MAXUINT),
                                      max);
  }
}
