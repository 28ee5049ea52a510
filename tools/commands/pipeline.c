/* gst-npu pipeline: a plan as a launch line or a graph. */
#include "manifest/load.h"
#include "tools/cli.h"
#include "tools/commands/sites.h"
#include "tools/emit/emit.h"
#include "tools/launch-line.h"
#include "tools/media/feed.h"

static struct {
  gchar **inputs;
  gchar **outputs;
  gboolean bare;
  gboolean dot;
} options;

static const GOptionEntry entries[] = {
    {"input", 'i', 0, G_OPTION_ARG_FILENAME_ARRAY, &options.inputs,
     "The video, image, URI or file of tensors to read, in place of a test source; one for each "
     "open input",
     "INPUT"},
    {"output", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &options.outputs,
     "The file for the JSON Lines or the tensors; one for each open output", "FILE"},
    {"bare", 0, 0, G_OPTION_ARG_NONE, &options.bare,
     "Print the stages alone, with no source or sink"},
    {"dot", 0, 0, G_OPTION_ARG_NONE, &options.dot, "Print a Graphviz graph of the plan"},
    SITES_OPTIONS,
    {NULL},
};

static CliStatus print_line(const gchar *manifest, const NpuStageTable *table) {
  g_autoptr(GPtrArray) inputs = NULL;
  g_autoptr(GError) error = NULL;
  guint n_inputs, n_outputs;

  if (options.inputs && feed_init(&error))
    inputs = inputs_expand(options.inputs, &error);
  if (error)
    return cli_fail(error);
  launch_count_ends(table, &n_inputs, &n_outputs);
  if (inputs && inputs->len != n_inputs)
    return cli_usage_error("%s takes %u input%s, but -i names %u", manifest, n_inputs,
                           n_inputs == 1 ? "" : "s", inputs->len);
  if (options.outputs && g_strv_length(options.outputs) != n_outputs)
    return cli_usage_error("%s gives %u output%s, but -o names %u", manifest, n_outputs,
                           n_outputs == 1 ? "" : "s", g_strv_length(options.outputs));

  const LaunchEnds ends = {manifest, inputs, options.outputs, options.bare};
  g_autofree gchar *line = launch_line_new(table, &ends, &error);
  return line ? cli_print(line) : cli_fail(error);
}

static CliStatus print_stages_in_use(const gchar *manifest, const NpuPlan *plan) {
  const NpuStageTable *whole = npu_plan_get_table(plan);
  g_autoptr(GArray) stages = g_array_new(FALSE, FALSE, sizeof *whole->stages);
  NpuStageTable table = *whole;

  for (guint i = 0; i < whole->stages_len; i++) {
    if (!npu_plan_is_for_dumps(plan, &whole->stages[i]))
      g_array_append_vals(stages, &whole->stages[i], 1);
  }
  table.stages = (gconstpointer)stages->data;
  table.stages_len = stages->len;
  return print_line(manifest, &table);
}

static CliStatus run_command(gchar **arguments) {
  g_autoptr(GError) error = NULL;

  if (sites_is_meant(arguments[0]))
    return options.bare || options.dot || options.inputs || options.outputs
               ? cli_usage_error("a site takes none of -i, -o, --bare and --dot")
               : sites_print_lines(arguments[0]);
  if (options.bare && options.dot)
    return cli_usage_error("choose one of --bare and --dot");
  if ((options.bare || options.dot) && (options.inputs || options.outputs))
    return cli_usage_error("-i and -o go with neither --bare nor --dot");

  g_autoptr(NpuPlan) plan = cli_load_plan(arguments[0], &error);
  if (!plan)
    return cli_fail(error);
  if (!options.dot)
    return print_stages_in_use(arguments[0], plan);

  g_autofree gchar *graph = npu_plan_draw(plan);
  return cli_print(graph);
}

const CliCommand cli_pipeline = {
    .name = "pipeline",
    .summary = "Print a manifest's or a site's pipeline, for gst-launch-1.0 or as a graph",
    .arguments = "MANIFEST",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = entries,
    .run = run_command,
};
