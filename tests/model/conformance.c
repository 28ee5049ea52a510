/* What every engine must do, through the public API alone. The models are those that
 * tests/fixtures/make_fixtures.py writes, or their twins in the engine's own format.
 *
 *   npu-conformance ENGINE --models FOLDER [--extension onnx] [--device NAME] [--option KEY=VALUE]
 *
 * "--model FILE" in place of "--models" is a brief check of a device with one file. If that is not
 * the detector, its outputs can be compared only with each other.
 */
#include <glib/gstdio.h>
#include <stdatomic.h>

#include "tests/model/conformance.h"

#define SIDE 64
#define CELLS 16
#define TOLERANCE 0.02 /* room for a device that computes in half precision */
#define SKIP_STATUS 77
#define BRIEF_SECONDS 8

static gchar *engine, *device, *folder, *only_model, *extension, **option_words;
static GArray *options;

typedef struct {
  gfloat image[3][SIDE][SIDE];
  gfloat head[7][CELLS];
  NpuJob *job;
  atomic_int n_calls;
} Frame;

#define assert_fails(call)                                                                         \
  G_STMT_START {                                                                                   \
    g_autoptr(GError) error = NULL;                                                                \
    g_assert_false(call);                                                                          \
    g_assert_true(error && error->domain == NPU_ERROR && *error->message);                         \
  }                                                                                                \
  G_STMT_END

static gchar *model_path(const gchar *name) {
  if (only_model)
    return g_str_equal(name, "detector") ? g_strdup(only_model)
                                         : g_strconcat(only_model, "-", name, NULL);
  return g_strdup_printf("%s/%s.%s", folder, name, extension);
}

static NpuModel *open_path(const gchar *path, GError **error) {
  return npu_model_new(path, engine, device, (const NpuOption *)options->data, options->len, error);
}

static NpuModel *launch(const gchar *name, NpuCoreMode mode) {
  g_autofree gchar *path = model_path(name);
  NpuModel *model;
  assert_ok((model = open_path(path, &error)) &&
            npu_model_set_cores(model, mode, NULL, 0, &error) && npu_model_launch(model, &error));
  return model;
}

static sima_ev_tensor_desc wrap(gpointer data, gsize size, guint rank, const gint64 *sizes) {
  sima_ev_tensor_desc desc;
  assert_ok(npu_tensor_wrap(&desc, data, size, SIMA_EV_DTYPE_FP32, rank, sizes,
                            rank == 4 ? "NCHW" : NULL, &error));
  return desc;
}

static sima_ev_tensor_desc wrap_images(gpointer data, gint64 batch) {
  return wrap(data, batch * sizeof(gfloat[3][SIDE][SIDE]), 4,
              (const gint64[]){batch, 3, SIDE, SIDE});
}

static sima_ev_tensor_desc wrap_heads(gpointer data, gint64 batch) {
  return wrap(data, batch * sizeof(gfloat[7][CELLS]), 3, (const gint64[]){batch, 7, CELLS});
}

/* Each @n paints another cell, or in another colour. */
static void paint(gfloat image[3][SIDE][SIDE], guint n) {
  for (guint i = 0; i < 16 * 16; i++)
    image[n % 3][n % CELLS / 4 * 16 + i / 16][n % 4 * 16 + i % 16] = 1;
}

static void check_head(gfloat head[7][CELLS], guint n) {
  for (guint cell = 0; cell < CELLS; cell++) {
    g_assert_cmpfloat_with_epsilon(head[0][cell], 8 + cell % 4 * 16, TOLERANCE);
    for (guint colour = 0; colour < 3; colour++)
      g_assert_cmpfloat_with_epsilon(head[4 + colour][cell], colour == n % 3 && cell == n % CELLS,
                                     TOLERANCE);
  }
}

static void detect(NpuModel *model, guint n) {
  g_autofree Frame *frame = g_new0(Frame, 1);
  sima_ev_tensor_desc input = wrap_images(frame->image, 1), output = wrap_heads(frame->head, 1);
  paint(frame->image, n);
  assert_ok(npu_model_infer(model, &input, 1, &output, 1, &error));
  check_head(frame->head, n);
}

static void count_call(NpuJob *job, const GError *error, gpointer frame) {
  ((Frame *)frame)->n_calls++;
}

static Frame *submit(NpuModel *model, guint count) {
  Frame *frames = g_new0(Frame, count);
  for (guint i = 0; i < count; i++) {
    Frame *frame = &frames[i];
    sima_ev_tensor_desc input = wrap_images(frame->image, 1), output = wrap_heads(frame->head, 1);
    paint(frame->image, i);
    assert_ok(frame->job = npu_job_new(model, &input, 1, &output, 1, &error));
    npu_job_set_callback(frame->job, count_call, frame, NULL);
  }
  for (guint i = 0; i < count; i++)
    assert_ok(npu_job_submit(frames[i].job, NPU_FOREVER, &error));
  return frames;
}

/* Every job ends once, and is right unless it was cancelled. */
static void collect(Frame *frames, guint count, gboolean may_be_cancelled) {
  for (guint i = 0; i < count; i++) {
    g_autoptr(GError) error = NULL;
    if (npu_job_finish(frames[i].job, &error))
      check_head(frames[i].head, i);
    else if (!may_be_cancelled || error->code != NPU_ERROR_CANCELLED)
      g_assert_no_error(error);
    g_assert_cmpint(frames[i].n_calls, ==, 1);
    npu_job_unref(frames[i].job);
  }
  g_free(frames);
}

/* Some compilers put the network's name in front: "detector/images". */
static const gchar *get_name(const NpuModel *model, NpuDirection direction) {
  const gchar *name = npu_model_get_tensor_name(model, direction, 0), *slash = strrchr(name, '/');
  return slash ? slash + 1 : name;
}

static void test_description(void) {
  g_autofree gchar *path = model_path("detector");
  g_autoptr(NpuModel) model = NULL;
  assert_ok((model = open_path(path, &error)) && npu_model_resolve_outputs(model, &error));
  g_assert_cmpstr(npu_model_get_engine(model), ==, engine);
  g_assert_cmpuint(npu_model_get_n_tensors(model, NPU_INPUT), ==, 1);
  g_assert_cmpuint(npu_model_get_n_tensors(model, NPU_OUTPUT), ==, 1);
  g_assert_cmpstr(get_name(model, NPU_INPUT), ==, "images");
  g_assert_cmpstr(get_name(model, NPU_OUTPUT), ==, "output0");
  const sima_ev_strided_desc *shape = &npu_model_get_tensor(model, NPU_OUTPUT, 0)->logical;
  const gint64 sizes[] = {1, 7, CELLS};
  g_assert_cmpmem(shape->sizes, shape->rank * sizeof(gint64), sizes, sizeof sizes);
}

static void test_core_modes(void) {
  for (NpuCoreMode mode = NPU_CORES_SINGLE; mode <= NPU_CORES_GLOBAL; mode++) {
    g_autoptr(NpuModel) model = launch("detector", mode);
    detect(model, mode);
    collect(submit(model, 40), 40, FALSE);
  }
}

static void test_own_form_is_not_converted(void) {
  g_autoptr(NpuModel) model = launch("detector", NPU_CORES_SINGLE);
  sima_ev_tensor_desc descs[2];
  g_autoptr(GPtrArray) buffers = g_ptr_array_new_with_free_func((GDestroyNotify)npu_buffer_unref);
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    NpuBuffer *buffer;
    assert_ok(buffer = npu_model_new_buffer(model, side, 0, NULL, NPU_MEMORY_MEMFD, &descs[side],
                                            &error));
    g_ptr_array_add(buffers, buffer);
  }
  g_autofree Frame *frame = g_new0(Frame, 1);
  sima_ev_tensor_desc image = wrap_images(frame->image, 1), head = wrap_heads(frame->head, 1);
  paint(frame->image, 5);
  assert_ok(npu_tensor_convert(&image, &descs[NPU_INPUT], &error) &&
            npu_model_infer(model, &descs[NPU_INPUT], 1, &descs[NPU_OUTPUT], 1, &error) &&
            npu_tensor_convert(&descs[NPU_OUTPUT], &head, &error));
  check_head(frame->head, 5);

  NpuModelStats stats;
  npu_model_get_stats(model, &stats);
  g_assert_true(stats.completed == 1 && stats.converted == 0);
  assert_ok(npu_model_speed_run(model, 10, &stats, &error));
  g_assert_true(stats.completed == 10 && stats.converted == 0 && stats.rate > 0);
}

static void test_batches(gconstpointer name) {
  g_autoptr(NpuModel) model = launch(name, NPU_CORES_MULTI);
  for (guint batch = 1; batch <= 5; batch += 2) {
    gfloat(*images)[3][SIDE][SIDE] = g_malloc0(batch * sizeof *images);
    gfloat heads[5][7][CELLS];
    sima_ev_tensor_desc input = wrap_images(images, batch), output = wrap_heads(heads, batch);
    for (guint i = 0; i < batch; i++)
      paint(images[i], i);
    assert_ok(npu_model_infer(model, &input, 1, &output, 1, &error));
    for (guint i = 0; i < batch; i++)
      check_head(heads[i], i);
    g_free(images);
  }
}

static void test_free_output(void) {
  g_autoptr(NpuModel) model = launch("detector", NPU_CORES_SINGLE);
  g_autofree Frame *frame = g_new0(Frame, 1);
  sima_ev_tensor_desc input = wrap_images(frame->image, 1);
  sima_ev_tensor_desc output =
      wrap(frame->head, sizeof frame->head, 3, (const gint64[]){1, 7, NPU_FREE_SIZE});
  paint(frame->image, 7);
  assert_ok(npu_model_infer(model, &input, 1, &output, 1, &error));
  g_assert_cmpint(output.logical.sizes[2], ==, CELLS);
  check_head(frame->head, 7);
}

static void test_quantised(gconstpointer name) {
  g_autoptr(NpuModel) model = launch(name, NPU_CORES_SINGLE);
  const sima_ev_quant_desc *quant = &npu_model_get_tensor(model, NPU_INPUT, 0)->quant;
  g_assert_true(quant->scale == 0.5f && quant->zero_point == -3);
  gfloat values[8] = {-30, -1.5f, 0, 0.5f, 2, 10, 31}, results[8];
  sima_ev_tensor_desc input = wrap(values, sizeof values, 2, (const gint64[]){1, 8});
  sima_ev_tensor_desc output = wrap(results, sizeof results, 2, (const gint64[]){1, 8});
  assert_ok(npu_model_infer(model, &input, 1, &output, 1, &error));
  for (guint i = 0; i < 8; i++)
    g_assert_cmpfloat_with_epsilon(results[i], -values[i], 0.26);
}

static void test_cancelling(void) {
  g_autoptr(NpuModel) model = launch("detector", NPU_CORES_SINGLE);
  Frame *frames = submit(model, 40);
  for (guint i = 0; i < 40; i++)
    npu_job_cancel(frames[i].job);
  collect(frames, 40, TRUE);
  collect(submit(model, 40), 40, FALSE);
}

static void test_disposing(void) {
  g_autoptr(NpuModel) other = launch("detector", NPU_CORES_SINGLE);
  for (guint round = 0; round < 2; round++) {
    g_autoptr(NpuModel) model = launch("detector", round ? NPU_CORES_GLOBAL : NPU_CORES_SINGLE);
    Frame *frames = submit(model, 40);
    assert_ok(npu_model_dispose(model, NPU_FOREVER, &error));
    collect(frames, 40, TRUE);
    detect(other, round);
  }
}

static gboolean can_launch(const gchar *path, GError **error) {
  g_autoptr(NpuModel) model = open_path(path, error);
  return model && npu_model_launch(model, error);
}

static void test_errors(void) {
  g_autofree gchar *path = model_path("detector"), *absent = model_path("absent"), *bytes = NULL;
  g_autofree gchar *pattern = g_strconcat("npu-XXXXXX.", extension, NULL), *damaged = NULL;
  gsize size;
  assert_fails(can_launch(absent, &error));
  assert_fails(npu_model_new(path, engine, "no-such-device", NULL, 0, &error));
  assert_ok(g_file_get_contents(path, &bytes, &size, &error) &&
            g_close(g_file_open_tmp(pattern, &damaged, NULL), &error) &&
            g_file_set_contents(damaged, bytes, (gssize)size / 2, &error));
  assert_fails(can_launch(damaged, &error));
  g_unlink(damaged);

  g_autoptr(NpuModel) model = launch("detector", NPU_CORES_SINGLE);
  gfloat head[7][CELLS];
  sima_ev_tensor_desc desc = wrap_heads(head, 1);
  assert_fails(npu_model_infer(model, &desc, 1, &desc, 1, &error));
  detect(model, 0);
}

/* For a model that not every format has. */
static void add_if_present(const gchar *test, const gchar *name, GTestDataFunc func) {
  g_autofree gchar *path = model_path(name);
  if (g_file_test(path, G_FILE_TEST_EXISTS))
    g_test_add_data_func(test, name, func);
  else if (!only_model)
    g_print("# %s is left out: there is no %s\n", test, path);
}

static gboolean parse_arguments(gint *argc, gchar ***argv) {
  const GOptionEntry entries[] = {
      {"models", 0, 0, G_OPTION_ARG_FILENAME, &folder, "Where the models are", "FOLDER"},
      {"model", 0, 0, G_OPTION_ARG_FILENAME, &only_model, "Or one model, briefly", "FILE"},
      {"extension", 0, 0, G_OPTION_ARG_STRING, &extension, "Of their files (onnx)", "EXT"},
      {"device", 0, 0, G_OPTION_ARG_STRING, &device, "The engine's device", "NAME"},
      {"option", 0, 0, G_OPTION_ARG_STRING_ARRAY, &option_words, "For the engine", "KEY=VALUE"},
      {NULL}};
  g_autoptr(GOptionContext) context = g_option_context_new("ENGINE");
  g_option_context_add_main_entries(context, entries, NULL);
  if (!g_option_context_parse(context, argc, argv, NULL) || *argc != 2 || !folder == !only_model)
    return FALSE;
  engine = (*argv)[1];
  gchar *dot = only_model ? strrchr(only_model, '.') : NULL;
  if (!extension)
    extension = dot && !strchr(dot, '/') ? dot + 1 : "onnx";
  options = g_array_new(FALSE, FALSE, sizeof(NpuOption));
  for (gchar **word = option_words; word && *word; word++) {
    gchar *value = *word;
    NpuOption option = {strsep(&value, "=")};
    option.value = value;
    g_array_append_val(options, option);
  }
  return TRUE;
}

static void add_detector_tests(void) {
  g_test_add_func("/description", test_description);
  g_test_add_func("/core-modes", test_core_modes);
  g_test_add_func("/own-form", test_own_form_is_not_converted);
  g_test_add_data_func("/batch/repeated", "detector", test_batches);
  add_if_present("/batch/free", "detector-batch", test_batches);
  g_test_add_func("/free-output", test_free_output);
  add_if_present("/quantised", "quantised", test_quantised);
  g_test_add_func("/cancelling", test_cancelling);
  g_test_add_func("/disposing", test_disposing);
  g_test_add_func("/errors", test_errors);
}

static void test_any_model(gconstpointer mode) {
  g_autoptr(NpuModel) model = launch("detector", GPOINTER_TO_UINT(mode));
  check_any_model(model);
}

static gboolean is_detector(const NpuModel *model) {
  return npu_model_get_n_tensors(model, NPU_OUTPUT) == 1 &&
         g_str_equal(get_name(model, NPU_INPUT), "images") &&
         npu_model_get_tensor(model, NPU_OUTPUT, 0)->logical.sizes[1] == 7 &&
         npu_model_get_tensor(model, NPU_OUTPUT, 0)->logical.sizes[2] == CELLS;
}

static gboolean check_shapes_are_fixed(const NpuModel *model, GError **error) {
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    for (guint i = 0; i < npu_model_get_n_tensors(model, side); i++) {
      if (npu_model_get_tensor(model, side, i)->storage.nbytes == 0) {
        g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED, "\"%s\" has no fixed shape",
                    npu_model_get_tensor_name(model, side, i));
        return FALSE;
      }
    }
  }
  return TRUE;
}

/* Times a launch and a request, and adds those tests that then fit in BRIEF_SECONDS. */
static gboolean add_brief_tests(NpuModel *model, GError **error) {
  g_autoptr(GTimer) timer = g_timer_new();
  NpuModelStats stats;
  if (!check_shapes_are_fixed(model, error) || !npu_model_launch(model, error))
    return FALSE;
  gdouble loading = g_timer_elapsed(timer, NULL);
  if (!npu_model_speed_run(model, 1, &stats, error))
    return FALSE;
  gdouble request = g_timer_elapsed(timer, NULL) - loading;
  if (request < 0.2 && !npu_model_speed_run(model, 8, &stats, error))
    return FALSE;
  g_print("# note: %.1f requests a second\n", stats.rate);
  if (npu_model_get_fallback(model))
    g_print("# note: %s\n", npu_model_get_fallback(model));
  request = MIN(request, 1 / stats.rate);

  if (is_detector(model) && 10 * loading + 400 * request < BRIEF_SECONDS) {
    add_detector_tests();
  } else if (is_detector(model)) {
    g_print("# note: too slow for the other tests\n");
    g_test_add_func("/description", test_description);
    g_test_add_func("/free-output", test_free_output);
  } else if (loading + 9 * request < BRIEF_SECONDS) {
    g_test_add_data_func("/any-model/single", GUINT_TO_POINTER(NPU_CORES_SINGLE), test_any_model);
    if (2 * loading + 18 * request < BRIEF_SECONDS)
      g_test_add_data_func("/any-model/global", GUINT_TO_POINTER(NPU_CORES_GLOBAL), test_any_model);
  } else {
    g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED,
                "it runs, but is too slow to test: %.1f s to load, and %.1f s a request", loading,
                request);
    return FALSE;
  }
  return TRUE;
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  if (!parse_arguments(&argc, &argv)) {
    g_printerr("usage: npu-conformance ENGINE --models FOLDER; --help lists the rest\n");
    return 2;
  }
  g_autofree gchar *path = model_path("detector");
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuModel) model = open_path(path, &error);
  if (!only_model)
    add_detector_tests();
  else if (model && add_brief_tests(model, &error))
    g_clear_pointer(&model, npu_model_unref);

  if (g_error_matches(error, NPU_ERROR, NPU_ERROR_NOT_FOUND) ||
      (only_model && g_error_matches(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED))) {
    g_print("SKIP: %s\n", error->message);
    return SKIP_STATUS;
  }
  if (only_model && error) {
    g_printerr("%s\n", error->message);
    return 1;
  }
  return g_test_run();
}
