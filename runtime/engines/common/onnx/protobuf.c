#include "common/onnx/protobuf.h"

#define MAX_VARINT_BYTES 10

static void skip(NpuSpan *span, gsize count) {
  span->data += count;
  span->size -= count;
}

gboolean npu_protobuf_read_varint(NpuSpan *span, guint64 *value) {
  *value = 0;
  for (gsize i = 0; i < MIN(span->size, MAX_VARINT_BYTES); i++) {
    *value |= (guint64)(span->data[i] & 0x7f) << (7 * i);
    if (span->data[i] < 0x80) {
      skip(span, i + 1);
      return TRUE;
    }
  }
  return FALSE;
}

gboolean npu_protobuf_read_field(NpuSpan *span, NpuField *field) {
  NpuSpan rest = *span;
  guint64 tag, size = 0, value = 0;
  if (!npu_protobuf_read_varint(&rest, &tag) || tag >> 3 == 0)
    return FALSE;
  NpuWireType type = tag & 7;
  if (type == NPU_WIRE_FIXED32 || type == NPU_WIRE_FIXED64)
    size = type == NPU_WIRE_FIXED32 ? 4 : 8;
  else if ((type != NPU_WIRE_VARINT && type != NPU_WIRE_BYTES) ||
           !npu_protobuf_read_varint(&rest, type == NPU_WIRE_VARINT ? &value : &size))
    return FALSE;
  if (size > rest.size)
    return FALSE;
  *field = (NpuField){
      tag >> 3, type, value, {rest.data, size}, {span->data, span->size - rest.size + size}};
  skip(span, field->whole.size);
  return TRUE;
}

gboolean npu_protobuf_find(NpuSpan message, guint number, NpuField *field) {
  gboolean found = FALSE;
  *field = (NpuField){0};
  for (NpuField next; npu_protobuf_read_field(&message, &next);) {
    if (next.number == number) {
      *field = next;
      found = TRUE;
    }
  }
  return found;
}

static void write_varint(GString *out, guint64 value) {
  for (; value >= 0x80; value >>= 7)
    g_string_append_c(out, (gchar)(value | 0x80));
  g_string_append_c(out, (gchar)value);
}

void npu_protobuf_write_header(GString *out, guint number, gsize size) {
  write_varint(out, number << 3 | NPU_WIRE_BYTES);
  write_varint(out, size);
}
