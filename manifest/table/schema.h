/* The stage table's structs, described once for copying, comparing, reading, expanding and
 * generating C. An array of fields ends in one with no member. */
#pragma once

#include <npu/stage-abi.h>

#include "manifest/arena.h"
#include "runtime/base/private.h"

typedef enum {
  NPU_FIELD_UINT, /* of any size, as is the next */
  NPU_FIELD_INT,
  NPU_FIELD_BOOL,
  NPU_FIELD_ENUM,
  NPU_FIELD_FLOAT,
  NPU_FIELD_TEXT,
  NPU_FIELD_STRUCT,
} NpuFieldType;

typedef enum {
  NPU_SHAPE_ONE,
  NPU_SHAPE_ARRAY,   /* of @count items */
  NPU_SHAPE_LIST,    /* a pointer, with a guint named MEMBER_len */
  NPU_SHAPE_POINTER, /* to one item, or NULL */
} NpuFieldShape;

typedef struct NpuField NpuField;

struct NpuField {
  const gchar *member;
  NpuFieldType type;
  NpuFieldShape shape;
  gsize offset;
  gsize size; /* of one item */
  guint count;
  gsize length_offset;
  const gchar *c_type;                       /* of the items behind a pointer */
  const NpuField *fields;                    /* of a struct */
  const gchar *const *names;                 /* an enum's values, from 0, then NULL */
  const gchar *prefix;                       /* with a name in capitals, it makes the C constant */
  gboolean (*is_live)(gconstpointer parent); /* for a member of a union */

  /* For a payload. */
  const gchar *key; /* in a manifest; NULL for what is derived */
  gboolean custom;  /* the section's own code reads it */
  gdouble min, max; /* both 0: anything that the type holds */
  gdouble initial[3];
};

#define NPU_MEMBER(parent, name) (((parent *)NULL)->name)

#define NPU_ONE(parent, name, kind)                                                                \
  .member = #name, .type = NPU_FIELD_##kind, .offset = offsetof(parent, name),                     \
  .size = sizeof NPU_MEMBER(parent, name)
#define NPU_ITEMS(parent, name, kind, form)                                                        \
  .member = #name, .type = NPU_FIELD_##kind, .offset = offsetof(parent, name),                     \
  .size = sizeof *NPU_MEMBER(parent, name), .shape = NPU_SHAPE_##form
#define NPU_ARRAY(parent, name, kind)                                                              \
  NPU_ITEMS(parent, name, kind, ARRAY), .count = G_N_ELEMENTS(NPU_MEMBER(parent, name))
#define NPU_LIST(parent, name, kind, item)                                                         \
  NPU_ITEMS(parent, name, kind, LIST), .length_offset = offsetof(parent, name##_len),              \
                                       .c_type = #item
#define NPU_ENUM(parent, name, c_prefix, ...)                                                      \
  NPU_ONE(parent, name, ENUM), .prefix = (c_prefix), .names = (const gchar *const[]) {             \
    __VA_ARGS__, NULL                                                                              \
  }

extern const NpuField npu_table_fields[];
extern const NpuField npu_stage_fields[];
extern const NpuField npu_segment_fields[];
extern const NpuField npu_cvu_fields[];
extern const NpuField npu_region_fields[];
extern const NpuField npu_quant_like_fields[];
extern const NpuField npu_mla_fields[];
extern const NpuField npu_window_fields[];
extern const NpuField npu_decode_fields[];
extern const NpuField npu_head_part_fields[];

/* The fields that a manifest may set in @stage's payload, which they address from its start. */
const NpuField *npu_payload_fields(const SimaPluginStageSpec *stage);

const NpuField *npu_field_find(const NpuField *fields, const gchar *member);

/* The items of @field in the struct at @parent; none for a member of a union that is not live. */
guint npu_field_count(const NpuField *field, gconstpointer parent);
gpointer npu_field_item(const NpuField *field, gconstpointer parent, guint index);

/* Gives a list or a pointer @count zeroed items. */
void npu_field_allocate(const NpuField *field, gpointer parent, guint count, NpuArena *arena);

/* An item of any integer type. */
gint64 npu_field_get_int(const NpuField *field, gconstpointer item);
void npu_field_set_int(const NpuField *field, gpointer item, gint64 value);

/* Sets the defaults of a zeroed struct. */
void npu_fields_init(const NpuField *fields, gpointer data);

/* Replaces all that the struct points to with copies in @arena. */
void npu_fields_adopt(const NpuField *fields, gpointer data, NpuArena *arena);

/* Compares field by field, floats to the bit. The error names the first field that differs. */
gboolean npu_table_equal(const NpuStageTable *a, const NpuStageTable *b, GError **error);
