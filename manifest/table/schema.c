#include "manifest/table/schema.h"

const NpuField *npu_field_find(const NpuField *fields, const gchar *member) {
  while (fields->member && !g_str_equal(fields->member, member))
    fields++;
  return fields->member ? fields : NULL;
}

static gboolean is_indirect(const NpuField *field) {
  return field->shape == NPU_SHAPE_LIST || field->shape == NPU_SHAPE_POINTER;
}

guint npu_field_count(const NpuField *field, gconstpointer parent) {
  if (field->is_live && !field->is_live(parent))
    return 0;
  switch (field->shape) {
  case NPU_SHAPE_ARRAY:
    return field->count;
  case NPU_SHAPE_LIST:
    return G_STRUCT_MEMBER(guint, parent, field->length_offset);
  case NPU_SHAPE_POINTER:
    return npu_field_item(field, parent, 0) != NULL;
  default:
    return 1;
  }
}

gpointer npu_field_item(const NpuField *field, gconstpointer parent, guint index) {
  guint8 *items = G_STRUCT_MEMBER_P(parent, field->offset);

  if (is_indirect(field))
    memcpy((gpointer)&items, items, sizeof items);
  return items ? items + index * field->size : NULL;
}

void npu_field_allocate(const NpuField *field, gpointer parent, guint count, NpuArena *arena) {
  gpointer items = npu_arena_alloc(arena, count, field->size);

  memcpy(G_STRUCT_MEMBER_P(parent, field->offset), (gconstpointer)&items, sizeof items);
  if (field->shape == NPU_SHAPE_LIST)
    G_STRUCT_MEMBER(guint, parent, field->length_offset) = count;
}

gint64 npu_field_get_int(const NpuField *field, gconstpointer item) {
  if (field->size == sizeof(guint8))
    return *(const guint8 *)item;
  if (field->size == sizeof(gint64))
    return *(const gint64 *)item;
  return field->type == NPU_FIELD_INT ? (gint64)(*(const gint32 *)item) : *(const guint32 *)item;
}

void npu_field_set_int(const NpuField *field, gpointer item, gint64 value) {
  if (field->size == sizeof(guint8))
    *(guint8 *)item = (guint8)value;
  else if (field->size == sizeof(gint64))
    *(gint64 *)item = value;
  else
    *(guint32 *)item = (guint32)value;
}

void npu_fields_init(const NpuField *fields, gpointer data) {
  for (const NpuField *field = fields; field->member; field++) {
    /* A list has no defaults, and its items may be another row's too. */
    guint count =
        is_indirect(field) ? 0 : MIN(npu_field_count(field, data), G_N_ELEMENTS(field->initial));

    for (guint i = 0; i < count; i++) {
      if (field->type == NPU_FIELD_FLOAT)
        *(gfloat *)npu_field_item(field, data, i) = (gfloat)field->initial[i];
      else if (field->initial[i] != 0)
        npu_field_set_int(field, npu_field_item(field, data, i), (gint64)field->initial[i]);
    }
  }
}

void npu_fields_adopt(const NpuField *fields, gpointer data, NpuArena *arena) {
  for (const NpuField *field = fields; field->member; field++) {
    guint count = npu_field_count(field, data);

    if (is_indirect(field)) {
      gconstpointer items = npu_field_item(field, data, 0);

      npu_field_allocate(field, data, count, arena);
      if (count > 0)
        memcpy(npu_field_item(field, data, 0), items, count * field->size);
    }
    for (guint i = 0; i < count; i++) {
      gpointer item = npu_field_item(field, data, i);

      if (field->type == NPU_FIELD_TEXT)
        *(const gchar **)item = npu_arena_text(arena, *(const gchar **)item);
      else if (field->type == NPU_FIELD_STRUCT)
        npu_fields_adopt(field->fields, item, arena);
    }
  }
}

static gboolean structs_equal(const NpuField *fields, gconstpointer a, gconstpointer b,
                              GString *path);

static gboolean items_equal(const NpuField *field, gconstpointer a, gconstpointer b,
                            GString *path) {
  if (field->type == NPU_FIELD_STRUCT)
    return structs_equal(field->fields, a, b, path);
  if (field->type == NPU_FIELD_TEXT)
    return g_strcmp0(*(const gchar *const *)a, *(const gchar *const *)b) == 0;
  return memcmp(a, b, field->size) == 0;
}

/* On a difference, the way to it is put before @path. */
static gboolean structs_equal(const NpuField *fields, gconstpointer a, gconstpointer b,
                              GString *path) {
  for (const NpuField *field = fields; field->member; field++) {
    guint count = npu_field_count(field, a);
    gboolean same_count = count == npu_field_count(field, b);
    g_autofree gchar *step = NULL;
    guint i = 0;

    while (same_count && i < count &&
           items_equal(field, npu_field_item(field, a, i), npu_field_item(field, b, i), path))
      i++;
    if (same_count && i == count)
      continue;
    step = same_count && (field->shape == NPU_SHAPE_ARRAY || field->shape == NPU_SHAPE_LIST)
               ? g_strdup_printf(".%s[%u]", field->member, i)
               : g_strdup_printf(".%s", field->member);
    g_string_prepend(path, step);
    return FALSE;
  }
  return TRUE;
}

gboolean npu_table_equal(const NpuStageTable *a, const NpuStageTable *b, GError **error) {
  g_autoptr(GString) path = g_string_new(NULL);

  return structs_equal(npu_table_fields, a, b, path) ||
         npu_fail(error, NPU_ERROR_INVALID, "the tables differ in %s", path->str + 1);
}
