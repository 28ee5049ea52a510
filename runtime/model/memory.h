/* Getting mapped memory of each kind from the kernel. */
#pragma once

#include <npu/buffer.h>

typedef struct {
  NpuMemoryKind kind;
  gpointer data;
  gsize size;
  gint fd;
} NpuMemory;

gboolean npu_memory_allocate(NpuMemory *memory, NpuMemoryKind kind, gsize size, GError **error);
gboolean npu_memory_import(NpuMemory *memory, gint fd, gsize size, GError **error);
void npu_memory_release(NpuMemory *memory);
/* Starts or ends the CPU's access. */
gboolean npu_memory_sync(const NpuMemory *memory, gboolean start, GError **error);
