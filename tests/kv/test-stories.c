/* A real Llama, against the tokens that its reference implementation gives. */
#include <json-glib/json-glib.h>

#include "tests/kv/reference.h"

#define MODEL "models/llm/stories260K.onnx"
#define EXPECTED "expected/stories260K_greedy.json"

enum {
  N_TOKENS = 200,
  N_WORDS = 512,
  START = 1
};

static const gchar *program;

static void read_expected(gint64 tokens[N_TOKENS]) {
  g_autofree gchar *path = test_data_path(EXPECTED);
  g_autoptr(JsonParser) parser = json_parser_new();
  assert_ok(json_parser_load_from_file(parser, path, &error));
  JsonArray *ids = json_object_get_array_member(json_node_get_object(json_parser_get_root(parser)),
                                                "greedy_ids");
  ck_assert_uint_eq(json_array_get_length(ids), N_TOKENS);
  for (guint i = 0; i < N_TOKENS; i++)
    tokens[i] = json_array_get_int_element(ids, i);
}

/* These two assert nothing, since the second process has no test runner. */
static NpuKvCache *open_cache(GError **error) {
  g_autofree gchar *path = test_data_path(MODEL);
  g_autoptr(NpuModel) model = npu_model_new(path, NULL, NULL, NULL, 0, error);
  return model && npu_model_launch(model, error) ? npu_kv_cache_new(model, 1, N_TOKENS, error)
                                                 : NULL;
}

static gboolean advance(NpuKvCache *cache, gint64 *token, const sima_ev_tensor_desc *mask,
                        gfloat logits[N_WORDS], GError **error) {
  sima_ev_tensor_desc in, out;
  if (!npu_tensor_wrap(&in, token, sizeof *token, SIMA_EV_DTYPE_INT64, SIZES(1), NULL, error) ||
      !npu_tensor_wrap(&out, logits, N_WORDS * sizeof *logits, SIMA_EV_DTYPE_FP32, SIZES(N_WORDS),
                       NULL, error) ||
      !npu_kv_cache_infer(cache, npu_kv_cache_get_length(cache), &in, NULL, mask, &out, error))
    return FALSE;
  *token = 0;
  for (guint i = 1; i < N_WORDS; i++)
    *token = logits[i] > logits[*token] ? i : *token;
  return TRUE;
}

/* The second process: prints the tokens that follow a dump and @token. */
static int resume(const gchar *path, gint64 token) {
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuKvCache) cache = open_cache(&error);
  gfloat logits[N_WORDS];
  if (cache && npu_kv_cache_load_file(cache, path, &error))
    while (npu_kv_cache_get_length(cache) < N_TOKENS &&
           advance(cache, &token, NULL, logits, &error))
      g_print("%" G_GINT64_FORMAT " ", token);
  if (error)
    g_printerr("%s\n", error->message);
  return error != NULL;
}

static NpuKvCache *generate(const gint64 *expected, guint count) {
  NpuKvCache *cache;
  gfloat logits[N_WORDS];
  gint64 token = START;
  assert_ok(cache = open_cache(&error));
  for (guint i = 0; i < count; i++) {
    assert_ok(advance(cache, &token, NULL, logits, &error));
    ck_assert_int_eq(token, expected[i]);
  }
  return cache;
}

START_TEST(it_gives_the_expected_tokens) {
  gint64 expected[N_TOKENS];
  read_expected(expected);
  g_autoptr(NpuKvCache) cache = generate(expected, N_TOKENS);
  ck_assert_uint_eq(npu_kv_cache_get_length(cache), N_TOKENS);
}
END_TEST

START_TEST(another_process_goes_on_from_a_dump) {
  enum {
    FIRST = 77
  };
  gint64 expected[N_TOKENS];
  read_expected(expected);
  g_autoptr(NpuKvCache) cache = generate(expected, FIRST);
  g_autofree gchar *path = test_tmp_path("story.kv"), *printed = NULL;
  assert_ok(npu_kv_cache_dump_file(cache, path, &error));

  g_autofree gchar *token = g_strdup_printf("%" G_GINT64_FORMAT, expected[FIRST - 1]);
  gint status;
  assert_ok(g_spawn_sync(NULL, (gchar *[]){(gchar *)program, path, token, NULL}, NULL,
                         G_SPAWN_DEFAULT, NULL, NULL, &printed, NULL, &status, &error));
  ck_assert_int_eq(status, 0);
  g_autoptr(GString) rest = g_string_new("");
  for (guint i = FIRST; i < N_TOKENS; i++)
    g_string_append_printf(rest, "%" G_GINT64_FORMAT " ", expected[i]);
  ck_assert_str_eq(printed, rest->str);
}
END_TEST

START_TEST(a_filtered_cache_gives_the_logits_of_a_masked_run) {
  gint64 expected[N_TOKENS], flags[] = {1, 1, 1, 1, 1, 0, 1, 0, 1};
  sima_ev_tensor_desc mask = WRAP(flags, INT64, NULL, 9);
  read_expected(expected);
  g_autoptr(NpuKvCache) filtered = generate(expected, 8);
  g_autoptr(NpuKvCache) masked = generate(expected, 8);
  g_autoptr(NpuKvCache) whole = generate(expected, 8);
  gfloat got[N_WORDS], wanted[N_WORDS], unfiltered[N_WORDS], effect = 0;
  ck_assert_int_eq(npu_kv_cache_filter_tail(filtered, 8, 4, (gboolean[]){1, 0, 1, 0}, NULL), 6);
  assert_ok(advance(filtered, &(gint64){expected[7]}, NULL, got, &error));
  assert_ok(advance(masked, &(gint64){expected[7]}, &mask, wanted, &error));
  assert_ok(advance(whole, &(gint64){expected[7]}, NULL, unfiltered, &error));
  for (guint i = 0; i < N_WORDS; i++) {
    ck_assert_float_eq_tol(got[i], wanted[i], 1e-4);
    effect = MAX(effect, ABS(got[i] - unfiltered[i]));
  }
  ck_assert_float_gt(effect, 0.1);
}
END_TEST

int main(int argc, char **argv) {
  if (argc == 3)
    return resume(argv[1], g_ascii_strtoll(argv[2], NULL, 10));
  if (!test_has_data(MODEL) || !test_has_data(EXPECTED) || !have_onnxruntime())
    return 77;
  program = argv[0];
  TCase *tcase = tcase_create("stories");
  tcase_add_test(tcase, it_gives_the_expected_tokens);
  tcase_add_test(tcase, another_process_goes_on_from_a_dump);
  tcase_add_test(tcase, a_filtered_cache_gives_the_logits_of_a_masked_run);
  return test_run("kv-stories", tcase);
}
