#include "runtime/result/parts.h"

static void part_clear(gpointer data) {
  NpuPart *part = data;

  g_ref_string_release(part->name);
  g_clear_pointer(&part->value, g_variant_unref);
  g_clear_pointer(&part->array, npu_array_unref);
}

const NpuPart *npu_parts_find(const GArray *parts, const gchar *name) {
  for (guint i = 0; parts && i < parts->len; i++) {
    if (g_str_equal(g_array_index(parts, NpuPart, i).name, name))
      return &g_array_index(parts, NpuPart, i);
  }
  return NULL;
}

/* Takes @name. */
static void put(GArray **parts, GRefString *name, GVariant *value, NpuArray *array) {
  NpuPart part = {name, value ? g_variant_ref_sink(value) : NULL,
                  array ? npu_array_ref(array) : NULL};
  NpuPart *old = (NpuPart *)npu_parts_find(*parts, name);

  if (!*parts) {
    *parts = g_array_new(FALSE, FALSE, sizeof part);
    g_array_set_clear_func(*parts, part_clear);
  }
  if (old) {
    part_clear(old);
    *old = part;
  } else {
    g_array_append_val(*parts, part);
  }
}

void npu_parts_set(GArray **parts, const gchar *name, GVariant *value, NpuArray *array) {
  const NpuPart *old = npu_parts_find(*parts, name);

  if (value || array)
    put(parts, g_ref_string_new(name), value, array);
  else if (old)
    g_array_remove_index(*parts, (guint)(old - &g_array_index(*parts, NpuPart, 0)));
}

void npu_parts_add_all(GArray **parts, const GArray *others) {
  for (guint i = 0; others && i < others->len; i++) {
    const NpuPart *part = &g_array_index(others, NpuPart, i);

    put(parts, g_ref_string_acquire(part->name), part->value, part->array);
  }
}
