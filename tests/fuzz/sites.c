/* The files that describe zones and sites. */
#include "manifest/credentials.h"
#include "manifest/yaml/text.h"
#include "manifest/zones.h"
#include "runtime/zones/counter.h"
#include "tests/fuzz/fuzz.h"
#include "tools/site/site.h"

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

/* What a site hands to npuzones must be a file that it takes. */
static void check_zones(const SiteCamera *camera) {
  for (guint i = 0; i < camera->elements->len; i++) {
    const gchar *text = site_element_get(camera->elements->pdata[i], "config-text");
    GError *error = NULL;
    g_autoptr(GPtrArray) shapes = text ? npu_zones_parse("config-text", text, &error) : NULL;

    g_assert_no_error(error);
  }
}

static void run_site(const guint8 *data, gsize size) {
  static const gchar manifest[] = "model: {path: detector.onnx}\npreprocess: {resize: stretch}\n"
                                  "decode: {type: yolov8, labels: [red, green, blue]}\n";
  static const gchar secret[] = "me:0123456789abcdef\n";
  GError *error = NULL;

  fuzz_write("cells.yaml", manifest, strlen(manifest));
  fuzz_write("secret", secret, strlen(secret));

  g_autoptr(Site) site =
      site_load(fuzz_write("site.yaml", data, size), &(SiteShare){.all = TRUE}, &error);
  if (!fuzz_check(site != NULL, &error) || !site)
    return;
  fuzz_accept();
  for (guint i = 0; i < site->cameras->len; i++)
    check_zones(site->cameras->pdata[i]);
}

static void run_credentials(const guint8 *data, gsize size) {
  g_autofree gchar *user = NULL;
  g_autofree gchar *password = NULL;
  GError *error = NULL;

  if (fuzz_check(npu_credentials_read(fuzz_write("secret", data, size), &user, &password, &error),
                 &error))
    fuzz_accept();
}

const FuzzTarget fuzz_site_targets[] = {
    {"zones", run_zones},
    {"site", run_site},
    {"credentials", run_credentials},
    {NULL},
};
