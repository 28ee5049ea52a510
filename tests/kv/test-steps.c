#include <pthread.h>

#include "tests/kv/reference.h"

static const gchar *const exports[] = {"llm.onnx", "llm-plain.onnx", "llm-merged.onnx",
                                       "llm-external.onnx"};

static void hide(Reference *references, guint batch, guint first, guint count) {
  for (guint sequence = 0; sequence < batch; sequence++)
    for (guint i = first; i < first + count; i++)
      references[sequence].hidden[i] = TRUE;
}

START_TEST(each_export_prefills_decodes_and_resets) {
  g_autoptr(NpuKvCache) cache = new_cache(exports[_i], 3, 8);
  Reference one = {0}, three[3] = {0};
  ck_assert_uint_eq(npu_kv_cache_get_vocabulary_size(cache), VOCABULARY);
  check_text(cache, &one, "BEAD", 0);
  check_text(cache, &one, "P", 4);
  check_text(cache, &one, "ICK", 5);

  npu_kv_cache_reset(cache);
  ck_assert_uint_eq(npu_kv_cache_get_length(cache), 0);
  ck_assert_uint_eq(npu_kv_cache_get_batch_size(cache), 0);
  check_text(cache, three, "A/B/C", 0);
  check_text(cache, three, "DEFGHIJ/KLMNOPA/CABBAGE", 1);
  ck_assert_uint_eq(npu_kv_cache_get_batch_size(cache), 3);
}
END_TEST

START_TEST(a_batch_can_be_shared_among_cores) {
  g_autoptr(NpuModel) model = launch_model("llm.onnx", NULL, "core-mode=multi");
  g_autoptr(NpuKvCache) cache = npu_kv_cache_new(model, 3, 8, NULL);
  Reference references[3] = {0};
  check_text(cache, references, "AB/CD/EF", 0);
  check_text(cache, references, "G/H/I", 2);
}
END_TEST

typedef struct {
  NpuModel *model;
  gint64 token;
  gfloat logits[MAX_ENTRIES][VOCABULARY];
} Talker;

static void *repeat_token(void *data) {
  Talker *talker = data;
  g_autoptr(NpuKvCache) cache = npu_kv_cache_new(talker->model, 1, MAX_ENTRIES, NULL);
  sima_ev_tensor_desc in, out;
  npu_tensor_wrap(&in, &talker->token, sizeof talker->token, SIMA_EV_DTYPE_INT64, SIZES(1), NULL,
                  NULL);
  for (guint i = 0; i < MAX_ENTRIES; i++) {
    npu_tensor_wrap(&out, talker->logits[i], sizeof talker->logits[i], SIMA_EV_DTYPE_FP32,
                    SIZES(VOCABULARY), NULL, NULL);
    npu_kv_cache_infer(cache, i, &in, NULL, NULL, &out, NULL);
  }
  return NULL;
}

START_TEST(one_model_serves_caches_on_several_threads) {
  g_autoptr(NpuModel) model = launch_model("llm.onnx", NULL, "");
  Talker talkers[4];
  pthread_t threads[G_N_ELEMENTS(talkers)];
  for (guint i = 0; i < G_N_ELEMENTS(talkers); i++) {
    talkers[i] = (Talker){model, i};
    ck_assert_int_eq(pthread_create(&threads[i], NULL, repeat_token, &talkers[i]), 0);
  }
  for (guint i = 0; i < G_N_ELEMENTS(talkers); i++) {
    Reference reference = {0};
    pthread_join(threads[i], NULL);
    for (guint step = 0; step < MAX_ENTRIES; step++)
      reference_check(&reference, i, step, talkers[i].logits[step], 1e-4);
  }
}
END_TEST

START_TEST(a_half_precision_cache_gives_float_logits) {
  g_autoptr(NpuKvCache) cache = new_cache("llm-fp16.onnx", 1, 8);
  Reference reference = {0};
  const gfloat *logits;
  assert_ok(try_text(cache, 0, "ABC", NULL, NULL, &error));
  ck_assert_int_eq(npu_kv_cache_move_tail(cache, 3, 1, 1, NULL), 2);
  assert_ok(logits = try_text(cache, 2, "D", NULL, NULL, &error));
  for (guint i = 0; i < 3; i++)
    reference_add(&reference, i, i);
  hide(&reference, 1, 1, 1);
  reference_check(&reference, 3, 3, logits, 1e-2);
}
END_TEST

START_TEST(embeddings_stand_for_tokens) {
  g_autoptr(NpuKvCache) cache = new_cache("llm-embeds.onnx", 1, 8);
  Reference reference = {0};
  gfloat embeddings[2][WIDTH], logits[2][VOCABULARY];
  sima_ev_tensor_desc in = WRAP(embeddings, FP32, NULL, 2, WIDTH);
  sima_ev_tensor_desc out = WRAP(logits, FP32, NULL, 2, VOCABULARY);
  for (guint first = 0; first < 4; first += 2) {
    for (guint i = 0; i < 2 * WIDTH; i++)
      embeddings[i / WIDTH][i % WIDTH] = (gfloat)reference_embed(first + i / WIDTH, i % WIDTH);
    assert_ok(npu_kv_cache_infer(cache, first, &in, NULL, NULL, &out, &error));
    for (guint i = 0; i < 2; i++)
      reference_check(&reference, first + i, first + i, logits[i], 1e-4);
  }
}
END_TEST

static NpuModelStats get_stats(NpuModel *model) {
  NpuModelStats stats;
  npu_model_get_stats(model, &stats);
  return stats;
}

/* A prefill model with no past can only start; one with a past takes every long step. */
START_TEST(prefill_and_decode_models_share_a_cache_uncopied) {
  g_autoptr(NpuModel) decode = launch_model("llm.onnx", NULL, "");
  g_autoptr(NpuModel) prefill = launch_model(_i ? "llm-merged.onnx" : "llm-prefill.onnx", NULL, "");
  g_autoptr(NpuModel) other = launch_model("llm-fp16.onnx", NULL, "");
  g_autoptr(NpuKvCache) cache = npu_kv_cache_new(decode, 1, 8, NULL);
  Reference reference = {0};
  assert_ok(npu_kv_cache_set_prefill(cache, prefill, &error));
  assert_fails(npu_kv_cache_set_prefill(cache, other, &error), NPU_ERROR_UNSUPPORTED,
               "the cache holds float32");
  check_text(cache, &reference, "ABC", 0);
  check_text(cache, &reference, "D", 3);
  check_text(cache, &reference, "EF", 4);
  ck_assert_uint_eq(get_stats(prefill).completed, 1 + _i);
  ck_assert_uint_eq(get_stats(decode).completed, 2 - _i);
  ck_assert_uint_eq(get_stats(prefill).converted + get_stats(decode).converted, 0);
}
END_TEST

START_TEST(a_smaller_cache_size_rolls_back) {
  g_autoptr(NpuKvCache) cache = new_cache(exports[_i], 2, 6);
  Reference references[2] = {0};
  const gfloat *logits;
  check_text(cache, references, "ABCDEF/GHIJKL", 0);
  assert_ok(logits = try_text(cache, 2, "M/N", NULL, NULL, &error));
  ck_assert_uint_eq(npu_kv_cache_get_length(cache), 3);
  hide(references, 2, 2, 4);
  reference_check(&references[0], 'M' - 'A', 2, logits, 1e-4);
  reference_check(&references[1], 'N' - 'A', 2, logits + VOCABULARY, 1e-4);
  check_text(cache, references, "OP/AB", 3);

  assert_ok(logits = try_text(cache, 0, "C", NULL, NULL, &error));
  reference_check(&(Reference){0}, 'C' - 'A', 0, logits, 1e-4);
}
END_TEST

START_TEST(every_filter_equals_a_masked_run) {
  g_autoptr(NpuKvCache) cache = new_cache("llm.onnx", 2, 12);
  for (guint bits = 0; bits < 16; bits++) {
    Reference references[2] = {0};
    gboolean keep[4];
    gint length = 4, last = 3;
    npu_kv_cache_reset(cache);
    check_text(cache, references, "ABCDEFGHI/PONMLKJIH", 0);
    for (gint i = 0; i < 4; i++) {
      keep[i] = (bits >> i & 1) != 0;
      hide(references, 2, 4 + i, !keep[i]);
      length += keep[i];
      last = keep[i] ? 4 + i : last;
    }
    hide(references, 2, 8, 1); /* it is past cache_size */
    ck_assert_int_eq(npu_kv_cache_filter_tail(cache, 8, 4, keep, NULL), length);
    check_text(cache, references, "JK/BA", last + 1);
  }
}
END_TEST

START_TEST(every_move_equals_a_masked_run) {
  g_autoptr(NpuKvCache) cache = new_cache("llm.onnx", 2, 10);
  for (guint head = 0; head <= 8; head++) {
    for (guint tail = 0; head + tail <= 8; tail++) {
      Reference references[2] = {0};
      npu_kv_cache_reset(cache);
      check_text(cache, references, "ABCDEFGH/PONMLKJI", 0);
      ck_assert_int_eq(npu_kv_cache_move_tail(cache, 8, head, tail, NULL), head + tail);
      hide(references, 2, head, 8 - head - tail);
      check_text(cache, references, "JK/BA", tail ? 8 : head);
    }
  }
}
END_TEST

START_TEST(padding_stays_hidden_and_takes_no_position) {
  g_autoptr(NpuKvCache) cache = new_cache("llm.onnx", 2, 8);
  Reference references[2] = {0};
  guint8 flags[] = {1, 1, 1, 0, 0, 1};
  sima_ev_tensor_desc mask = WRAP(flags, BOOL, NULL, 2, 3);
  const gfloat *logits;
  assert_ok(try_text(cache, 0, "ABC/PPD", NULL, &mask, &error));
  assert_ok(logits = try_text(cache, 3, "E/F", NULL, NULL, &error));
  for (guint i = 0; i < 3; i++)
    reference_add(&references[0], i, i);
  reference_check(&references[0], 'E' - 'A', 3, logits, 1e-4);
  reference_add(&references[1], 'D' - 'A', 0);
  reference_check(&references[1], 'F' - 'A', 1, logits + VOCABULARY, 1e-4);
}
END_TEST

/* Two guesses for one position are tried in turn, and the second is kept. */
START_TEST(positions_and_masks_can_be_given) {
  g_autoptr(NpuKvCache) cache = new_cache("llm.onnx", 1, 8);
  Reference reference = {0};
  gint32 place[] = {20}, flags[] = {1, 1, 0, 1};
  sima_ev_tensor_desc positions = WRAP(place, INT32, NULL, 1), mask = WRAP(flags, INT32, NULL, 4);
  const gfloat *logits;
  check_text(cache, &reference, "AB", 0);
  assert_ok(try_text(cache, 2, "C", &positions, NULL, &error));
  assert_ok(logits = try_text(cache, 3, "D", &positions, &mask, &error));
  reference_check(&reference, 'D' - 'A', 20, logits, 1e-4);
  ck_assert_int_eq(npu_kv_cache_filter_tail(cache, 4, 2, (gboolean[]){FALSE, TRUE}, NULL), 3);
  check_text(cache, &reference, "E", 21);
}
END_TEST

/* Each call asks to roll back, and must not. */
START_TEST(wrong_tensors_change_nothing) {
  g_autoptr(NpuKvCache) cache = new_cache("llm.onnx", 2, 8);
  Reference reference = {0};
  gint64 numbers[] = {1, 2, -1};
  gfloat reals[2 * VOCABULARY] = {0};
  sima_ev_tensor_desc two = WRAP(numbers, INT64, NULL, 2), three = WRAP(numbers, INT64, NULL, 3);
  sima_ev_tensor_desc logits = WRAP(reals, FP32, NULL, 2, VOCABULARY);
  const struct {
    sima_ev_tensor_desc tokens, logits;
    const gchar *message;
  } cases[] = {
      {WRAP(reals, FP32, NULL, 2), logits, "tokens: float32"},
      {WRAP(numbers, INT64, NULL, 2, 1, 1), logits, "must be [1,1], not [2,1,1]"},
      {WRAP(numbers, INT64, NULL, NPU_FREE_SIZE), logits, "1 or more"},
      {WRAP(numbers, INT64, NULL, 2, 1), logits, "the cache holds one of 1"},
      {three, logits, "element 2 is -1"},
      {{0}, logits, "tokens: "},
      {two, WRAP(reals, FP32, NULL, VOCABULARY), "must be [1,2,16], not [16]"},
      {two, WRAP(reals, FP32, NULL, 2, 15), "must be [1,2,16], not [2,15]"},
      {two, WRAP(reals, INT32, NULL, 2, VOCABULARY), "cannot hold"},
      {two, {0}, "logits: "},
  };
  check_text(cache, &reference, "ABC", 0);
  for (guint i = 0; i < G_N_ELEMENTS(cases); i++)
    assert_fails(
        npu_kv_cache_infer(cache, 1, &cases[i].tokens, NULL, NULL, &cases[i].logits, &error),
        NPU_ERROR_INVALID, cases[i].message);
  assert_fails(npu_kv_cache_infer(cache, 1, &two, NULL, NULL, NULL, &error), NPU_ERROR_INVALID,
               "needs logits");
  assert_fails(try_text(cache, 1, "A", &two, NULL, &error), NPU_ERROR_INVALID, "positions: the");
  assert_fails(try_text(cache, 1, "ABC", &three, NULL, &error), NPU_ERROR_INVALID, "is -1");
  assert_fails(try_text(cache, 1, "A", NULL, &three, &error), NPU_ERROR_INVALID, "mask: the");
  assert_fails(try_text(cache, 1, "A", NULL, &two, &error), NPU_ERROR_INVALID, "from 0 to 1");
  check_text(cache, &reference, "D", 3);
}
END_TEST

START_TEST(limits_and_wrong_sizes_change_nothing) {
  g_autoptr(NpuKvCache) cache = new_cache("llm.onnx", 2, 4);
  Reference reference = {0};
  gboolean keep[5] = {0};
  assert_fails(try_text(cache, 1, "A", NULL, NULL, &error), NPU_ERROR_STATE, "holds 0 entries");
  check_text(cache, &reference, "ABCD", 0);
  assert_fails(try_text(cache, 4, "A", NULL, NULL, &error), NPU_ERROR_LIMIT, "full");
  assert_fails(try_text(cache, 2, "ABC", NULL, NULL, &error), NPU_ERROR_LIMIT, "full");
  assert_fails(try_text(cache, 0, "A/B/C", NULL, NULL, &error), NPU_ERROR_LIMIT, "batch of 3");
  assert_fails(try_text(cache, G_MAXUINT, "A", NULL, NULL, &error), NPU_ERROR_STATE, "holds 4");
  assert_fails(npu_kv_cache_filter_tail(cache, 5, 1, keep, &error) >= 0, NPU_ERROR_STATE, "is 5");
  assert_fails(npu_kv_cache_filter_tail(cache, 4, 5, keep, &error) >= 0, NPU_ERROR_INVALID, "5");
  assert_fails(npu_kv_cache_filter_tail(cache, 4, 1, NULL, &error) >= 0, NPU_ERROR_INVALID, "flag");
  assert_fails(npu_kv_cache_move_tail(cache, 4, 2, 3, &error) >= 0, NPU_ERROR_INVALID, "5 entries");
  assert_fails(npu_kv_cache_move_tail(cache, 4, G_MAXUINT, 2, &error) >= 0, NPU_ERROR_INVALID,
               "4294967297");
  ck_assert_int_eq(npu_kv_cache_move_tail(cache, 4, 1, 2, NULL), 3);
  hide(&reference, 1, 1, 1);
  check_text(cache, &reference, "E", 4);
}
END_TEST

START_TEST(an_engine_failure_keeps_the_entries_before_it) {
  g_autoptr(NpuKvCache) cache = new_cache("llm.onnx", 1, 8);
  Reference reference = {0};
  check_text(cache, &reference, "ABC", 0);
  assert_fails(try_text(cache, 2, "Z", NULL, NULL, &error), NPU_ERROR_ENGINE, "25");
  ck_assert_uint_eq(npu_kv_cache_get_length(cache), 2);
  hide(&reference, 1, 2, 1);
  check_text(cache, &reference, "D", 2);
}
END_TEST

START_TEST(a_cache_needs_a_launched_model) {
  g_autoptr(NpuModel) model = new_model("llm.onnx", NULL, "");
  assert_fails(npu_kv_cache_new(model, 1, 8, &error), NPU_ERROR_STATE, "not been launched");
  assert_ok(npu_model_launch(model, &error));
  g_autoptr(NpuKvCache) cache = npu_kv_cache_new(model, 1, 8, NULL);
  check_text(cache, &(Reference){0}, "AB", 0);
  assert_ok(npu_model_dispose(model, NPU_FOREVER, &error));
  assert_fails(try_text(cache, 1, "A", NULL, NULL, &error), NPU_ERROR_STATE, "disposed");
  ck_assert_uint_eq(npu_kv_cache_get_length(cache), 2);
}
END_TEST

START_TEST(what_an_export_lacks_cannot_be_asked_for) {
  g_autoptr(NpuKvCache) cache = new_cache("llm-plain.onnx", 1, 8);
  gint64 zero[] = {0};
  sima_ev_tensor_desc desc = WRAP(zero, INT64, NULL, 1);
  assert_fails(try_text(cache, 0, "A", &desc, NULL, &error), NPU_ERROR_UNSUPPORTED, "position_ids");
  assert_fails(try_text(cache, 0, "A", NULL, &desc, &error), NPU_ERROR_UNSUPPORTED,
               "attention_mask");

  assert_ok(try_text(cache, 0, "ABCD", NULL, NULL, &error));
  assert_fails(npu_kv_cache_move_tail(cache, 4, 1, 2, &error) >= 0, NPU_ERROR_UNSUPPORTED, "moved");
  assert_fails(npu_kv_cache_filter_tail(cache, 4, 2, (gboolean[]){FALSE, TRUE}, &error) >= 0,
               NPU_ERROR_UNSUPPORTED, "moved");
  ck_assert_int_eq(npu_kv_cache_filter_tail(cache, 4, 2, (gboolean[]){TRUE, FALSE}, NULL), 3);
}
END_TEST

static gboolean can_cache(const gchar *file, guint max_batch, guint max_length, GError **error) {
  g_autoptr(NpuModel) model = launch_model(file, NULL, "");
  g_autoptr(NpuKvCache) cache = npu_kv_cache_new(model, max_batch, max_length, error);
  return cache != NULL;
}

START_TEST(wrong_models_and_limits_are_refused) {
  assert_fails(can_cache("classifier.onnx", 1, 8, &error), NPU_ERROR_UNSUPPORTED, "no cache");
  assert_fails(can_cache("llm-unknown.onnx", 1, 8, &error), NPU_ERROR_UNSUPPORTED,
               "\"token_type_ids\"");
  assert_fails(can_cache("llm.onnx", 0, 8, &error), NPU_ERROR_LIMIT, "not 0 of 8");
  assert_fails(can_cache("llm.onnx", 1, 0, &error), NPU_ERROR_LIMIT, "not 1 of 0");
  assert_fails(can_cache("llm.onnx", 1, G_MAXUINT, &error), NPU_ERROR_LIMIT, "4294967295");
  assert_fails(can_cache("llm.onnx", NPU_KV_MAX_BATCH, NPU_KV_MAX_LENGTH, &error), NPU_ERROR_LIMIT,
               "4 GiB");
}
END_TEST

START_TEST(a_fixed_batch_is_kept_to) {
  g_autoptr(NpuModel) model = new_model("llm.onnx", NULL, "");
  Reference references[2] = {0};
  assert_ok(npu_model_set_input_shape(model, npu_model_find_tensor(model, NPU_INPUT, "input_ids"),
                                      SIZES(2, NPU_FREE_SIZE), &error));
  assert_ok(npu_model_launch(model, &error));
  assert_fails(npu_kv_cache_new(model, 3, 8, &error), NPU_ERROR_INVALID, "fixed at 2");
  g_autoptr(NpuKvCache) cache = npu_kv_cache_new(model, 2, 8, NULL);
  assert_fails(try_text(cache, 0, "A", NULL, NULL, &error), NPU_ERROR_INVALID, "must be [2,1]");
  check_text(cache, references, "AB/CD", 0);
  check_text(cache, references, "E/F", 2);
}
END_TEST

int main(void) {
  if (!have_onnxruntime())
    return 77;
  TCase *tcase = tcase_create("steps");
  tcase_add_loop_test(tcase, each_export_prefills_decodes_and_resets, 0, G_N_ELEMENTS(exports));
  tcase_add_test(tcase, a_batch_can_be_shared_among_cores);
  tcase_add_test(tcase, one_model_serves_caches_on_several_threads);
  tcase_add_test(tcase, a_half_precision_cache_gives_float_logits);
  tcase_add_test(tcase, embeddings_stand_for_tokens);
  tcase_add_loop_test(tcase, prefill_and_decode_models_share_a_cache_uncopied, 0, 2);
  tcase_add_loop_test(tcase, a_smaller_cache_size_rolls_back, 0, G_N_ELEMENTS(exports));
  tcase_add_test(tcase, every_filter_equals_a_masked_run);
  tcase_add_test(tcase, every_move_equals_a_masked_run);
  tcase_add_test(tcase, padding_stays_hidden_and_takes_no_position);
  tcase_add_test(tcase, positions_and_masks_can_be_given);
  tcase_add_test(tcase, wrong_tensors_change_nothing);
  tcase_add_test(tcase, limits_and_wrong_sizes_change_nothing);
  tcase_add_test(tcase, an_engine_failure_keeps_the_entries_before_it);
  tcase_add_test(tcase, a_cache_needs_a_launched_model);
  tcase_add_test(tcase, what_an_export_lacks_cannot_be_asked_for);
  tcase_add_test(tcase, wrong_models_and_limits_are_refused);
  tcase_add_test(tcase, a_fixed_batch_is_kept_to);
  return test_run("kv-steps", tcase);
}
