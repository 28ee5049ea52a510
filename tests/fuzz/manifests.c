/* Targets that end in a plan: manifests, the files that they name, and SiMa's packs. */
#include "config.h"

#include "manifest/load.h"
#include "manifest/read/decode.h"
#include "manifest/read/labels.h"
#include "manifest/yaml/text.h"
#include "runtime/preprocess/preprocess.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/converter.h"
#include "tests/fuzz/fuzz.h"
#include "tools/emit/emit.h"
#include "tools/guess/rewrite.h"
#include "tools/import/import.h"

#if HAVE_ARCHIVE
#include <archive.h>
#include <archive_entry.h>
#endif

/* Larger stages and tables are planned, but not run or printed, which would take all the time. */
#define MAX_RUN_BYTES 65536

/* Whether any value could name a file outside the scratch folder. */
static gboolean leads_outside(const NpuNode *node) {
  if (node->text)
    return node->text[0] == '/' || g_str_has_prefix(node->text, "~/") || strstr(node->text, "..");
  for (guint i = 0; i < node->length; i++) {
    if (leads_outside(node->items[i]))
      return TRUE;
  }
  return FALSE;
}

static gboolean is_small(const SimaPluginStageSpec *row) {
  guint64 bytes = 0;

  for (guint i = 0; i < row->physical_inputs_len; i++)
    bytes += row->physical_inputs[i].size_bytes;
  for (guint i = 0; i < row->physical_outputs_len; i++)
    bytes += row->physical_outputs[i].size_bytes;
  return bytes <= MAX_RUN_BYTES &&
         (row->payload_kind != SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE ||
          row->payload.boxdecode.num_classes + row->payload.boxdecode.class_thresholds_len < 2000);
}

static gpointer new_output(const SimaPluginStageSpec *row, guint index) {
  return g_malloc(row->physical_outputs[row->logical_outputs[index].physical_index].size_bytes);
}

/* What the checker has passed, the runtime must take. */
static void run_preprocess(const SimaPluginStageSpec *row) {
  static const guint8 pixels[5 * 3 * 3] = {255, 0, 128, 7};
  const NpuImage image = {{NPU_PIXEL_RGB, 5, 3, 1, 1}, {pixels}, {15}};
  sima_ev_tensor_desc output = npu_stage_output_desc(row, 0, NULL);
  g_autofree gpointer segment = new_output(row, 0);
  GError *error = NULL;
  g_autoptr(NpuPreprocess) pass = npu_preprocess_new(&row->payload.processcvu, &output, 1, &error);
  NpuPreprocessMeta meta;

  g_assert_no_error(error);
  fuzz_check(npu_preprocess_run(pass, &image, NULL, segment, 0, NULL, &meta, &error), &error);
}

static void run_conversion(const SimaPluginStageSpec *row, guint index) {
  const SimaPluginQuantLikeStagePayload *quant = npu_stage_quant_payload(row);
  sima_ev_tensor_desc from = npu_stage_input_desc(row, index, NULL);
  sima_ev_tensor_desc to = npu_stage_output_desc(row, index, NULL);
  g_autofree gpointer input =
      g_malloc0(row->physical_inputs[row->logical_inputs[index].physical_index].size_bytes);
  g_autofree gpointer output = new_output(row, index);
  GError *error = NULL;
  g_autoptr(NpuConverter) converter = npu_converter_new(
      &from, &to, quant->rounding, quant->multipliers_len ? quant->multipliers[index] : 0, &error);

  g_assert_no_error(error);
  npu_converter_run(converter, input, output);
}

/* Returns whether every stage was small. */
static gboolean run_stages(const NpuStageTable *table) {
  for (const SimaPluginStageSpec *row = table->stages; row < table->stages + table->stages_len;
       row++) {
    if (!is_small(row))
      return FALSE;
    if (npu_stage_is_preprocess(row))
      run_preprocess(row);
    else
      for (guint i = 0; npu_stage_quant_payload(row) && i < row->logical_inputs_len; i++)
        run_conversion(row, i);
  }
  return TRUE;
}

static NpuPlan *must_plan(const gchar *text) {
  g_autoptr(GError) error = NULL;
  NpuPlan *plan = npu_plan_load_text(text, -1, "m.yaml", ".", &error);

  if (!plan)
    g_error("what we wrote is refused: %s\n%s", error->message, text);
  return plan;
}

static void print_plan(const NpuPlan *plan) {
  GError *error = NULL;
  g_autofree gchar *expanded = npu_plan_expand(plan, NULL, &error);

  if (fuzz_check(expanded != NULL, &error)) {
    g_autoptr(NpuPlan) again = must_plan(expanded);

    if (!npu_table_equal(npu_plan_get_table(plan), npu_plan_get_table(again), &error))
      g_error("%s, once expanded:\n%s", error->message, expanded);
  }
  g_free(npu_plan_describe(plan));
  g_free(npu_plan_draw(plan));
  g_free(npu_plan_generate_c(plan, NULL, NULL, NULL));
}

/* As "gst-npu tune" does. */
static void rewrite(const gchar *text, const SimaPluginStageSpec *row) {
  SimaPluginProcessCvuStagePayload wanted = row->payload.processcvu;

  wanted.align = !wanted.align;

  g_autofree gchar *changed =
      npu_manifest_set_preprocess(text, &row->payload.processcvu, &wanted, "tuned");
  g_autoptr(NpuPlan) plan = must_plan(changed);
  g_assert_true(npu_plan_get_table(plan)->stages[0].payload.processcvu.align == wanted.align);
}

static void run_manifest(const guint8 *data, gsize size) {
  g_autofree gchar *text = npu_text_decode("m.yaml", (const gchar *)data, size, NULL);
  g_autoptr(NpuDocument) document = text ? npu_document_parse("m.yaml", ".", text) : NULL;
  GError *error = NULL;

  if (!document || (document->root && leads_outside(document->root)))
    return;

  g_autoptr(NpuPlan) plan =
      npu_plan_load_text((const gchar *)data, (gssize)size, "m.yaml", ".", &error);
  if (!fuzz_check(plan != NULL, &error))
    return;
  fuzz_accept();

  const NpuStageTable *table = npu_plan_get_table(plan);
  if (!run_stages(table))
    return;
  print_plan(plan);
  if (npu_node_get(document->root, "model") && npu_stage_is_preprocess(table->stages))
    rewrite(text, table->stages);
}

static void add_sample(GPtrArray *seeds, const gchar *name) {
  fuzz_add_files(seeds, SOURCE_ROOT "/tests/manifest/samples", name);
}

static void make_short_seeds(GPtrArray *seeds) {
  add_sample(seeds, "detector.yaml");
}

static void make_long_seeds(GPtrArray *seeds) {
  add_sample(seeds, "graph.yaml");
  fuzz_add_files(seeds, SOURCE_ROOT "/examples", "compiled-table.yaml");
}

static void run_labels(const guint8 *data, gsize size) {
  static const gchar *const names[] = {"labels.txt", "labels.csv", "labels.json"};

  for (guint i = 0; i < G_N_ELEMENTS(names); i++) {
    g_autoptr(NpuDocument) document =
        npu_document_parse("m.yaml", ".", fuzz_write(names[i], data, size));
    g_autoptr(GArray) choices = g_array_new(FALSE, FALSE, sizeof(NpuLabels));
    gboolean read = npu_read_labels(document->root, choices);

    g_assert_true(read == npu_document_finish(document, NULL));
    for (guint j = 0; read && j < choices->len; j++) {
      const NpuLabels *labels = &g_array_index(choices, NpuLabels, j);

      for (guint k = 0; k < labels->length; k++)
        g_assert_true(g_utf8_validate(labels->names[k], -1, NULL));
      fuzz_accept();
    }
  }
}

static void run_priors(const guint8 *data, gsize size) {
  g_autoptr(NpuDocument) document =
      npu_document_parse("m.yaml", ".", fuzz_write("priors.txt", data, size));
  SimaPluginBoxDecodeStagePayload payload = {0};
  gboolean read = npu_read_priors(document->root, &payload);

  g_assert_true(read == npu_document_finish(document, NULL) && payload.priors_len % 4 == 0);
  if (read)
    fuzz_accept();
}

static void run_mpk(const guint8 *data, gsize size) {
  GError *error = NULL;
  g_autofree gchar *text = npu_mpk_import(fuzz_write("input", data, size), &error);

  if (!fuzz_check(text != NULL, &error))
    return;
  fuzz_accept();

  g_autoptr(NpuPlan) plan = must_plan(text);
  run_stages(npu_plan_get_table(plan));
}

/* The first seed again, in an archive with and without gzip. */
static void make_mpk_seeds(GPtrArray *seeds) {
#if HAVE_ARCHIVE
  for (guint zipped = 0; zipped < 2; zipped++) {
    struct archive *archive = archive_write_new();
    struct archive_entry *entry = archive_entry_new();
    gsize size, used, room = 65536;
    gconstpointer json = g_bytes_get_data(seeds->pdata[0], &size);
    gpointer bytes = g_malloc(room);

    archive_write_set_format_ustar(archive);
    if (zipped)
      archive_write_add_filter_gzip(archive);
    archive_write_open_memory(archive, bytes, room, &used);
    archive_entry_set_pathname(entry, "small_mpk.json");
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (gint64)size);
    archive_write_header(archive, entry);
    archive_write_data(archive, json, size);
    archive_write_free(archive);
    archive_entry_free(entry);
    g_ptr_array_add(seeds, g_bytes_new_take(bytes, used));
  }
#endif
}

const FuzzTarget fuzz_manifest_targets[] = {
    {"short", run_manifest, make_short_seeds},
    {"long", run_manifest, make_long_seeds},
    {"labels", run_labels},
    {"priors", run_priors},
    {"mpk", run_mpk, make_mpk_seeds},
    {NULL},
};
