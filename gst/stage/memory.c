#include "gst/stage/memory.h"

#include "gst/stage/allocator.h"
#include "gst/stage/source-meta.h"

/* Pools grow on demand, so a bound costs nothing until a consumer hoards. Small tensors get a
 * higher one because filesink keeps every buffer until it has 64 KiB to write. */
#define DEFAULT_BUFFERS 32
#define DEFAULT_BYTES ((gsize)128 * 1024)

/* A GstBuffer copies its memories into one when it has too many, so many segments share one. */
static gboolean is_one_memory(const NpuTensorsInfo *info) {
  return info->n_segments > gst_buffer_get_max_memory();
}

static gsize room_for(const NpuTensorsInfo *info, const NpuSegmentInfo *segment) {
  return is_one_memory(info) ? segment->size
                             : GST_ROUND_UP_N(segment->size, (gsize)NPU_BUFFER_ALIGNMENT);
}

NpuBufferPool *npu_tensors_pool_new(const NpuTensorsInfo *info, NpuMemoryKind kind,
                                    guint max_buffers, GError **error) {
  gsize size = 0;

  for (guint i = 0; i < info->n_segments; i++)
    size += room_for(info, &info->segments[i]);
  if (!max_buffers)
    max_buffers = DEFAULT_BUFFERS + (guint)(DEFAULT_BYTES / MAX(info->size, 1));
  return npu_buffer_pool_new(kind, size, max_buffers, error);
}

void npu_tensors_pool_reserve(NpuBufferPool *pool, guint count) {
  g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func((GDestroyNotify)npu_buffer_unref);
  NpuBuffer *block;

  while (npu_buffer_pool_get_n_buffers(pool) < count &&
         (block = npu_buffer_pool_acquire(pool, 0, NULL)))
    g_ptr_array_add(blocks, block);
}

/* Read-only, since a stage may rely on what it last wrote to a block. */
static void append_memory(NpuOutputFrame *out, gpointer data, gsize size) {
  gst_buffer_append_memory(out->buffer, npu_allocator_wrap(out->block, data, size));
}

gboolean npu_tensors_pool_acquire(NpuBufferPool *pool, const NpuTensorsInfo *info,
                                  NpuOutputFrame *out, GError **error) {
  g_autoptr(NpuBuffer) block = npu_buffer_pool_acquire(pool, NPU_FOREVER, error);

  if (!block || !npu_buffer_begin_access(block, error))
    return FALSE;

  guint8 *data = npu_buffer_get_data(block);
  out->block = block;
  out->buffer = gst_buffer_new();
  if (is_one_memory(info))
    append_memory(out, data, info->size);
  for (guint i = 0; i < info->n_segments; i++) {
    const NpuSegmentInfo *segment = &info->segments[i];

    out->segments[segment->physical_index] = data;
    if (!is_one_memory(info))
      append_memory(out, data, segment->size);
    data += room_for(info, segment);
  }
  return TRUE;
}

NpuInputFrame *npu_input_frame_new(GstBuffer *buffer) {
  NpuInputFrame *self = g_new0(NpuInputFrame, 1);

  self->buffer = buffer;
  return self;
}

void npu_input_frame_free(NpuInputFrame *self) {
  for (guint i = 0; i < SIMA_EV_MAX_IO; i++) {
    GstMemory *memory = self->maps[i].memory; /* GStreamer 1.28's unmap clears the map */

    if (!memory)
      continue;
    gst_memory_unmap(memory, &self->maps[i]);
    gst_memory_unref(memory);
  }
  gst_buffer_unref(self->buffer);
  g_free(self);
}

gboolean npu_input_frame_map(NpuInputFrame *self, const SimaPluginStageSpec *row, guint pad,
                             const NpuTensorsInfo *info, GstBuffer *buffer, GError **error) {
  self->skipped |= npu_source_is_skipped(buffer);
  for (guint i = 0; !self->skipped && i < row->physical_inputs_len; i++) {
    const SimaPluginPhysicalBuffer *segment = &row->physical_inputs[i];
    GstMapInfo *map = &self->maps[i];
    guint index, length;
    gsize skip;

    if (npu_row_get_pad(row, i) != pad)
      continue;
    if (!gst_buffer_find_memory(buffer, npu_tensors_info_locate(info, segment), segment->size_bytes,
                                &index, &length, &skip) ||
        !gst_memory_map(gst_buffer_peek_memory(buffer, index), map, GST_MAP_READ))
      return npu_fail(error, NPU_ERROR_IO, "cannot read the input of stage \"%s\"",
                      row->logical_stage_id);
    gst_memory_ref(map->memory);
    self->segments[i] = map->data + skip;
  }
  return TRUE;
}
