#include <gst/gst.h>
#include <stdlib.h>

#include "benchmarks/results.h"
#include "runtime/base/cpu.h"

static void (*const areas[])(void) = {
    bench_jobs,    bench_overlay, bench_motion,       bench_preprocess,
    bench_convert, bench_decode,  bench_decode_masks, bench_model,
    bench_kv,      bench_track,   bench_pipeline,     bench_streams,
};

static gchar *find_processor(void) {
  g_autofree gchar *text = NULL;
  g_autoptr(GRegex) regex = g_regex_new("^model name\\s*: (.+)$", G_REGEX_MULTILINE, 0, NULL);
  g_autoptr(GMatchInfo) match = NULL;
  if (g_file_get_contents("/proc/cpuinfo", &text, NULL, NULL) &&
      g_regex_match(regex, text, 0, &match))
    return g_match_info_fetch(match, 1);
  return g_strdup("An unnamed processor");
}

static void save(const gchar *path, const gchar *text) {
  g_autoptr(GError) error = NULL;
  if (text && g_file_set_contents(path, text, -1, &error))
    g_print("wrote %s\n", path);
  bench_check(error);
}

int main(int argc, char **argv) {
  BenchOptions options = {.seconds = 0.2};
  g_autofree gchar *json_path = NULL, *svg_path = NULL;
  const GOptionEntry entries[] = {
      {"list", 0, 0, G_OPTION_ARG_NONE, &options.list, "Print the groups' names"},
      {"seconds", 0, 0, G_OPTION_ARG_DOUBLE, &options.seconds, "Time for each case (0.2)", "S"},
      {"json", 0, 0, G_OPTION_ARG_FILENAME, &json_path, "The results (" JSON_PATH ")", "FILE"},
      {"svg", 0, 0, G_OPTION_ARG_FILENAME, &svg_path, "The chart (" SVG_PATH ")", "FILE"},
      {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.filters, NULL, "[FILTER...]"},
      {NULL},
  };
  g_autoptr(GOptionContext) context = g_option_context_new(NULL);
  g_autoptr(GError) error = NULL;
  g_option_context_set_summary(context, "Times gst-npu beside its peers. A filter chooses the "
                                        "groups whose names contain it; * matches anything.");
  g_option_context_add_main_entries(context, entries, NULL);
  if (!g_option_context_parse(context, &argc, &argv, &error)) {
    g_printerr("npu-bench: %s\n", error->message);
    return 2;
  }
  gst_init(NULL, NULL);
  const NpuKernels *kernels = npu_get_kernels(&error);
  bench_check(error);

  g_autofree gchar *processor = find_processor();
  g_auto(GStrv) filters = options.filters;
  g_autoptr(GPtrArray) groups = bench_start(&options);
  if (!options.list)
    g_print("%s, %u cores, %s kernels\n", processor, g_get_num_processors(),
            npu_kernels_get_name(kernels));
  for (gsize i = 0; i < G_N_ELEMENTS(areas); i++)
    areas[i]();
  if (options.list)
    return EXIT_SUCCESS;
  if (filters && groups->len == 0) {
    g_printerr("npu-bench: no group's name contains \"%s\"\nhint: --list prints them\n",
               filters[0]);
    return 2;
  }

  g_autofree gchar *json = bench_to_json(groups, processor, npu_kernels_get_name(kernels));
  g_autofree gchar *svg = bench_to_svg(groups, processor);
  bench_print_summary(groups);
  save(json_path ? json_path : JSON_PATH, json);
  save(svg_path ? svg_path : SVG_PATH, svg);
  return EXIT_SUCCESS;
}
