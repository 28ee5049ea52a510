#include "remote/values.h"

#include <errno.h>
#include <math.h>

#include "common/makers.h"

/* The protocol's raw tensors are little-endian, as are the integers that are cut short here. */
G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

static gboolean check_type(guint32 dtype, GError **error) {
  return !npu_dtype_is_float(dtype) || dtype == SIMA_EV_DTYPE_FP32 ||
         npu_fail(error, NPU_ERROR_UNSUPPORTED, "%s cannot travel as JSON, only as binary",
                  npu_dtype_name(dtype));
}

static gint64 load_integer(const guint8 *bytes, guint32 dtype, gsize size) {
  gboolean is_signed =
      dtype == SIMA_EV_DTYPE_INT8 || dtype == SIMA_EV_DTYPE_INT16 || dtype == SIMA_EV_DTYPE_INT32;
  gint64 value = is_signed && bytes[size - 1] >= 0x80 ? -1 : 0;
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

/* Gives the end of the value, or @text if there is none of that type. */
static const gchar *read_value(const gchar *text, guint32 dtype, gsize size, GString *out) {
  gchar *end;
  if (dtype == SIMA_EV_DTYPE_FP32) {
    gfloat real = (gfloat)g_ascii_strtod(text, &end);
    g_string_append_len(out, (const gchar *)&real, sizeof real);
    return end;
  }
  if (dtype == SIMA_EV_DTYPE_BOOL && (*text == 't' || *text == 'f')) {
    const gchar *word = *text == 't' ? "true" : "false";
    g_string_append_c(out, *text == 't');
    return strncmp(text, word, strlen(word)) == 0 ? text + strlen(word) : text;
  }
  errno = 0;
  gint64 value = g_ascii_strtoll(text, &end, 10);
  gboolean fits = errno == 0 && load_integer((const guint8 *)&value, dtype, size) == value &&
                  (dtype != SIMA_EV_DTYPE_BOOL || value <= 1);
  g_string_append_len(out, (const gchar *)&value, (gssize)size);
  return fits ? end : text;
}

gboolean remote_values_read(const gchar *text, const sima_ev_tensor_desc *desc, GString *out,
                            GError **error) {
  gsize size = npu_dtype_size(desc->dtype), depth = 1;
  gchar last = '['; /* or ',' or, after a value or an array, ']' */
  if (!check_type(desc->dtype, error))
    return FALSE;
  g_string_truncate(out, 0);
  for (const gchar *at = text + 1, *next; depth > 0 && out->len <= desc->storage.nbytes;
       at = next) {
    next = at + 1;
    if (g_ascii_isspace(*at))
      continue;
    if ((*at == '[' && last != ']') || (*at == ']' && last != ',') || (*at == ',' && last == ']')) {
      depth += (*at == '[') - (*at == ']');
      last = *at;
      continue;
    }
    gsize index = out->len / size;
    if (last == ']' || (next = read_value(at, desc->dtype, size, out)) == at)
      return npu_fail(error, NPU_ERROR_ENGINE, "its data is not a list of %s, at value %zu",
                      npu_dtype_name(desc->dtype), index);
    last = ']';
  }
  return out->len == desc->storage.nbytes ||
         npu_fail(error, NPU_ERROR_ENGINE, "its data has too %s values for its shape",
                  out->len < desc->storage.nbytes ? "few" : "many");
}
