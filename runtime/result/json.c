#include "runtime/result/json.h"

#include <math.h>

#include "runtime/base/text.h"
#include "runtime/result/parts.h"
#include "runtime/result/result.h"
#include "runtime/tensor/tensor.h"

enum {
  PIXEL_DECIMALS = 2,
  FINE_DECIMALS = 6,
  /* A larger array, such as a depth map, would take longer to write than to compute. */
  MAX_WRITTEN_VALUES = 16384,
};

static void append_unsigned(GString *out, guint64 value, guint decimals) {
  gchar text[24], *end = text + sizeof text, *start = end;
  for (; decimals > 0 && value % 10 == 0; decimals--)
    value /= 10;
  for (guint digit = 1; value > 0 || digit <= decimals + 1; digit++, value /= 10) {
    *--start = (gchar)('0' + value % 10);
    if (digit == decimals)
      *--start = '.';
  }
  g_string_append_len(out, start, end - start);
}

/* All that a float holds. */
static void append_float(GString *out, gdouble value) {
  gchar text[G_ASCII_DTOSTR_BUF_SIZE];
  g_string_append(out,
                  isfinite(value) ? g_ascii_formatd(text, sizeof text, "%.9g", value) : "null");
}

/* Several times as fast as printf(), which would otherwise cost more than the decoder. */
static void append_number(GString *out, gdouble value, guint decimals) {
  static const gdouble powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6};
  gdouble scaled = round(value * powers[decimals]);
  if (!(fabs(scaled) < 1e18)) {
    append_float(out, value);
    return;
  }
  if (scaled < 0)
    g_string_append_c(out, '-');
  append_unsigned(out, (guint64)fabs(scaled), decimals);
}

static void append_text(GString *out, const gchar *text) {
  if (!text) {
    g_string_append(out, "null");
    return;
  }
  g_autofree gchar *mended = g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
  g_string_append_c(out, '"');
  for (const gchar *at = mended ? mended : text; *at; at = g_utf8_next_char(at)) {
    gunichar c = g_utf8_get_char(at);
    if (c == '"' || c == '\\')
      g_string_append_c(out, '\\');
    /* Some readers split lines at the last three too. */
    if (c < 0x20 || c == 0x85 || c == 0x2028 || c == 0x2029)
      g_string_append_printf(out, "\\u%04x", c);
    else
      g_string_append_unichar(out, c);
  }
  g_string_append_c(out, '"');
}

static void append_field(GString *out, const gchar *prefix, gdouble value, guint decimals) {
  g_string_append(out, prefix);
  append_number(out, value, decimals);
}

static void append_comma(GString *out, gsize index) {
  if (index > 0)
    g_string_append(out, ", ");
}

static gdouble round_pixel(gdouble value) {
  return round(value * 100) / 100;
}

/* Edges are rounded, not sizes, so that a clipped box stays inside its frame. */
static void append_box(GString *out, const NpuBox *box) {
  gdouble x = round_pixel(box->x), y = round_pixel(box->y);
  append_field(out, "\"box\": [", x, PIXEL_DECIMALS);
  append_field(out, ", ", y, PIXEL_DECIMALS);
  append_field(out, ", ", round_pixel(box->x + box->width) - x, PIXEL_DECIMALS);
  append_field(out, ", ", round_pixel(box->y + box->height) - y, PIXEL_DECIMALS);
  g_string_append_c(out, ']');
}

static void open_class(GString *out, const gchar *label, gint class_id, gfloat score) {
  g_string_append(out, "{\"label\": ");
  append_text(out, label);
  append_field(out, ", \"class\": ", class_id, 0);
  append_field(out, ", \"score\": ", score, FINE_DECIMALS);
}

static void append_mask(GString *out, const NpuMask *mask) {
  gsize length;
  const guint8 *cells = npu_mask_get_cells(mask, &length);
  g_string_append(out, ", \"mask\": {");
  append_box(out, &mask->box);
  append_field(out, ", \"columns\": ", mask->columns, 0);
  append_field(out, ", \"rows\": ", mask->rows, 0);
  g_string_append(out, ", \"runs\": [");
  for (gsize start = 0, end = 0; start < length; start = end) {
    while (end < length && cells[end] == cells[start])
      end++;
    append_comma(out, start);
    append_field(out, "[", cells[start], 0);
    append_field(out, ", ", (gdouble)(end - start), 0);
    g_string_append_c(out, ']');
  }
  g_string_append(out, "]}");
}

static void append_keypoints(GString *out, const NpuDetection *detection) {
  g_string_append(out, ", \"keypoints\": [");
  for (guint i = 0; i < detection->n_keypoints; i++) {
    const NpuKeypoint *point = &detection->keypoints[i];
    append_comma(out, i);
    append_field(out, "[", point->x, PIXEL_DECIMALS);
    append_field(out, ", ", point->y, PIXEL_DECIMALS);
    append_field(out, ", ", point->score, FINE_DECIMALS);
    g_string_append_c(out, ']');
  }
  g_string_append_c(out, ']');
}

static void append_signed(GString *out, gint64 value) {
  if (value < 0)
    g_string_append_c(out, '-');
  append_unsigned(out, value < 0 ? 0 - (guint64)value : (guint64)value, 0);
}

static void append_variant(GString *out, GVariant *value);

static void append_child(GString *out, GVariant *container, gsize index) {
  g_autoptr(GVariant) child = g_variant_get_child_value(container, index);

  append_variant(out, child);
}

/* A dictionary with keys of text is an object, and any other container a list. */
static void append_container(GString *out, GVariant *value) {
  gboolean object = g_variant_is_of_type(value, G_VARIANT_TYPE("a{s*}"));

  g_string_append_c(out, object ? '{' : '[');
  for (gsize i = 0; i < g_variant_n_children(value); i++) {
    g_autoptr(GVariant) child = g_variant_get_child_value(value, i);

    append_comma(out, i);
    if (object) {
      append_child(out, child, 0);
      g_string_append(out, ": ");
      append_child(out, child, 1);
    } else {
      append_variant(out, child);
    }
  }
  g_string_append_c(out, object ? '}' : ']');
}

static void append_variant(GString *out, GVariant *value) {
  gchar text[G_ASCII_DTOSTR_BUF_SIZE];

  switch (g_variant_classify(value)) {
  case G_VARIANT_CLASS_BOOLEAN:
    g_string_append(out, g_variant_get_boolean(value) ? "true" : "false");
    break;
  case G_VARIANT_CLASS_BYTE:
    append_unsigned(out, g_variant_get_byte(value), 0);
    break;
  case G_VARIANT_CLASS_DOUBLE:
    g_string_append(out,
                    isfinite(g_variant_get_double(value))
                        ? g_ascii_formatd(text, sizeof text, "%.15g", g_variant_get_double(value))
                        : "null");
    break;
  case G_VARIANT_CLASS_STRING:
  case G_VARIANT_CLASS_OBJECT_PATH:
  case G_VARIANT_CLASS_SIGNATURE:
    append_text(out, g_variant_get_string(value, NULL));
    break;
  case G_VARIANT_CLASS_VARIANT:
  case G_VARIANT_CLASS_MAYBE:
    if (g_variant_n_children(value))
      append_child(out, value, 0);
    else
      g_string_append(out, "null");
    break;
  case G_VARIANT_CLASS_ARRAY:
  case G_VARIANT_CLASS_TUPLE:
  case G_VARIANT_CLASS_DICT_ENTRY:
    append_container(out, value);
    break;
  default: /* an integer, which GLib prints as JSON does */
    g_variant_print_string(value, out, FALSE);
  }
}

static void append_element(GString *out, sima_ev_dtype dtype, gconstpointer values, guint64 i) {
  switch (dtype) {
  case SIMA_EV_DTYPE_INT8:
    append_signed(out, ((const gint8 *)values)[i]);
    break;
  case SIMA_EV_DTYPE_INT16:
    append_signed(out, ((const gint16 *)values)[i]);
    break;
  case SIMA_EV_DTYPE_INT32:
    append_signed(out, ((const gint32 *)values)[i]);
    break;
  case SIMA_EV_DTYPE_INT64:
    append_signed(out, ((const gint64 *)values)[i]);
    break;
  case SIMA_EV_DTYPE_UINT16:
    append_signed(out, ((const guint16 *)values)[i]);
    break;
  case SIMA_EV_DTYPE_UINT32:
    append_signed(out, ((const guint32 *)values)[i]);
    break;
  case SIMA_EV_DTYPE_FP32:
    append_float(out, ((const gfloat *)values)[i]);
    break;
  default:
    append_signed(out, ((const guint8 *)values)[i]);
  }
}

static void append_array(GString *out, const NpuArray *array) {
  const sima_ev_tensor_desc *tensor = npu_array_get_tensor(array);
  const gdouble *transform = npu_array_get_transform(array);
  guint64 count = npu_tensor_count(tensor);

  g_string_append(out, "{\"shape\": [");
  for (guint i = 0; i < tensor->logical.rank; i++) {
    append_comma(out, i);
    append_signed(out, tensor->logical.sizes[i]);
  }
  if (transform) {
    g_string_append(out, "], \"transform\": [");
    for (guint i = 0; i < 6; i++) {
      append_comma(out, i);
      append_number(out, transform[i], FINE_DECIMALS);
    }
  }
  if (count <= MAX_WRITTEN_VALUES) {
    const gchar *name = NULL;
    g_autoptr(GBytes) values = npu_array_read(array, &name);
    sima_ev_dtype dtype = npu_dtype_from_name(name);

    g_string_append(out, "], \"values\": [");
    for (guint64 i = 0; i < g_bytes_get_size(values) / npu_dtype_size(dtype); i++) {
      append_comma(out, i);
      append_element(out, dtype, g_bytes_get_data(values, NULL), i);
    }
  }
  g_string_append(out, "]}");
}

/* The object that holds @part, or NULL if it is a field of the result itself. */
static const gchar *get_group(const NpuPart *part) {
  if (part->array)
    return "arrays";
  return g_str_equal(part->name, "text") || g_str_equal(part->name, "events") ? NULL : "values";
}

static void append_parts(GString *out, const GArray *parts, const gchar *group) {
  guint count = 0;

  for (guint i = 0; i < parts->len; i++) {
    const NpuPart *part = &g_array_index(parts, NpuPart, i);

    if (g_strcmp0(get_group(part), group) != 0)
      continue;
    g_string_append(out, ", ");
    if (group && count++ == 0)
      g_string_append_printf(out, "\"%s\": {", group);
    append_text(out, part->name);
    g_string_append(out, ": ");
    if (part->array)
      append_array(out, part->array);
    else
      append_variant(out, part->value);
  }
  if (count)
    g_string_append_c(out, '}');
}

static void append_result(GString *out, const NpuResult *result, gboolean with_mask);

static void append_detection(GString *out, const NpuDetection *detection) {
  open_class(out, detection->label, detection->class_id, detection->score);
  g_string_append(out, ", ");
  append_box(out, &detection->box);
  if (detection->tracked) {
    g_string_append(out, ", \"track\": ");
    append_unsigned(out, detection->track, 0);
  }
  if (detection->predicted)
    g_string_append(out, ", \"predicted\": true");
  if (detection->oriented)
    append_field(out, ", \"angle\": ", detection->angle, FINE_DECIMALS);
  if (detection->n_keypoints > 0)
    append_keypoints(out, detection);
  if (detection->mask)
    append_mask(out, detection->mask);
  if (detection->result)
    append_result(out, detection->result, !detection->mask);
  g_string_append_c(out, '}');
}

static void append_result(GString *out, const NpuResult *result, gboolean with_mask) {
  if (result->detections) {
    g_string_append(out, ", \"detections\": [");
    for (guint i = 0; i < result->detections->len; i++) {
      append_comma(out, i);
      append_detection(out, result->detections->pdata[i]);
    }
    g_string_append_c(out, ']');
  }
  if (result->classes) {
    g_string_append(out, ", \"classes\": [");
    for (guint i = 0; i < result->classes->len; i++) {
      const NpuClass *entry = &g_array_index(result->classes, NpuClass, i);
      append_comma(out, i);
      open_class(out, entry->label, entry->class_id, entry->score);
      g_string_append_c(out, '}');
    }
    g_string_append_c(out, ']');
  }
  if (result->embedding) {
    g_string_append(out, ", \"embedding\": [");
    for (guint i = 0; i < result->embedding->len; i++) {
      append_comma(out, i);
      append_float(out, g_array_index(result->embedding, gfloat, i));
    }
    g_string_append_c(out, ']');
  }
  if (result->mask && with_mask)
    append_mask(out, result->mask);
  if (result->parts) {
    append_parts(out, result->parts, NULL);
    append_parts(out, result->parts, "values");
    append_parts(out, result->parts, "arrays");
  }
}

/* Detections say for themselves that they are predicted. */
static void append_outermost(GString *out, const NpuResult *result) {
  if (result->predicted && !result->detections)
    g_string_append(out, ", \"predicted\": true");
  append_result(out, result, TRUE);
}

gchar *npu_result_to_json(const NpuResult *result) {
  g_autoptr(GString) fields = g_string_new(NULL);

  append_outermost(fields, result);
  return g_strconcat("{", fields->str + (fields->len ? strlen(", ") : 0), "}", NULL);
}

static void append_times(GString *out, const NpuFrameInfo *info) {
  append_field(out, ", \"time\": ", info->time, FINE_DECIMALS);
  if (info->utc) {
    g_autofree gchar *utc = npu_text_from_utc(info->utc);

    g_string_append_printf(out, ", \"utc\": \"%s\"", utc);
  }
}

void npu_json_append_event(GString *out, const NpuFrameInfo *info, GVariant *event) {
  append_container(out, event);
  g_string_truncate(out, out->len - strlen("}"));
  append_comma(out, g_variant_n_children(event));
  g_string_append(out, "\"source\": ");
  append_text(out, info->source);
  append_times(out, info);
  g_string_append_c(out, '}');
}

void npu_json_append_frame(GString *out, const NpuFrameInfo *info, const NpuResult *result) {
  g_string_append(out, "{\"source\": ");
  append_text(out, info->source);
  g_string_append(out, ", \"frame\": ");
  append_unsigned(out, info->frame, 0);
  append_times(out, info);
  if (info->width) {
    append_field(out, ", \"width\": ", info->width, 0);
    append_field(out, ", \"height\": ", info->height, 0);
  } else {
    append_field(out, ", \"duration\": ", info->duration, FINE_DECIMALS);
  }
  if (result)
    append_outermost(out, result);
  g_string_append(out, "}\n");
}
