#include "gst/stage/row.h"

#include "manifest/table/kinds.h"
#include "runtime/stage/row.h"

static gboolean can_run(const NpuRowQuery *query, const gchar *kernel) {
  return npu_element_runs(query->factory_name, npu_kernel_kind_find(kernel));
}

static const SimaPluginStageSpec *find_by_name(const NpuStageTable *table, const gchar *name) {
  const SimaPluginStageSpec *row = npu_stage_find(table, name);

  for (guint i = 0; !row && i < table->stages_len; i++) {
    if (g_strcmp0(table->stages[i].element_name, name) == 0)
      row = &table->stages[i];
  }
  return row;
}

/* 0 if the element cannot run @row. What feeds the element counts for more than its kind. */
static guint rate_fit(const NpuStageTable *table, const SimaPluginStageSpec *row,
                      const NpuRowQuery *query) {
  if (!can_run(query, row->kernel_kind))
    return 0;

  const SimaPluginStageSpec *source = npu_stage_find_source(table, row, 0);
  gboolean same_medium = npu_stage_is_preprocess(row) == query->has_video;
  gboolean same_source = source && g_strcmp0(source->logical_stage_id, query->upstream_id) == 0;
  gboolean same_kind = g_strcmp0(row->plugin_kind, query->factory_name) == 0;
  /* Of two casts, the one to float32 is for an element that follows the model. */
  gboolean same_side =
      !g_str_equal(row->kernel_kind, "cast") ||
      can_run(query,
              row->logical_outputs[0].desc.dtype == SIMA_EV_DTYPE_FP32 ? "dequant" : "quant");
  return 1 + 8 * same_medium + 4 * same_source + 2 * same_kind + same_side;
}

/* The rows whose fit is at least @least. */
static gchar *list_rows(const NpuStageTable *table, const NpuRowQuery *query, guint least) {
  GString *text = g_string_new(NULL);

  for (guint i = 0; i < table->stages_len; i++) {
    const SimaPluginStageSpec *row = &table->stages[i];

    if (rate_fit(table, row, query) >= least)
      g_string_append_printf(text, "%s\"%s\" (%s)", text->len ? ", " : "", row->logical_stage_id,
                             row->plugin_kind);
  }
  return g_string_free(text, FALSE);
}

static const SimaPluginStageSpec *find_by_id(const NpuStageTable *table, const NpuRowQuery *query,
                                             GError **error) {
  const SimaPluginStageSpec *row = find_by_name(table, query->stage_id);

  if (row && can_run(query, row->kernel_kind))
    return row;

  g_autofree gchar *rows = list_rows(table, query, 0);
  g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND,
              "%s has stage-id \"%s\", but %s\nhint: the stages of \"%s\" are %s",
              query->element_name, query->stage_id,
              row ? "another element runs that stage" : "there is no such stage", table->name,
              rows);
  return NULL;
}

static const SimaPluginStageSpec *find_by_fit(const NpuStageTable *table, const NpuRowQuery *query,
                                              GError **error) {
  const SimaPluginStageSpec *best = NULL;
  guint best_fit = 0;
  gboolean tied = FALSE;

  for (guint i = 0; i < table->stages_len; i++) {
    guint fit = rate_fit(table, &table->stages[i], query);

    tied = fit == best_fit || (tied && fit < best_fit);
    if (fit > best_fit) {
      best = &table->stages[i];
      best_fit = fit;
    }
  }
  if (best && !tied)
    return best;

  g_autofree gchar *rows = list_rows(table, query, best_fit);
  if (best)
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "%s could run several stages of \"%s\": %s\nhint: choose one with stage-id",
                query->element_name, table->name, rows);
  else
    g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND,
                "%s can run no stage of \"%s\", which has %s\n"
                "hint: \"gst-npu pipeline\" prints the elements that a manifest needs; with "
                "\"fuse: none\" in it, a contract's conversions are stages of their own",
                query->element_name, table->name, rows);
  return NULL;
}

const SimaPluginStageSpec *npu_row_find(const NpuStageTable *table, const NpuRowQuery *query,
                                        GError **error) {
  if (query->stage_id)
    return find_by_id(table, query, error);

  const SimaPluginStageSpec *row = find_by_name(table, query->element_name);
  return row && can_run(query, row->kernel_kind) ? row : find_by_fit(table, query, error);
}
