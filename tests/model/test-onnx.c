#include <sys/mman.h>
#include <unistd.h>

#include "common/onnx/onnx.h"
#include "runtime/model/info.h"
#include "tests/model/helpers.h"

static NpuOnnx *open_path(gchar *path) {
  NpuOnnx *onnx;
  assert_ok(onnx = npu_onnx_open(path, &error));
  g_free(path);
  return onnx;
}

START_TEST(nodes_edges_attributes_and_constants_are_read) {
  g_autoptr(NpuOnnx) onnx = open_path(test_fixture_path("detector.onnx"));
  ck_assert_uint_eq(npu_onnx_count_nodes(onnx), 7);
  const NpuOnnxNode *concat = npu_onnx_find_producer(onnx, "head");
  ck_assert(concat == npu_onnx_get_node(onnx, 5) &&
            concat == npu_onnx_find_consumer(onnx, "boxes"));
  ck_assert(g_str_equal(concat->op, "Concat") && concat->n_inputs == 2);
  ck_assert(g_strv_equal(concat->inputs, NAMES("boxes", "scores")));
  ck_assert(!npu_onnx_find_producer(onnx, "images") && !npu_onnx_find_consumer(onnx, "output0"));

  gint64 values[3];
  ck_assert(npu_onnx_read_ints(concat, "axis", values, 3) == 1 && values[0] == 1);
  ck_assert_uint_eq(npu_onnx_read_ints(concat, "axes", values, 3), 0);
  ck_assert_uint_eq(npu_onnx_read_ints(npu_onnx_get_node(onnx, 0), "strides", values, 3), 2);
  g_autoptr(GArray) shape = npu_onnx_read_constant(onnx, "shape");
  ck_assert_uint_eq(shape->len, 3);
  ck_assert(g_array_index(shape, gdouble, 0) == -1 && g_array_index(shape, gdouble, 2) == 16);
  ck_assert_ptr_null(npu_onnx_read_constant(onnx, "head"));
}
END_TEST

START_TEST(a_cut_drops_the_nodes_that_are_not_needed) {
  g_autoptr(NpuOnnx) onnx = open_path(test_fixture_path("detector.onnx"));
  g_autoptr(GBytes) bytes = npu_onnx_cut(onnx, NAMES("scores"));
  g_autoptr(NpuOnnx) cut = open_path(
      test_write_file("cut.onnx", g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)));
  g_autoptr(NpuModelInfo) info = npu_model_info_new();
  assert_ok(npu_onnx_describe(cut, NULL, info, &error));
  ck_assert_uint_eq(npu_onnx_count_nodes(cut), 3);
  ck_assert_uint_eq(info->tensors[NPU_OUTPUT]->len, 1);
  ck_assert_str_eq(npu_model_info_at(info, NPU_OUTPUT, 0)->name, "scores");
  ck_assert_str_eq(g_hash_table_lookup(info->metadata, "task"), "detect");
}
END_TEST

/* Whether it was read; if not, there must be an error. */
static gboolean read_damaged(gint fd, const gchar *data, gsize size) {
  g_autofree gchar *path = g_strdup_printf("/proc/self/fd/%d", fd);
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuModelInfo) info = npu_model_info_new();
  g_assert_true(ftruncate(fd, size) == 0 && pwrite(fd, data, size, 0) == (gssize)size);
  g_autoptr(NpuOnnx) onnx = npu_onnx_open(path, &error);
  if (onnx && npu_onnx_describe(onnx, NULL, info, &error))
    g_bytes_unref(npu_onnx_cut(onnx, NAMES("output")));
  g_assert_true(onnx || error);
  return !error;
}

START_TEST(damage_anywhere_is_survived) {
  g_autofree gchar *path = test_fixture_path(_i ? "per-axis.onnx" : "quantised.onnx"), *data = NULL;
  gsize size;
  gint fd = memfd_create("damaged", MFD_CLOEXEC);
  ck_assert(g_file_get_contents(path, &data, &size, NULL));
  for (gsize i = 0; i < size; i++) {
    /* Its last 4 bytes name the operator set, which the reader does not need. */
    ck_assert_int_eq(read_damaged(fd, data, i), i == size - 4);
    for (guint bit = 0; bit < 8; bit++) {
      data[i] ^= 1 << bit;
      read_damaged(fd, data, size);
      data[i] ^= 1 << bit;
    }
  }
}
END_TEST

START_TEST(too_many_nodes_are_refused) {
  /* A graph of 2^21 bytes, all empty nodes. */
  g_autoptr(GString) file = g_string_new("\x3a\x80\x80\x80\x01");
  for (guint i = 0; i < 1 << 20; i++)
    g_string_append_len(file, "\x0a", 2);
  g_autofree gchar *path = test_write_file("many.onnx", file->str, file->len);
  assert_fails(npu_onnx_open(path, &error), NPU_ERROR_LIMIT, "limit of 1000000");
}
END_TEST

/* The scales in these files' metadata were written by another program. */
START_TEST(edge_nodes_agree_with_the_metadata_of_real_models) {
  static const gchar *const files[] = {"models/yunet_n_320_s8.onnx",
                                       "models/ssd_mobilenet_v1_u8.onnx",
                                       "models/mobilenet_v1_050_160_u8.onnx"};
  g_autoptr(NpuOnnx) onnx = open_path(test_data_path(files[_i]));
  g_autoptr(NpuModelInfo) info = npu_model_info_new();
  assert_ok(npu_onnx_describe(onnx, NULL, info, &error));
  assert_form(
      &npu_model_info_at(info, NPU_INPUT, 0)->desc,
      NAMES("int8 [1,3,320,320] NCHW", "uint8 [1,300,300,3] NHWC", "uint8 [1,160,160,3] NHWC")[_i]);
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    for (guint i = 0; i < info->tensors[side]->len; i++) {
      const NpuEngineTensor *tensor = npu_model_info_at(info, side, i);
      g_autofree gchar *scale = g_strconcat(tensor->name, ".scale", NULL);
      g_autofree gchar *zero = g_strconcat(tensor->name, ".zero_point", NULL);
      ck_assert_double_eq_tol(tensor->desc.quant.scale,
                              g_ascii_strtod(g_hash_table_lookup(info->metadata, scale), NULL),
                              1e-8);
      ck_assert_int_eq(tensor->desc.quant.zero_point,
                       g_ascii_strtoll(g_hash_table_lookup(info->metadata, zero), NULL, 10));
    }
  }
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("onnx");
  tcase_add_test(tcase, nodes_edges_attributes_and_constants_are_read);
  tcase_add_test(tcase, a_cut_drops_the_nodes_that_are_not_needed);
  tcase_add_loop_test(tcase, damage_anywhere_is_survived, 0, 2);
  tcase_add_test(tcase, too_many_nodes_are_refused);
  if (test_has_data("models"))
    tcase_add_loop_test(tcase, edge_nodes_agree_with_the_metadata_of_real_models, 0, 3);
  return test_run("onnx", tcase);
}
