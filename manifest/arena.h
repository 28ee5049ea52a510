/* Memory that is freed all at once, with g_ptr_array_unref(). */
#pragma once

#include <glib.h>

typedef GPtrArray NpuArena;

static inline NpuArena *npu_arena_new(void) {
  return g_ptr_array_new_with_free_func(g_free);
}

/* Takes @block, which may be NULL, and returns it. */
static inline gpointer npu_arena_take(NpuArena *arena, gpointer block) {
  if (block)
    g_ptr_array_add(arena, block);
  return block;
}

/* Zeroed memory; NULL when there is none to allocate. */
static inline gpointer npu_arena_alloc(NpuArena *arena, gsize count, gsize size) {
  return npu_arena_take(arena, g_malloc0_n(count, size));
}

static inline gpointer npu_arena_copy(NpuArena *arena, gconstpointer data, gsize size) {
  return npu_arena_take(arena, g_memdup2(data, size));
}

static inline const gchar *npu_arena_text(NpuArena *arena, const gchar *text) {
  return npu_arena_take(arena, g_strdup(text));
}
