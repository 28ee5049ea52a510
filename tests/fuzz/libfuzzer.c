/* Usage: npu-fuzz --target=NAME CORPUS [LIBFUZZER'S OPTIONS], with absolute paths. It first puts
 * the seeds in CORPUS, if that is a folder. With no arguments, it lists the targets. */
#include <stdio.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const guint8 *data, size_t size);

static const FuzzTarget *target;

static void write_seeds(const gchar *corpus) {
  g_autoptr(GPtrArray) seeds = fuzz_list_seeds(target);

  for (guint i = 0; i < seeds->len; i++) {
    g_autofree gchar *sum = g_compute_checksum_for_bytes(G_CHECKSUM_SHA1, seeds->pdata[i]);
    g_autofree gchar *path = g_build_filename(corpus, sum, NULL);

    fuzz_write(path, g_bytes_get_data(seeds->pdata[i], NULL), g_bytes_get_size(seeds->pdata[i]));
  }
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  g_autoptr(GPtrArray) targets = fuzz_list_targets();

  for (guint i = 0; i < targets->len; i++) {
    const FuzzTarget *each = targets->pdata[i];
    g_autofree gchar *option = g_strconcat("--target=", each->name, NULL);

    if (*argc == 1)
      puts(each->name);
    else if (g_str_equal((*argv)[1], option))
      target = each;
  }
  if (!target || *argc < 3)
    exit(*argc == 1 ? 0 : 2);
  fuzz_begin();
  if (g_file_test((*argv)[2], G_FILE_TEST_IS_DIR))
    write_seeds((*argv)[2]);
  return 0;
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size) {
  target->run(data, size);
  return 0;
}
