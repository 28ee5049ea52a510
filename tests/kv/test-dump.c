#include <glib/gstdio.h>
#include <signal.h>
#include <sys/resource.h>

#include "tests/kv/reference.h"

/* Offsets that docs/kv-cache.md gives. */
enum {
  VERSION_AT = 8,
  BATCH_AT = 12,
  LENGTH_AT = 16,
  ENTRIES_AT = 64,
  CHECKSUM_SIZE = 32
};

static GBytes *dump_of(NpuKvCache *cache) {
  GBytes *dump;
  assert_ok(dump = npu_kv_cache_dump(cache, &error));
  return dump;
}

static gchar *copy_fixture(const gchar *name, const gchar *new_name) {
  g_autofree gchar *path = test_fixture_path(name), *contents = NULL;
  gsize size;
  ck_assert(g_file_get_contents(path, &contents, &size, NULL));
  return test_write_file(new_name, contents, (gssize)size);
}

/* The copy has other limits, and its model has another path. */
START_TEST(a_dump_holds_lengths_positions_and_masks) {
  g_autofree gchar *moved = copy_fixture("llm.onnx", "moved.onnx"), *path = test_tmp_path("kv");
  g_autoptr(NpuKvCache) cache = new_cache("llm.onnx", 2, 6);
  g_autoptr(NpuKvCache) copy = new_cache(moved, 3, 9);
  g_autoptr(GBytes) empty = dump_of(cache);
  Reference references[2] = {0};
  guint8 flags[] = {0, 1, 1, 1, 1, 1, 0, 1, 1, 1};
  sima_ev_tensor_desc mask = WRAP(flags, BOOL, NULL, 2, 5);
  check_text(cache, references, "ABCDEF/GHIJKL", 0);
  ck_assert_int_eq(npu_kv_cache_move_tail(cache, 6, 2, 2, NULL), 4);
  assert_ok(try_text(cache, 4, "M/N", NULL, &mask, &error));
  for (guint i = 0; i < 2; i++) {
    references[i].hidden[i] = references[i].hidden[2] = references[i].hidden[3] = TRUE;
    reference_add(&references[i], 'M' - 'A' + i, 6);
  }

  g_autoptr(GBytes) dump = dump_of(cache);
  assert_ok(npu_kv_cache_dump_file(cache, path, &error));
  assert_ok(_i ? npu_kv_cache_load_file(copy, path, &error)
               : npu_kv_cache_load(copy, dump, &error));
  ck_assert_uint_eq(npu_kv_cache_get_length(copy), 5);
  ck_assert_uint_eq(npu_kv_cache_get_batch_size(copy), 2);
  g_autoptr(GBytes) again = dump_of(copy);
  ck_assert(g_bytes_equal(dump, again));
  check_text(copy, references, "OP/AB", 7);

  assert_ok(npu_kv_cache_load(copy, empty, &error));
  check_text(copy, &(Reference){0}, "A", 0);
}
END_TEST

START_TEST(a_version_1_file_loads_and_goes_on) {
  g_autofree gchar *model = test_source_path("interface/v1/llm.onnx");
  g_autofree gchar *path = test_source_path("interface/v1/llm.kv");
  g_autoptr(NpuKvCache) cache = new_cache(model, 2, 8);
  Reference references[2] = {0};
  for (guint i = 0; i < 10; i++)
    reference_add(&references[i / 5], i, i % 5); /* ABCDE/FGHIJ */
  assert_ok(npu_kv_cache_load_file(cache, path, &error));
  ck_assert_uint_eq(npu_kv_cache_get_length(cache), 5);
  check_text(cache, references, "KL/MN", 5);
}
END_TEST

static gboolean load_bytes(NpuKvCache *cache, gconstpointer data, gsize size, GError **error) {
  g_autoptr(GBytes) bytes = g_bytes_new(data, size);
  return npu_kv_cache_load(cache, bytes, error);
}

START_TEST(every_cut_and_every_changed_byte_is_refused) {
  g_autoptr(NpuKvCache) cache = new_cache("llm.onnx", 1, 8);
  Reference reference = {0};
  gsize size;
  check_text(cache, &reference, "AB", 0);
  g_autofree guint8 *dump = g_bytes_unref_to_data(dump_of(cache), &size);
  check_text(cache, &reference, "C", 2);
  for (gsize i = 0; i < size; i++) {
    assert_fails(load_bytes(cache, dump, i, &error), NPU_ERROR_INVALID, i ? "truncated" : "not a");
    dump[i] ^= 1;
    ck_assert(!load_bytes(cache, dump, size, NULL));
    dump[i] ^= 1;
  }
  dump = g_realloc(dump, size + 1);
  dump[size] = 0;
  assert_fails(load_bytes(cache, dump, size + 1, &error), NPU_ERROR_INVALID, "altered");
  check_text(cache, &reference, "D", 3);
}
END_TEST

START_TEST(a_right_checksum_does_not_excuse_wrong_fields) {
  static const struct {
    gsize offset;
    guint32 value;
    NpuError code;
    const gchar *message;
  } cases[] = {
      {VERSION_AT, 2, NPU_ERROR_UNSUPPORTED, "version 2"},
      {BATCH_AT, 0, NPU_ERROR_INVALID, "does not fit"},
      {BATCH_AT, G_MAXUINT32, NPU_ERROR_LIMIT, "room for 1 of 8"},
      {LENGTH_AT, 8, NPU_ERROR_INVALID, "does not fit"},
      {LENGTH_AT, 9, NPU_ERROR_LIMIT, "room for 1 of 8"},
      {ENTRIES_AT + 4, G_MAXUINT32, NPU_ERROR_INVALID, "entry 1"},
      {ENTRIES_AT + 8, 0x0202, NPU_ERROR_INVALID, "entry 0"},
  };
  g_autoptr(NpuKvCache) cache = new_cache("llm.onnx", 1, 8);
  Reference reference = {0};
  check_text(cache, &reference, "AB", 0);
  for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
    gsize size;
    g_autofree guint8 *dump = g_bytes_unref_to_data(dump_of(cache), &size);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    memcpy(dump + cases[i].offset, &cases[i].value, sizeof cases[i].value);
    g_checksum_update(checksum, dump, (gssize)size - CHECKSUM_SIZE);
    g_checksum_get_digest(checksum, dump + size - CHECKSUM_SIZE, &(gsize){CHECKSUM_SIZE});
    assert_fails(load_bytes(cache, dump, size, &error), cases[i].code, cases[i].message);
  }
  check_text(cache, &reference, "C", 2);
}
END_TEST

START_TEST(a_dump_is_tied_to_the_graph_and_its_external_weights) {
  static const gfloat other_weights[VOCABULARY * WIDTH] = {1};
  g_autofree gchar *path = copy_fixture("llm-external.onnx", "llm.onnx");
  g_free(copy_fixture("llm-external.weights", "llm-external.weights"));
  g_autoptr(NpuKvCache) cache = new_cache(path, 1, 8);
  g_autoptr(NpuKvCache) stale = new_cache(path, 1, 8);
  g_autoptr(NpuKvCache) other_graph = new_cache("llm.onnx", 1, 8);
  check_text(cache, &(Reference){0}, "AB", 0);
  g_autoptr(GBytes) dump = dump_of(cache);
  assert_fails(npu_kv_cache_load(other_graph, dump, &error), NPU_ERROR_INVALID, "another model");

  g_free(test_write_file("llm-external.weights", other_weights, sizeof other_weights));
  g_free(copy_fixture("llm-external.onnx", "llm.onnx"));
  g_autoptr(NpuKvCache) retrained = new_cache(path, 1, 8);
  assert_fails(npu_kv_cache_load(retrained, dump, &error), NPU_ERROR_INVALID, "another model");
  assert_fails(npu_kv_cache_dump(stale, &error), NPU_ERROR_STATE, "has changed");
}
END_TEST

START_TEST(wrong_files_are_named) {
  g_autoptr(NpuKvCache) cache = new_cache("llm.onnx", 1, 8);
  g_autofree gchar *absent = test_tmp_path("no/kv"), *fifo = test_tmp_path("fifo");
  g_autofree gchar *empty = test_write_file("empty", "", 0);
  ck_assert_int_eq(mkfifo(fifo, 0600), 0);
  assert_fails(npu_kv_cache_load_file(cache, absent, &error), NPU_ERROR_NOT_FOUND, absent);
  assert_fails(npu_kv_cache_dump_file(cache, absent, &error), NPU_ERROR_IO, absent);
  assert_fails(npu_kv_cache_load_file(cache, empty, &error), NPU_ERROR_INVALID, "empty: this is");
  assert_fails(npu_kv_cache_load_file(cache, fifo, &error), NPU_ERROR_INVALID, "regular");
  assert_fails(npu_kv_cache_dump_file(cache, fifo, &error), NPU_ERROR_INVALID, "regular");
}
END_TEST

START_TEST(a_failed_write_leaves_the_old_file) {
  g_autoptr(NpuKvCache) cache = new_cache("llm.onnx", 1, 8);
  g_autofree gchar *path = test_tmp_path("kv");
  Reference reference = {0};
  struct rlimit usual;
  check_text(cache, &reference, "A", 0);
  assert_ok(npu_kv_cache_dump_file(cache, path, &error));
  check_text(cache, &reference, "BCDEFG", 1);

  signal(SIGXFSZ, SIG_IGN);
  getrlimit(RLIMIT_FSIZE, &usual);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){512, usual.rlim_max});
  gboolean written = npu_kv_cache_dump_file(cache, path, NULL);
  setrlimit(RLIMIT_FSIZE, &usual);
  ck_assert(!written);
  assert_ok(npu_kv_cache_load_file(cache, path, &error));
  ck_assert_uint_eq(npu_kv_cache_get_length(cache), 1);
}
END_TEST

int main(void) {
  if (!have_onnxruntime())
    return 77;
  TCase *tcase = tcase_create("dump");
  tcase_add_loop_test(tcase, a_dump_holds_lengths_positions_and_masks, 0, 2);
  tcase_add_test(tcase, every_cut_and_every_changed_byte_is_refused);
  tcase_add_test(tcase, a_version_1_file_loads_and_goes_on);
  tcase_add_test(tcase, a_right_checksum_does_not_excuse_wrong_fields);
  tcase_add_test(tcase, a_dump_is_tied_to_the_graph_and_its_external_weights);
  tcase_add_test(tcase, wrong_files_are_named);
  tcase_add_test(tcase, a_failed_write_leaves_the_old_file);
  return test_run("kv-dump", tcase);
}
