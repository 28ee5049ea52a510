#include "benchmarks/pipeline/emulated.h"

#include "benchmarks/bench.h"
#include "manifest/load.h"

/* Appends one of YOLOv8's raw heads to the contract, and its bytes to the recording. With a
 * multiple of 16 channels a tile has no padding, so any byte is a value. */
static void add_head(GString *text, GByteArray *dump, guint side, gboolean scores, GRand *random) {
  guint channels = scores ? 80 : 64, size = side * side * channels, start = dump->len;

  g_string_append_printf(text,
                         "    - {name: %s_%u, dtype: int8, shape: [1, %u, %u, %u], axes: NHWC, "
                         "scale: 0.08, layout: blocked, tile: [4, %u, %u]}\n",
                         scores ? "class_logit" : "box", side, side, side, channels, side,
                         channels);
  g_byte_array_set_size(dump, start + size);
  for (guint i = 0; i < size; i++)
    dump->data[start + i] = (guint8)g_rand_int_range(random, -128, scores ? -60 : 128);
  for (guint i = 0; scores && i < EMULATED_CANDIDATES * side * side / 8400 + 1; i++)
    dump->data[start + g_rand_int_range(random, 0, (gint)size)] = 30;
}

gchar *emulated_describe(const gchar *dump_path, guint latency_ms) {
  g_autoptr(GString) text = g_string_new(NULL);
  g_autoptr(GByteArray) dump = g_byte_array_new();
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  g_autofree gchar *name = g_path_get_basename(dump_path);
  g_autoptr(GError) error = NULL;

  g_string_printf(text,
                  "version: 1\n"
                  "decode: {type: yolov8, labels: coco}\n"
                  "model:\n"
                  "  engine: emulator\n"
                  "  options: {latency-ms: %u, replay: %s}\n"
                  "  inputs:\n"
                  "    - {name: images, dtype: int8, shape: [1, 640, 640, 3], axes: NHWC, "
                  "scale: 0.003921569, zero-point: -128, layout: compact, tile: [640, 13, 3]}\n"
                  "  outputs:\n",
                  latency_ms, name);
  for (guint i = 0; i < 6; i++)
    add_head(text, dump, 80 >> i % 3, i >= 3, random);
  g_file_set_contents(dump_path, (const gchar *)dump->data, dump->len, &error);
  bench_check(error);
  return g_strdup(text->str);
}

NpuPlan *emulated_load(const gchar *dump_path, guint latency_ms) {
  g_autofree gchar *text = emulated_describe(dump_path, latency_ms);
  g_autofree gchar *folder = g_path_get_dirname(dump_path);
  g_autoptr(GError) error = NULL;
  NpuPlan *plan = npu_plan_load_text(text, -1, "benchmark", folder, &error);

  bench_check(error);
  return plan;
}
