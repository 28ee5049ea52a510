#include "tools/emit/write.h"

#include "manifest/yaml/text.h"

#define FOLD_WIDTH 84

static gboolean is_plain(const gchar *text) {
  static const gchar *const special[] = {"null", "true", "false", "yes", "no", "on",
                                         "off",  "y",    "n",     "inf", "nan"};

  if (!(g_ascii_isalpha(text[0]) || text[0] == '/' || text[0] == '_') ||
      text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-./ ")] ||
      g_str_has_suffix(text, " "))
    return FALSE;
  for (guint i = 0; i < G_N_ELEMENTS(special); i++) {
    if (g_ascii_strcasecmp(text, special[i]) == 0)
      return FALSE;
  }
  return TRUE;
}

void npu_write_text(GString *out, const gchar *text) {
  g_autofree gchar *valid = g_utf8_make_valid(text, -1);

  if (is_plain(text)) {
    g_string_append(out, text);
    return;
  }
  g_string_append_c(out, '"');
  for (const gchar *at = valid; *at; at = g_utf8_next_char(at)) {
    gunichar character = g_utf8_get_char(at);

    if (character == '"' || character == '\\')
      g_string_append_printf(out, "\\%c", *at);
    else if (character == ' ' || (g_unichar_isgraph(character) && !g_unichar_isspace(character)))
      g_string_append_unichar(out, character);
    else
      g_string_append_printf(out, character > 0xffff ? "\\U%08x" : "\\u%04x", character);
  }
  g_string_append_c(out, '"');
}

gboolean npu_field_is_worth_writing(const NpuField *field, gconstpointer parent) {
  guint count = field->key ? npu_field_count(field, parent) : 0;
  const guint8 *bytes = count > 0 ? npu_field_item(field, parent, 0) : NULL;

  if (count == 0 || field->shape == NPU_SHAPE_LIST || field->initial[0] != 0)
    return count > 0;
  if (field->type == NPU_FIELD_ENUM && !g_str_equal(field->names[0], "auto") &&
      !g_str_equal(field->names[0], "default"))
    return TRUE;
  for (gsize i = 0; i < count * field->size; i++) {
    if (bytes[i] != 0)
      return TRUE;
  }
  return field->initial[1] != 0;
}

static void write_item(GString *out, const NpuField *field, gconstpointer item) {
  const NpuOption *option = item;

  switch (field->type) {
  case NPU_FIELD_BOOL:
    g_string_append(out, npu_field_get_int(field, item) ? "true" : "false");
    break;
  case NPU_FIELD_ENUM:
    g_string_append(out, field->names[npu_field_get_int(field, item)]);
    break;
  case NPU_FIELD_FLOAT:
    npu_text_append_float(out, *(const gfloat *)item);
    break;
  case NPU_FIELD_TEXT:
    npu_write_text(out, *(const gchar *const *)item);
    break;
  case NPU_FIELD_STRUCT: /* options are the only structs with a key */
    npu_write_text(out, option->key);
    g_string_append(out, ": ");
    npu_write_text(out, option->value);
    break;
  default:
    g_string_append_printf(out, "%" G_GINT64_FORMAT, npu_field_get_int(field, item));
  }
}

void npu_write_field(GString *out, const NpuField *field, gconstpointer parent) {
  const gchar *brackets = field->type == NPU_FIELD_STRUCT ? "{}" : "[]";
  gsize line = out->len;

  if (field->shape == NPU_SHAPE_ONE) {
    write_item(out, field, npu_field_item(field, parent, 0));
    return;
  }
  g_string_append_c(out, brackets[0]);
  for (guint i = 0; i < npu_field_count(field, parent); i++) {
    gboolean fold = out->len - line > FOLD_WIDTH - 12;

    if (i > 0)
      g_string_append(out, fold ? ",\n      " : ", ");
    line = fold ? out->len : line;
    write_item(out, field, npu_field_item(field, parent, i));
  }
  g_string_append_c(out, brackets[1]);
}
