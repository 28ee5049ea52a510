#include "tools/selftest/devices.h"

#include <npu/engine.h>

#include "tools/installation.h"
#include "tools/selftest/child.h"

#define NOTE_MARK "# note: "

static guint rate(const NpuEngine *engine, const gchar *path) {
  return engine->rate_file ? engine->rate_file(path) : 0;
}

/* The suite's detector, in the installed format that suits @engine best; or NULL. */
static gchar *find_own_model(const NpuEngine *engine) {
  g_autofree gchar *folder = installation_find_test("fixtures", "models");
  g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
  gchar *best = NULL;
  guint best_rating = 0;
  const gchar *name;

  while (files && (name = g_dir_read_name(files))) {
    g_autofree gchar *path = g_build_filename(folder, name, NULL);
    guint rating = g_str_has_prefix(name, "detector.") ? rate(engine, path) : 0;

    if (rating > best_rating || (best && rating == best_rating && strcmp(path, best) < 0)) {
      g_free(best);
      best = g_steal_pointer(&path);
      best_rating = rating;
    }
  }
  return best;
}

/* From the suite's output, which is in the Test Anything Protocol. */
static void append_summary(GString *detail, const gchar *output) {
  g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
  guint n_passed = 0;

  for (gchar **line = lines; *line; line++)
    n_passed += g_str_has_prefix(*line, "ok ");
  g_string_append_printf(detail, "%u tests of the conformance suite", n_passed);
  for (gchar **line = lines; *line; line++) {
    if (g_str_has_prefix(*line, NOTE_MARK))
      g_string_append_printf(detail, "; %s", *line + strlen(NOTE_MARK));
  }
}

static void run_suite(SelftestReport *report, const NpuDevice *device, const gchar *model,
                      gchar **options, gint64 deadline) {
  g_autofree gchar *suite = installation_find_test("npu-conformance", "npu-conformance");
  g_autofree gchar *file = g_path_get_basename(model);
  g_autofree gchar *name = g_strdup_printf("%s %s, with %s", device->engine, device->name, file);
  const gchar *const start[] = {suite,     device->engine, "--device", device->name,
                                "--model", model,          NULL};
  g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
  g_autoptr(GString) detail = g_string_new(device->description);

  for (const gchar *const *word = start; *word; word++)
    g_strv_builder_add(builder, *word);
  for (gchar **option = options; option && *option; option++) {
    g_strv_builder_add(builder, "--option");
    g_strv_builder_add(builder, *option);
  }
  g_auto(GStrv) command = g_strv_builder_end(builder);
  g_auto(SelftestChild) child = selftest_child_run((const gchar *const *)command, deadline);

  g_string_append_c(detail, '\n');
  if (child.verdict == SELFTEST_PASSED)
    append_summary(detail, child.output);
  else
    g_string_append(detail, child.output);
  selftest_report_add(report, child.verdict, name, detail->str);
}

static void skip_device(SelftestReport *report, const NpuDevice *device, const gchar *reason) {
  g_autofree gchar *name = g_strdup_printf("%s %s", device->engine, device->name);
  g_autofree gchar *detail = g_strdup_printf("%s\n%s", device->description, reason);

  selftest_report_add(report, SELFTEST_SKIPPED, name, detail);
}

static void check_device(SelftestReport *report, const NpuDevice *device,
                         const SelftestChoice *choice, gint64 deadline) {
  const NpuEngine *engine = npu_engine_find(device->engine, NULL, NULL);
  g_autofree gchar *own = *choice->models ? NULL : find_own_model(engine);
  gboolean tried = FALSE;

  for (gchar **model = own ? (gchar *[]){own, NULL} : choice->models; *model; model++) {
    if (rate(engine, *model) > 0) {
      run_suite(report, device, *model, choice->options, deadline);
      tried = TRUE;
    }
  }
  if (tried)
    return;
  if (!engine->rate_file)
    skip_device(report, device, "it has no files of its own to be tested with");
  else if (*choice->models)
    skip_device(report, device, "none of the given models suits it");
  else
    skip_device(report, device,
                "no installed model suits it; \"gst-npu selftest MODEL\" tries one");
}

static gboolean is_chosen(const gchar *choice, const gchar *name) {
  return !choice || !name || g_ascii_strcasecmp(choice, name) == 0;
}

/* The reason for which a device is absent starts with its name. NULL if a whole engine is absent.
 */
static gchar *get_name(const NpuDevice *device) {
  gsize length = strspn(device->description, G_CSET_a_2_z G_CSET_DIGITS "-");

  if (device->name)
    return g_strdup(device->name);
  return device->description[length] == ':' ? g_strndup(device->description, length) : NULL;
}

void selftest_check_devices(SelftestReport *report, const SelftestChoice *choice, gint64 deadline) {
  g_autoptr(GPtrArray) devices = npu_list_devices();
  gboolean any = FALSE;

  for (guint i = 0; i < devices->len; i++) {
    const NpuDevice *device = devices->pdata[i];
    g_autofree gchar *name = get_name(device);
    g_autofree gchar *title = g_strjoin(" ", device->engine, name, NULL);

    if (!is_chosen(choice->engine, device->engine) || !is_chosen(choice->device, name))
      continue;
    any = TRUE;
    if (device->name)
      check_device(report, device, choice, deadline);
    else
      selftest_report_add(report, SELFTEST_SKIPPED, title, device->description);
  }
  if (!any)
    selftest_report_add(report, SELFTEST_SKIPPED, "all",
                        "there is no such device; \"gst-npu devices\" lists those present");
}
