/* What the readers of a manifest's sections share. A function that returns FALSE has recorded a
 * fault in the document. One that returns TRUE may have too, but what it made can be used to find
 * more of them. */
#pragma once

#include "manifest/plan-private.h"
#include "manifest/table/builder.h"
#include "manifest/table/schema.h"
#include "manifest/yaml/value.h"

#define NPU_KEYS(...) ((const gchar *const[]){__VA_ARGS__, NULL})

typedef struct {
  NpuDocument *document;
  NpuBuilder *builder;
  NpuPlanSource source;
  gboolean fuse_input, fuse_output; /* whether a conversion may be left to its neighbour */
  guint canvas_multiple; /* set, with the source's size, when the table depends on the frame */
} NpuReader;

/* Each adds the manifest's stages to the builder. */
gboolean npu_read_short_form(NpuReader *reader);
gboolean npu_read_long_form(NpuReader *reader);

/* The keys of @fields, which the document keeps. */
const gchar *const *npu_field_keys(NpuDocument *document, const NpuField *fields);

/* Reads the keys of @map that @fields describe, but for the custom ones. */
gboolean npu_read_fields(const NpuNode *map, const NpuField *fields, gpointer payload);
gboolean npu_read_field(const NpuNode *node, const NpuField *field, gpointer payload);

/* Passes on @succeeded, recording and clearing @error at @node if that is FALSE. */
gboolean npu_reader_accept(gboolean succeeded, const NpuNode *node, GError **error);

static inline guint npu_round_canvas(guint size, guint multiple) {
  return (MAX(size, 1) + multiple - 1) / multiple * multiple;
}
