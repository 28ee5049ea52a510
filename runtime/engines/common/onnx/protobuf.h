/* Reading and writing the fields of a protocol buffer, in place. */
#pragma once

#include <glib.h>

typedef struct {
  const guint8 *data;
  gsize size;
} NpuSpan;

typedef enum {
  NPU_WIRE_VARINT = 0,
  NPU_WIRE_FIXED64 = 1,
  NPU_WIRE_BYTES = 2,
  NPU_WIRE_FIXED32 = 5,
} NpuWireType;

typedef struct {
  guint64 number;
  NpuWireType type;
  guint64 value; /* of a varint */
  NpuSpan bytes; /* what follows the tag and the length; empty for a varint */
  NpuSpan whole; /* with its tag */
} NpuField;

/* Both take from the front of @span. They return FALSE at its end or where it is malformed, and
 * then leave it as it was: it is empty only if all was well. */
gboolean npu_protobuf_read_varint(NpuSpan *span, guint64 *value);
gboolean npu_protobuf_read_field(NpuSpan *span, NpuField *field);

/* Finds the last field with that number. */
gboolean npu_protobuf_find(NpuSpan message, guint number, NpuField *field);

/* Writes the tag and length of a field of bytes. */
void npu_protobuf_write_header(GString *out, guint number, gsize size);
