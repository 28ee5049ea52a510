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
  case NPU_FIELD_STRUCT: /* options; the others are written apart */
    npu_write_text(out, option->key);
    g_string_append(out, ": ");
    npu_write_text(out, option->value);
    break;
  default:
    g_string_append_printf(out, "%" G_GINT64_FORMAT, npu_field_get_int(field, item));
  }
}

/* A bare word, or a word with its number of channels, or with its keys. */
static void write_part(GString *out, const NpuHeadPart *part) {
  g_autoptr(GString) keys = g_string_new(NULL);
  guint count = 0;

  write_item(out, npu_field_find(npu_head_part_fields, "kind"), &part->kind);
  for (const NpuField *field = npu_head_part_fields; field->member; field++) {
    gconstpointer item = npu_field_item(field, part, 0);

    if (!field->key || (field->type == NPU_FIELD_FLOAT ? *(const gfloat *)item == 0
                                                       : npu_field_get_int(field, item) == 0))
      continue;
    g_string_append_printf(keys, "%s%s: ", count++ ? ", " : "", field->key);
    write_item(keys, field, item);
  }
  if (count == 1 && part->channels)
    g_string_append_printf(out, ": %u", part->channels);
  else if (count > 0)
    g_string_append_printf(out, ": {%s}", keys->str);
}

/* As a block under its key, which is indented by four. */
static void write_heads(GString *out, const SimaPluginBoxDecodeStagePayload *payload) {
  g_string_truncate(out, out->len - g_str_has_suffix(out->str, " "));
  for (const NpuHeadSpec *head = payload->heads; head < payload->heads + payload->heads_len;
       head++) {
    g_string_append(out, "\n      - ");
    for (guint i = 0; i < head->outputs_len; i++) {
      g_string_append(out, i > 0 ? ", " : head->outputs_len > 1 ? "output: [" : "output: ");
      npu_write_text(out, head->outputs[i]);
    }
    g_string_append_printf(out, "%s%sholds:", head->outputs_len > 1 ? "]" : "",
                           head->outputs_len > 0 ? "\n        " : "");
    for (guint i = 0; i < head->parts_len; i++) {
      g_string_append(out, "\n          - ");
      write_part(out, &head->parts[i]);
    }
  }
}

/* As a mapping of the members that are set. */
static void write_members(GString *out, const NpuField *fields, gconstpointer data) {
  const gchar *before = "";

  g_string_append_c(out, '{');
  for (const NpuField *field = fields; field->member; field++) {
    if (npu_field_is_worth_writing(field, data)) {
      g_string_append_printf(out, "%s%s: ", before, field->key);
      npu_write_field(out, field, data);
      before = ", ";
    }
  }
  g_string_append_c(out, '}');
}

static void write_state(GString *out, const SimaPluginProcessMlaStagePayload *payload) {
  for (guint i = 0; i < payload->state_len; i++) {
    g_string_append(out, i > 0 ? "}, {output: " : "[{output: ");
    npu_write_text(out, payload->state[i].output);
    g_string_append(out, ", input: ");
    npu_write_text(out, payload->state[i].input);
  }
  g_string_append(out, "}]");
}

void npu_write_field(GString *out, const NpuField *field, gconstpointer parent) {
  const gchar *brackets = field->type == NPU_FIELD_STRUCT ? "{}" : "[]";
  gsize line = out->len;

  if (field == npu_field_find(npu_decode_fields, "heads")) {
    write_heads(out, parent);
    return;
  }
  if (field == npu_field_find(npu_mla_fields, "state")) {
    write_state(out, parent);
    return;
  }
  if (field->shape == NPU_SHAPE_ONE && field->type == NPU_FIELD_STRUCT) {
    write_members(out, field->fields, npu_field_item(field, parent, 0));
    return;
  }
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
