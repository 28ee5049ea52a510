#include "tools/calibrate/contract.h"

#include <math.h>

#include "manifest/read/model.h"
#include "manifest/yaml/text.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"
#include "tools/emit/reprint.h"
#include "tools/emit/write.h"

/* Like those in SiMa's packs. */
#define INPUT_TILES "axes: NHWC, layout: compact, tile: [32, 128, 3]"
#define HEAD_TILES "axes: NHWC, layout: blocked, tile: [8, 32, 64]"

#define NEXT_LINE ",\n       "

/* Spreads the 256 codes over the range, which is widened to hold an exact zero. */
static void write_scale(GString *out, gdouble low, gdouble high) {
  gdouble span = MAX(high, 0) - MIN(low, 0);
  gfloat scale = span > 1e-30 ? (gfloat)(span / 255) : 1;

  g_string_append(out, NEXT_LINE "dtype: int8, scale: ");
  npu_text_append_float(out, scale);
  g_string_append_printf(out, ", zero-point: %ld", MIN(lrint(-MIN(low, 0) / scale), 255) - 128);
}

/* No sample is needed for what the preprocess can give. */
static void write_picture_scale(GString *out, const SimaPluginProcessCvuStagePayload *payload) {
  gdouble low = 0, high = 0;

  for (guint c = 0; c < (payload->color == NPU_COLOR_GRAY ? 1 : 3); c++) {
    for (guint end = 0; end < 2; end++) {
      gdouble value = ((gdouble)payload->range[end] - payload->mean[c]) / payload->std[c];

      low = MIN(low, value);
      high = MAX(high, value);
    }
  }
  write_scale(out, low, high);
}

static void write_picture(GString *out, const SimaPluginStageSpec *row) {
  const SimaPluginLogicalTensor *picture = row->logical_outputs;
  const sima_ev_strided_desc *shape = &picture->desc.logical;

  g_string_append(out, "    - {name: ");
  npu_write_text(out, npu_stage_name(row, picture->name));
  g_string_append_printf(out, ", shape: [%d, %d, %d, %d], " INPUT_TILES,
                         (gint)MAX(npu_shape_get(shape, SIMA_EV_AXIS_N), 1),
                         (gint)npu_shape_get(shape, SIMA_EV_AXIS_H),
                         (gint)npu_shape_get(shape, SIMA_EV_AXIS_W),
                         (gint)npu_shape_get(shape, SIMA_EV_AXIS_C));
  if (npu_dtype_is_float(picture->desc.dtype) || picture->quant_index >= 0)
    write_picture_scale(out, &row->payload.processcvu);
  g_string_append(out, "}\n");
}

static void write_inputs(GString *out, const NpuContract *self, const NpuNode *list,
                         GHashTable *edits) {
  g_string_append(out, "  inputs:\n");
  write_picture(out, &self->table->stages[0]);
  for (guint i = 0; i < npu_node_count(list); i++) {
    if (!npu_node_get(npu_node_item(list, i), "value"))
      continue;
    g_string_append(out, "    - ");
    npu_write_node(out, npu_node_item(list, i), edits);
    g_string_append_c(out, '\n');
  }
}

static void write_heads(GString *out, const NpuContract *self, gboolean is_final) {
  g_string_append(out, "  outputs:\n");
  for (const NpuHeadRange *head = self->heads; head < self->heads + self->n_heads; head++) {
    g_string_append(out, "    - {name: ");
    npu_write_text(out, head->name);
    if (is_final && head->rank >= 2)
      g_string_append(out, head->rank == 4 ? ", " HEAD_TILES : ", layout: pixel-padded");
    if (is_final && head->is_float)
      write_scale(out, head->low, head->high);
    g_string_append(out, "}\n");
  }
}

static void write_option(GString *out, const gchar *prefix, const gchar *key, const NpuNode *value,
                         GHashTable *edits) {
  g_autofree gchar *name = g_strconcat(prefix, key, NULL);

  if (!value)
    return;
  g_string_append(out, "    ");
  npu_write_text(out, name);
  g_string_append(out, ": ");
  npu_write_node(out, value, edits);
  g_string_append_c(out, '\n');
}

/* The manifest's own engine goes behind the emulator. */
static void write_engine(GString *out, const NpuNode *model, GHashTable *edits) {
  const NpuNode *engine = npu_node_get(model, "engine"), *device = npu_node_get(model, "device");
  const NpuNode *options = npu_node_get(model, "options");

  g_string_append(out, "  engine: emulator\n");
  if (engine && g_ascii_strcasecmp(engine->text, "emulator") == 0) {
    npu_write_entry(out, options, 2, edits);
    return;
  }
  if (engine || device || (options && options->length > 0))
    g_string_append(out, "  options:\n");
  write_option(out, "", "backend", engine, edits);
  write_option(out, "", "backend-device", device, edits);
  for (guint i = 0; options && i < options->length; i++)
    write_option(out, "backend.", options->items[i]->key->text, options->items[i], edits);
}

static void write_decode(GString *out, const NpuContract *self, GHashTable *edits) {
  const gchar *const *of_outputs = NPU_KEYS("head-order", "box-units", "box-order", "scores");
  const NpuNode *decode = npu_node_get(self->source->root, "decode");

  for (guint i = 0; self->is_cut && of_outputs[i]; i++) {
    if (self->scores || !g_str_equal(of_outputs[i], "scores"))
      g_hash_table_insert(edits, (gpointer)npu_node_get(decode, of_outputs[i]), NULL);
  }
  npu_write_entry(out, decode, 0, edits);
  if (decode && self->scores)
    g_string_append_printf(out, "  scores: %s\n", self->scores);
}

gchar *npu_contract_write(const NpuContract *self, gboolean is_final) {
  g_autoptr(GHashTable) edits = g_hash_table_new(NULL, NULL);
  const NpuNode *root = self->source->root, *model = npu_node_get(root, "model");
  GString *out = g_string_new("version: 1\nname: ");

  for (guint i = 0; i < self->source->files->len; i++) {
    const NpuNamedFile *file = &g_array_index(self->source->files, NpuNamedFile, i);

    if (file->node != npu_node_get(model, "url"))
      g_hash_table_insert(edits, (gpointer)file->node, (gpointer)file->path);
  }
  npu_write_text(out, self->table->name);
  g_string_append(out, "\nmodel:\n");
  npu_write_entry(out, npu_node_get(model, "path"), 2, edits);
  npu_write_entry(out, npu_node_get(model, "url"), 2, edits);
  npu_write_entry(out, npu_node_get(model, "sha256"), 2, edits);
  write_engine(out, model, edits);
  write_inputs(out, self, npu_node_get(model, "inputs"), edits);
  write_heads(out, self, is_final);
  npu_write_entry(out, npu_node_get(root, "preprocess"), 0, edits);
  if (is_final) {
    write_decode(out, self, edits);
    npu_write_entry(out, npu_node_get(root, "fuse"), 0, edits);
  }
  return g_string_free(out, FALSE);
}
