/* A table as one C initialiser. What is zero is left out, and users' text appears only inside
 * string literals. */
#include "tools/emit/emit.h"

#include "manifest/load.h"
#include "manifest/table/schema.h"
#include "manifest/yaml/text.h"

#define LINE_WIDTH 88

static void put_struct(GString *out, const NpuField *fields, gconstpointer data, guint depth);

static void new_line(GString *out, guint depth) {
  g_string_append_printf(out, "\n%*s", (gint)(2 * depth), "");
}

/* Octal escapes end after three digits, and "\?" prevents trigraphs. */
static void put_string(GString *out, const gchar *text) {
  g_string_append_c(out, '"');
  for (; *text; text++) {
    if (strchr("\"\\?", *text))
      g_string_append_printf(out, "\\%c", *text);
    else if (g_ascii_isprint(*text))
      g_string_append_c(out, *text);
    else
      g_string_append_printf(out, "\\%03o", (guchar)*text);
  }
  g_string_append_c(out, '"');
}

/* Nine digits name a float exactly. Fewer do when a compiler, which rounds once, reads them so. */
static void put_float(GString *out, gfloat value) {
  g_autoptr(GString) digits = g_string_new(NULL);
  gchar text[G_ASCII_DTOSTR_BUF_SIZE];
  gdouble near;

  npu_text_append_float(digits, value);
  near = g_ascii_strtod(digits->str, NULL);
  if ((gfloat)(near * (1 + 0x1p-40)) != value || (gfloat)(near * (1 - 0x1p-40)) != value)
    g_string_assign(digits, g_ascii_formatd(text, sizeof text, "%.9g", value));
  g_string_append_printf(out, "%s%sF", digits->str, strpbrk(digits->str, ".e") ? "" : ".0");
}

static void put_integer(GString *out, const NpuField *field, gint64 value) {
  if (field->type == NPU_FIELD_BOOL) {
    g_string_append(out, value ? "TRUE" : "FALSE");
  } else if (field->type == NPU_FIELD_ENUM && value < g_strv_length((gchar **)field->names)) {
    g_autofree gchar *name = g_ascii_strup(field->names[value], -1);

    g_string_append_printf(out, "%s%s", field->prefix, g_strdelimit(name, "-", '_'));
  } else if (field->size == sizeof(guint) && value == NPU_NO_NAME) {
    g_string_append(out, "NPU_NO_NAME");
  } else {
    g_string_append_printf(out, "%" G_GINT64_FORMAT, value);
  }
}

static void put_item(GString *out, const NpuField *field, gconstpointer item, guint depth) {
  if (field->type == NPU_FIELD_STRUCT)
    put_struct(out, field->fields, item, depth);
  else if (field->type == NPU_FIELD_TEXT)
    put_string(out, *(const gchar *const *)item);
  else if (field->type == NPU_FIELD_FLOAT)
    put_float(out, *(const gfloat *)item);
  else
    put_integer(out, field, npu_field_get_int(field, item));
}

/* The items to write: a list's all, and otherwise up to the last that is not zero. */
static guint count_items(const NpuField *field, gconstpointer parent) {
  guint count = npu_field_count(field, parent);
  const guint8 *bytes = count > 0 ? npu_field_item(field, parent, 0) : NULL;
  gsize length = count * field->size;

  if (field->shape == NPU_SHAPE_LIST || field->shape == NPU_SHAPE_POINTER)
    return count;
  while (length > 0 && bytes[length - 1] == 0)
    length--;
  return (guint)((length + field->size - 1) / field->size);
}

static void put_items(GString *out, const NpuField *field, gconstpointer parent, guint count,
                      guint depth) {
  gsize line = out->len;

  if (field->shape != NPU_SHAPE_ARRAY)
    g_string_append_printf(out, "(const %s[])", field->c_type);
  g_string_append_c(out, '{');
  for (guint i = 0; i < count; i++) {
    g_string_append(out, i > 0 ? "," : "");
    if (field->type != NPU_FIELD_STRUCT && out->len - line > LINE_WIDTH - 2 * depth - 20) {
      new_line(out, depth + 1);
      line = out->len;
    } else if (i > 0) {
      g_string_append_c(out, ' ');
    }
    put_item(out, field, npu_field_item(field, parent, i), depth);
  }
  g_string_append_c(out, '}');
}

static void put_struct(GString *out, const NpuField *fields, gconstpointer data, guint depth) {
  gsize start = g_string_append_c(out, '{')->len;

  for (const NpuField *field = fields; field->member; field++) {
    guint count = count_items(field, data);

    if (count == 0)
      continue;
    new_line(out, depth + 1);
    g_string_append_printf(out, ".%s = ", field->member);
    if (field->shape == NPU_SHAPE_ONE)
      put_item(out, field, npu_field_item(field, data, 0), depth + 1);
    else
      put_items(out, field, data, count, depth + 1);
    g_string_append_c(out, ',');
    if (field->shape == NPU_SHAPE_LIST) {
      new_line(out, depth + 1);
      g_string_append_printf(out, ".%s_len = %u,", field->member, count);
    }
  }
  if (out->len == start)
    g_string_append(out, "0");
  else
    new_line(out, depth);
  g_string_append_c(out, '}');
}

static gchar *make_symbol(const gchar *name) {
  gchar *symbol = g_strconcat(g_ascii_isalpha(name[0]) ? "" : "npu_", name, "_table", NULL);

  return g_strcanon(symbol, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
}

static gboolean move_model(SimaPluginStageSpec *stages, guint count, const gchar *path,
                           GError **error) {
  guint models = 0;

  for (guint i = 0; i < count; i++) {
    if (stages[i].payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA) {
      stages[i].payload.processmla.model_path = path;
      models++;
    }
  }
  return models == 1 || npu_fail(error, NPU_ERROR_INVALID,
                                 "a model path needs a table with one model, not %u", models);
}

gchar *npu_plan_generate_c(const NpuPlan *plan, const gchar *symbol, const gchar *model_path,
                           GError **error) {
  NpuStageTable table = *npu_plan_get_table(plan);
  g_autofree SimaPluginStageSpec *stages =
      g_memdup2(table.stages, table.stages_len * sizeof *stages);
  g_autofree gchar *name = symbol ? g_strdup(symbol) : make_symbol(table.name);
  GString *out;

  if (!g_regex_match_simple("^[A-Za-z_][A-Za-z0-9_]*\\z", name, G_REGEX_RAW, 0)) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "\"%s\" is not a C identifier", name);
    return NULL;
  }
  if (!npu_plan_check_fixed(plan, error) ||
      (model_path && !move_model(stages, table.stages_len, model_path, error)))
    return NULL;
  table.stages = stages;
  out = g_string_new(NULL);
  g_string_printf(out,
                  "/* Written by \"gst-npu codegen\": change the manifest, not this file.\n"
                  " * Include it, and pass &%s to npu_plan_new_static(). */\n"
                  "#include <npu/stage-abi.h>\n\n"
                  "G_GNUC_UNUSED static const NpuStageTable %s = ",
                  name, name);
  put_struct(out, npu_table_fields, &table, 0);
  return g_string_free(g_string_append(out, ";\n"), FALSE);
}
