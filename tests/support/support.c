#include "tests/support/support.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* GLib abandons its first table of quarks, which it makes while the libraries are loaded. */
__attribute__((section(".preinit_array"),
               used)) static void (*before_libraries)(void) = __lsan_disable;

__attribute__((constructor)) static void after_libraries(void) {
  __lsan_enable();
}
#endif

static gchar *tmp_root;

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
  return remove(path);
}

/* Check counts each round of a loop. Its TAP log has "ok 1 - FILE:CASE:FUNCTION: ..." for each. */
static void count_functions(const gchar *log) {
  g_autoptr(GRegex) line =
      g_regex_new("^(not )?ok \\d+ - [^:]*:[^:]*:(\\w+)", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
  g_autoptr(GHashTable) all = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr(GHashTable) wrong = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr(GMatchInfo) match = NULL;
  g_autofree gchar *text = NULL;

  if (!g_file_get_contents(log, &text, NULL, NULL))
    return;
  for (g_regex_match(line, text, 0, &match); g_match_info_matches(match);
       g_match_info_next(match, NULL)) {
    g_autofree gchar *failed = g_match_info_fetch(match, 1);

    g_hash_table_add(all, g_match_info_fetch(match, 2));
    if (*failed)
      g_hash_table_add(wrong, g_match_info_fetch(match, 2));
  }
  g_print("test functions: %u right, %u wrong\n", g_hash_table_size(all) - g_hash_table_size(wrong),
          g_hash_table_size(wrong));
}

int test_run(const gchar *name, TCase *tcase) {
  Suite *suite = suite_create(name);
  SRunner *runner = srunner_create(suite);

  tmp_root = g_dir_make_tmp("npu-test-XXXXXX", NULL);
  g_assert(tmp_root);
  g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
  tcase_set_timeout(tcase, 120);
  suite_add_tcase(suite, tcase);

  g_autofree gchar *log = g_build_filename(tmp_root, "results.tap", NULL);
  srunner_set_tap(runner, log);
  srunner_run_all(runner, CK_ENV);
  count_functions(log);

  int failed = srunner_ntests_failed(runner);
  srunner_free(runner);
  nftw(tmp_root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
  g_clear_pointer(&tmp_root, g_free);
  return failed ? 1 : 0;
}

gchar *test_source_path(const gchar *relative) {
  return g_build_filename(SOURCE_ROOT, relative, NULL);
}

gchar *test_fixture_path(const gchar *name) {
  return g_build_filename(FIXTURES, name, NULL);
}

gchar *test_data_path(const gchar *relative) {
  return g_build_filename(SOURCE_ROOT, "..", "shared", "data", relative, NULL);
}

gboolean test_has_data(const gchar *relative) {
  g_autofree gchar *path = test_data_path(relative);

  if (g_file_test(path, G_FILE_TEST_EXISTS))
    return TRUE;
  g_print("SKIP: tests that need ../shared/data/%s, which is absent\n", relative);
  return FALSE;
}

gchar *test_tmp_path(const gchar *name) {
  g_autofree gchar *folder = g_strdup_printf("%s/%d", tmp_root, (int)getpid());

  ck_assert_int_eq(g_mkdir_with_parents(folder, 0700), 0);
  return g_build_filename(folder, name, NULL);
}

gchar *test_write_file(const gchar *name, gconstpointer contents, gssize length) {
  gchar *path = test_tmp_path(name);

  ck_assert(g_file_set_contents(path, contents, length, NULL));
  return path;
}
