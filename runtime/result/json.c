#include "runtime/result/json.h"

#include <math.h>

#include "runtime/result/result.h"

enum {
  PIXEL_DECIMALS = 2,
  FINE_DECIMALS = 6,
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

static void append_result(GString *out, const NpuResult *result, gboolean with_mask);

static void append_detection(GString *out, const NpuDetection *detection) {
  open_class(out, detection->label, detection->class_id, detection->score);
  g_string_append(out, ", ");
  append_box(out, &detection->box);
  if (detection->tracked) {
    g_string_append(out, ", \"track\": ");
    append_unsigned(out, detection->track, 0);
  }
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
}

void npu_json_append_frame(GString *out, const NpuFrameInfo *info, const NpuResult *result) {
  g_string_append(out, "{\"source\": ");
  append_text(out, info->source);
  g_string_append(out, ", \"frame\": ");
  append_unsigned(out, info->frame, 0);
  append_field(out, ", \"time\": ", info->time, FINE_DECIMALS);
  append_field(out, ", \"width\": ", info->width, 0);
  append_field(out, ", \"height\": ", info->height, 0);
  if (result)
    append_result(out, result, TRUE);
  g_string_append(out, "}\n");
}
