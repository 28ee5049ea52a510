#include "gst/stage/memory.h"

#include "gst/stage/allocator.h"

/* Pools grow on demand, so a bound costs nothing until a consumer hoards. Small tensors get a
 * higher one because filesink keeps every buffer until it has 64 KiB to write. */
#define DEFAULT_BUFFERS 32
#define DEFAULT_BYTES ((gsize)128 * 1024)

/* A GstBuffer copies its memories into one when it has too many, so many segments share one. */
static gboolean is_one_memory(const NpuWire *wire) {
  return wire->n_segments > gst_buffer_get_max_memory();
}

static gsize room_for(const NpuWire *wire, const NpuWireSegment *segment) {
  return is_one_memory(wire) ? segment->size
                             : GST_ROUND_UP_N(segment->size, (gsize)NPU_BUFFER_ALIGNMENT);
}

NpuBufferPool *npu_wire_pool_new(const NpuWire *wire, NpuMemoryKind kind, guint max_buffers,
                                 GError **error) {
  gsize size = 0;

  for (guint i = 0; i < wire->n_segments; i++)
    size += room_for(wire, &wire->segments[i]);
  if (!max_buffers)
    max_buffers = DEFAULT_BUFFERS + (guint)(DEFAULT_BYTES / MAX(wire->size, 1));
  return npu_buffer_pool_new(kind, size, max_buffers, error);
}

void npu_wire_pool_reserve(NpuBufferPool *pool, guint count) {
  g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func((GDestroyNotify)npu_buffer_unref);
  NpuBuffer *block;

  while (npu_buffer_pool_get_n_buffers(pool) < count &&
         (block = npu_buffer_pool_acquire(pool, 0, NULL)))
    g_ptr_array_add(blocks, block);
}

/* Read-only, since a stage may rely on what it last wrote to a block. */
static void append_memory(NpuWireBuffer *out, gpointer data, gsize size) {
  gst_buffer_append_memory(out->buffer, npu_allocator_wrap(out->block, data, size));
}

gboolean npu_wire_pool_acquire(NpuBufferPool *pool, const NpuWire *wire, NpuWireBuffer *out,
                               GError **error) {
  g_autoptr(NpuBuffer) block = npu_buffer_pool_acquire(pool, NPU_FOREVER, error);

  if (!block || !npu_buffer_begin_access(block, error))
    return FALSE;

  guint8 *data = npu_buffer_get_data(block);
  out->block = block;
  out->buffer = gst_buffer_new();
  if (is_one_memory(wire))
    append_memory(out, data, wire->size);
  for (guint i = 0; i < wire->n_segments; i++) {
    const NpuWireSegment *segment = &wire->segments[i];

    out->segments[segment->physical_index] = data;
    if (!is_one_memory(wire))
      append_memory(out, data, segment->size);
    data += room_for(wire, segment);
  }
  return TRUE;
}
