/* The files that describe zones and sites. */
#include "manifest/yaml/text.h"
#include "manifest/zones.h"
#include "runtime/zones/counter.h"
#include "tests/fuzz/fuzz.h"

/* An object wanders over the shapes, as the input's bytes say. */
static void walk(GPtrArray *shapes, const guint8 *data, gsize size) {
  g_autoptr(NpuCounter) counter = npu_counter_new(shapes);

  for (gsize i = 0; i + 1 < MIN(size, 64); i += 2) {
    g_autoptr(NpuResult) result = npu_result_new_detections();

    npu_detection_set_track(npu_result_add_box(result, data[i], data[i + 1], 8, 8, 1, 0, "person"),
                            1);
    npu_counter_step(counter, result, &(NpuCounterFrame){128, 128, 0.25, 2});
    g_free(npu_result_to_json(result));
  }
  npu_counter_end_tracks(counter);
}

static void run_zones(const guint8 *data, gsize size) {
  GError *error = NULL;
  g_autofree gchar *text = npu_text_decode("zones.yaml", (const gchar *)data, size, &error);
  g_autoptr(GPtrArray) shapes = text ? npu_zones_parse("zones.yaml", text, &error) : NULL;

  if (!fuzz_check(shapes != NULL, &error))
    return;
  fuzz_accept();
  walk(shapes, data, size);
}

const FuzzTarget fuzz_site_targets[] = {
    {"zones", run_zones},
    {NULL},
};
