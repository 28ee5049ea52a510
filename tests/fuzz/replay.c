/* Runs each target on its seeds, which the product must take, on cuts of them, and on the inputs
 * in findings/NAME/, which once made it fail. */
#include "tests/fuzz/fuzz.h"
#include "tests/support/support.h"

#define N_CUTS 4

static GPtrArray *targets;

static void run(const FuzzTarget *target, GBytes *input, gsize size) {
  g_autofree guint8 *exact = g_memdup2(g_bytes_get_data(input, NULL), size);

  target->run(exact ? exact : (const guint8 *)"", size);
}

START_TEST(seeds_and_findings) {
  const FuzzTarget *target = targets->pdata[_i];
  g_autofree gchar *folder =
      g_build_filename(SOURCE_ROOT, "tests/fuzz/findings", target->name, NULL);
  g_autoptr(GPtrArray) inputs = fuzz_list_seeds(target);
  g_autoptr(GString) refused = g_string_new(NULL);

  ck_assert_uint_gt(inputs->len, 0);
  for (guint i = 0; i < inputs->len; i++) {
    gsize size;
    const gchar *seed = g_bytes_get_data(inputs->pdata[i], &size);
    guint before = fuzz_count_accepted();

    run(target, inputs->pdata[i], size);
    if (fuzz_count_accepted() == before)
      g_string_append_printf(refused, "\n%u: %.*s", i, (gint)MIN(size, 80), seed);
    for (guint cut = 0; cut < N_CUTS; cut++)
      run(target, inputs->pdata[i], size * cut / N_CUTS);
  }
  ck_assert_msg(refused->len == 0, "%s refuses the seeds%s", target->name, refused->str);
  g_ptr_array_set_size(inputs, 0);
  fuzz_add_files(inputs, folder, "*");
  for (guint i = 0; i < inputs->len; i++)
    run(target, inputs->pdata[i], g_bytes_get_size(inputs->pdata[i]));
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("replay");

  targets = fuzz_list_targets();
  tcase_add_checked_fixture(tcase, fuzz_begin, NULL);
  tcase_add_loop_test(tcase, seeds_and_findings, 0, (gint)targets->len);
  return test_run("fuzz", tcase);
}
