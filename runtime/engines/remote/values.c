#include "remote/values.h"

#include <errno.h>
#include <math.h>

#include "common/makers.h"

/* The protocol's raw tensors are little-endian, as are the integers that are cut short here. */
G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

static const struct {
  const gchar *name;
  sima_ev_dtype dtype;
} types[] = {
    {"BOOL", SIMA_EV_DTYPE_BOOL},     {"UINT8", SIMA_EV_DTYPE_UINT8},
    {"UINT16", SIMA_EV_DTYPE_UINT16}, {"UINT32", SIMA_EV_DTYPE_UINT32},
    {"INT8", SIMA_EV_DTYPE_INT8},     {"INT16", SIMA_EV_DTYPE_INT16},
    {"INT32", SIMA_EV_DTYPE_INT32},   {"INT64", SIMA_EV_DTYPE_INT64},
    {"FP16", SIMA_EV_DTYPE_FP16},     {"BF16", SIMA_EV_DTYPE_BF16},
    {"FP32", SIMA_EV_DTYPE_FP32},
};

const gchar *remote_dtype_get_name(guint32 dtype) {
  for (guint i = 0; i < G_N_ELEMENTS(types); i++)
    if (types[i].dtype == dtype)
      return types[i].name;
  return "";
}

guint32 remote_dtype_from_name(const gchar *name) {
  for (guint i = 0; i < G_N_ELEMENTS(types); i++)
    if (g_strcmp0(types[i].name, name) == 0)
      return types[i].dtype;
  return SIMA_EV_DTYPE_INVALID;
}

static gboolean check_type(guint32 dtype, GError **error) {
  return !npu_dtype_is_float(dtype) || dtype == SIMA_EV_DTYPE_FP32 ||
         npu_fail(error, NPU_ERROR_UNSUPPORTED, "%s cannot travel as JSON, only as binary",
                  npu_dtype_name(dtype));
}

static gint64 load_integer(const guint8 *bytes, guint32 dtype, gsize size) {
  gboolean is_signed =
      dtype == SIMA_EV_DTYPE_INT8 || dtype == SIMA_EV_DTYPE_INT16 || dtype == SIMA_EV_DTYPE_INT32;
  gint64 value = is_signed && size > 0 && bytes[size - 1] >= 0x80 ? -1 : 0;
  memcpy(&value, bytes, size);
  return value;
}

static gboolean write_value(GString *out, const guint8 *bytes, guint32 dtype, gsize size) {
  gchar text[G_ASCII_DTOSTR_BUF_SIZE];
  gfloat real = 0;
  if (dtype == SIMA_EV_DTYPE_FP32) {
    memcpy(&real, bytes, sizeof real);
    g_ascii_formatd(text, sizeof text, "%.9g", real);
  } else if (dtype == SIMA_EV_DTYPE_BOOL) {
    g_strlcpy(text, *bytes ? "true" : "false", sizeof text);
  } else {
    g_snprintf(text, sizeof text, "%" G_GINT64_FORMAT, load_integer(bytes, dtype, size));
  }
  g_string_append(out, text);
  return isfinite(real);
}

gboolean remote_values_write(GString *out, const sima_ev_tensor_desc *tensor, GError **error) {
  gsize size = npu_dtype_size(tensor->dtype);
  if (!check_type(tensor->dtype, error))
    return FALSE;
  g_string_append_c(out, '[');
  for (guint64 at = 0; at < tensor->storage.nbytes; at += size) {
    if (at > 0)
      g_string_append_c(out, ',');
    if (!write_value(out, npu_tensor_data(tensor) + at, tensor->dtype, size))
      return npu_fail(error, NPU_ERROR_INVALID,
                      "NaN and infinity cannot travel as JSON, only as binary");
  }
  g_string_append_c(out, ']');
  return TRUE;
}

RemoteValues *remote_values_new(void) {
  RemoteValues *self = g_new(RemoteValues, 1);
  *self = (RemoteValues){.bytes = g_string_new(""), .texts = g_string_new("")};
  return self;
}

void remote_values_free(RemoteValues *self) {
  g_string_free(self->bytes, TRUE);
  g_string_free(self->texts, TRUE);
  g_free(self);
}

void remote_values_reset(RemoteValues *self) {
  *self = (RemoteValues){.bytes = g_string_truncate(self->bytes, 0),
                         .texts = g_string_truncate(self->texts, 0)};
}

/* FALSE if @text is not a value of that type. */
static gboolean parse_value(const gchar *text, guint32 dtype, gsize size, guint8 *bytes) {
  gchar *end;
  if (dtype == SIMA_EV_DTYPE_FP32) {
    gfloat real = (gfloat)g_ascii_strtod(text, &end);
    memcpy(bytes, &real, sizeof real);
    return end > text;
  }
  if (dtype == SIMA_EV_DTYPE_BOOL) {
    *bytes = g_str_equal(text, "true") || g_str_equal(text, "1");
    return *bytes || g_str_equal(text, "false") || g_str_equal(text, "0");
  }
  errno = 0;
  gint64 value = g_ascii_strtoll(text, &end, 10);
  memcpy(bytes, &value, size);
  return errno == 0 && end > text && !*end && load_integer(bytes, dtype, size) == value;
}

void remote_values_add(RemoteValues *self, const gchar *text) {
  gsize size = npu_dtype_size(self->dtype);
  guint8 value[sizeof(gint64)];
  if (self->dtype == SIMA_EV_DTYPE_INVALID)
    g_string_append_len(self->texts, text, (gssize)strlen(text) + 1);
  else if (self->bytes->len == self->count * size && parse_value(text, self->dtype, size, value))
    g_string_append_len(self->bytes, (const gchar *)value, (gssize)size);
  self->count++;
}

gboolean remote_values_finish(RemoteValues *self, const sima_ev_tensor_desc *desc, GError **error) {
  gsize size = npu_dtype_size(desc->dtype);
  if (!check_type(desc->dtype, error))
    return FALSE;
  if (self->dtype == SIMA_EV_DTYPE_INVALID) {
    self->dtype = desc->dtype;
    self->count = 0;
    for (gsize at = 0; at < self->texts->len; at += strlen(self->texts->str + at) + 1)
      remote_values_add(self, self->texts->str + at);
  }
  if (self->bytes->len != self->count * size)
    return npu_fail(error, NPU_ERROR_ENGINE, "its data is not a list of %s, at value %zu",
                    npu_dtype_name(desc->dtype), self->bytes->len / size);
  return self->bytes->len == desc->storage.nbytes ||
         npu_fail(error, NPU_ERROR_ENGINE, "its data has too %s values for its shape",
                  self->bytes->len < desc->storage.nbytes ? "few" : "many");
}
