/* The public reader of packs. The format and its refusals are tested through the command. */
#include <fcntl.h>
#include <npu/pack.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/support.h"
#include "tools/pack/draft.h"

static gboolean append(gpointer bytes, gconstpointer data, gsize size, GError **error) {
  g_string_append_len(bytes, data, (gssize)size);
  return TRUE;
}

/* One model, "planned", which needs no engine but the emulator. */
static GString *make_pack(void) {
  g_autofree gchar *model = test_fixture_path("identity.onnx");
  g_autofree gchar *text =
      g_strdup_printf("model: {path: '%s', engine: emulator, options: {backend: none}}\n", model);
  g_autofree gchar *manifest = test_write_file("planned.yaml", text, -1);
  g_autoptr(NpuPackDraft) draft = npu_pack_draft_new();
  g_autoptr(GError) error = NULL;
  GString *bytes = g_string_new(NULL);

  ck_assert_msg(npu_pack_draft_add(draft, manifest, &error) &&
                    npu_pack_draft_write(draft, "suite", append, bytes, &error),
                "%s", error ? error->message : "");
  return bytes;
}

static NpuPack *open_pack(const GString *bytes) {
  g_autofree gchar *path = test_write_file("pack", bytes->str, (gssize)bytes->len);
  g_autoptr(GError) error = NULL;
  NpuPack *pack = npu_pack_open(path, &error);

  assert_no_error(error);
  return pack;
}

static void use_own_cache(void) {
  g_autofree gchar *cache = test_tmp_path("cache");

  g_setenv("XDG_CACHE_HOME", cache, TRUE);
}

START_TEST(models_and_sections_are_described) {
  g_autoptr(GString) bytes = make_pack();
  g_autoptr(NpuPack) pack = open_pack(bytes);
  g_autofree gchar *path = test_fixture_path("identity.onnx");
  g_autofree gchar *file = NULL;
  const NpuPackModel *model = npu_pack_find_model(pack, "planned", NULL);
  gsize size;

  ck_assert_str_eq(npu_pack_get_name(pack), "suite");
  ck_assert_ptr_eq(model, npu_pack_get_models(pack)[0]);
  ck_assert_ptr_null(npu_pack_get_models(pack)[1]);
  ck_assert_str_eq(model->engine, "emulator");
  ck_assert_ptr_null(model->llm);
  ck_assert_int_eq(model->sections[0]->type, NPU_SECTION_MANIFEST);
  ck_assert_ptr_null(model->sections[2]);

  const NpuPackSection *section = model->sections[1];
  ck_assert(g_file_get_contents(path, &file, &size, NULL));
  ck_assert_uint_eq(section->size, size);
  ck_assert_mem_eq(bytes->str + section->offset, file, size);
  ck_assert_str_eq(section->tensors[1]->name, "output");
  ck_assert_int_eq(section->tensors[1]->direction, NPU_OUTPUT);
  ck_assert_uint_eq(section->tensors[1]->nbytes, sizeof(gfloat[3][32][32]));

  g_autoptr(GBytes) read = npu_pack_read_section(pack, section, NULL);
  g_clear_pointer(&pack, npu_pack_free);
  ck_assert_mem_eq(g_bytes_get_data(read, NULL), file, size);
}
END_TEST

START_TEST(a_model_launches) {
  g_autoptr(GString) bytes = make_pack();
  g_autoptr(NpuPack) pack = open_pack(bytes);
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuModel) model = npu_pack_new_model(pack, npu_pack_get_models(pack)[0], &error);

  assert_no_error(error);
  assert_contains(npu_model_get_path(model), "/cache/gst-npu/packs/");
  ck_assert(!npu_model_is_launched(model));
  ck_assert(npu_model_launch(model, NULL));
}
END_TEST

START_TEST(a_model_with_no_manifest_takes_its_settings) {
  g_autofree gchar *file = test_fixture_path("identity.onnx");
  g_autoptr(NpuPackDraft) draft = npu_pack_draft_new();
  g_autoptr(GString) bytes = g_string_new(NULL);
  g_autoptr(GError) error = NULL;

  if (!npu_pack_draft_add(draft, file, &error) && error->code == NPU_ERROR_NOT_FOUND) {
    g_print("SKIP: needs an engine for ONNX\n");
    return;
  }
  ck_assert(npu_pack_draft_set(draft, "core-mode=global", NULL));
  ck_assert(npu_pack_draft_write(draft, NULL, append, bytes, NULL));

  g_autoptr(NpuPack) pack = open_pack(bytes);
  g_autoptr(NpuModel) model =
      npu_pack_new_model(pack, npu_pack_find_model(pack, "identity", NULL), &error);
  assert_no_error(error);
  ck_assert_int_eq(npu_model_get_core_mode(model), NPU_CORES_GLOBAL);
  ck_assert_int_eq(npu_model_find_tensor(model, NPU_OUTPUT, "output"), 0);
}
END_TEST

START_TEST(an_altered_section_is_refused_when_used) {
  g_autoptr(GString) bytes = make_pack();
  g_autoptr(NpuPack) pack = open_pack(bytes);
  g_autoptr(GError) error = NULL;

  bytes->str[npu_pack_get_models(pack)[0]->sections[1]->offset] ^= 1;
  npu_pack_free(pack);
  pack = open_pack(bytes);

  const NpuPackModel *model = npu_pack_get_models(pack)[0];
  g_autoptr(GBytes) manifest = npu_pack_read_section(pack, model->sections[0], NULL);
  ck_assert_ptr_nonnull(manifest);
  ck_assert_ptr_null(npu_pack_read_section(pack, model->sections[1], NULL));
  ck_assert_ptr_null(npu_pack_new_model(pack, model, &error));
  assert_contains(error->message, "section \"files-1/identity.onnx\" has been altered");
}
END_TEST

START_TEST(no_changed_byte_goes_unnoticed) {
  g_autoptr(GString) bytes = make_pack();
  g_autofree gchar *path = test_write_file("pack", bytes->str, (gssize)bytes->len);
  gint fd = open(path, O_RDWR | O_CLOEXEC);
  guint8 *file = mmap(NULL, bytes->len, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

  ck_assert_ptr_ne(file, MAP_FAILED);
  for (gsize i = 0; i < bytes->len; i++) {
    file[i] ^= 0x41;

    g_autoptr(NpuPack) pack = npu_pack_open(path, NULL);
    if (pack && npu_pack_verify(pack, NULL))
      ck_abort_msg("byte %zu can change", i);
    file[i] ^= 0x41;
  }

  g_autoptr(NpuPack) restored = npu_pack_open(path, NULL);
  ck_assert(restored && npu_pack_verify(restored, NULL));
  munmap(file, bytes->len);
  close(fd);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("pack");

  tcase_add_checked_fixture(tcase, use_own_cache, NULL);
  tcase_set_timeout(tcase, 60);
  tcase_add_test(tcase, models_and_sections_are_described);
  tcase_add_test(tcase, a_model_launches);
  tcase_add_test(tcase, a_model_with_no_manifest_takes_its_settings);
  tcase_add_test(tcase, an_altered_section_is_refused_when_used);
  tcase_add_test(tcase, no_changed_byte_goes_unnoticed);
  return test_run("pack", tcase);
}
