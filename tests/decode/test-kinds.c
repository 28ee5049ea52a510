/* Results that are not plain boxes: arrays, maps, pictures, text, and registered decoders'. */
#include <math.h>
#include <npu/decoder.h>

#include "runtime/tensor/converter.h"
#include "tests/decode/heads.h"

static const NpuPreprocessMeta doubled = {
    .original_width = 128, .original_height = 128, .affine = {2, 0, 0, 0, 2, 0}};

static NpuResult *run_item(NpuDecoder *decoder, const Heads *heads, guint item,
                           const NpuPreprocessMeta *meta) {
  g_autoptr(GError) error = NULL;
  NpuResult *result = npu_decoder_run(decoder, (const gconstpointer *)heads->data, item, meta,
                                      &heads->limits, &error);

  assert_no_error(error);
  return result;
}

static GBytes *lend(guint input, gpointer data) {
  const Heads *heads = data;

  return g_bytes_new_static(heads->data[input], heads->descs[input].storage.nbytes);
}

START_TEST(tensors_are_one_items_and_uncopied_if_lent) {
  g_auto(Heads) heads = heads_new("tensors", 64, 64);
  gfloat *values = heads_add(&heads, "gaze", 3, 2);

  heads_add(&heads, "shared", 5);
  heads.payload.batch = 3;
  values[4] = 7;
  g_autoptr(NpuDecoder) decoder = heads_decoder(&heads);
  npu_decoder_set_lender(decoder, _i ? lend : NULL, &heads);

  g_autoptr(NpuResult) result = run_item(decoder, &heads, 2, &doubled);
  const NpuArray *gaze = npu_result_get_array(result, "gaze");
  g_autoptr(GBytes) bytes = npu_array_read(gaze, NULL);
  const gint64 *shape = npu_array_get_shape(gaze, NULL);
  const gfloat *read = g_bytes_get_data(bytes, NULL);
  ck_assert(shape[0] == 1 && shape[1] == 2);
  ck_assert(read[0] == 7 && read[1] == 0);
  ck_assert_int_eq(g_bytes_get_data(bytes, NULL) == values + 4, _i);
  ck_assert_double_eq(npu_array_get_transform(gaze)[0], 2);
  ck_assert_int_eq(npu_array_get_shape(npu_result_get_array(result, "shared"), NULL)[0], 5);
}
END_TEST

static void decode_every_kind(NpuHeads *heads, gpointer user_data) {
  g_autoptr(NpuArray) output = npu_heads_get_array(heads, 0);
  g_autoptr(GBytes) cells = g_bytes_new_static("\1", 1);
  g_autoptr(NpuMask) mask = npu_mask_new_from_bytes(1, 2, 3, 4, 1, 1, cells);
  g_autoptr(NpuResult) result = npu_result_new();
  NpuDetection *box = npu_heads_add_box(heads, 10, 28, 40, 4, 0.9f, 0);

  if (npu_heads_read_row(heads, 0, 0)[0] < 0)
    npu_heads_fail(heads, "it is negative");
  npu_detection_set_keypoints(box, (gfloat[]){5, 6, 0.5f}, 3);
  npu_detection_set_mask(box, mask);
  npu_result_set_text(npu_detection_edit_result(box), "inside");
  /* The first crosses that box, and the second lies on it. */
  npu_detection_set_angle(npu_heads_add_box(heads, 10, 28, 40, 4, 0.8f, 0), 1.5f);
  npu_heads_add_box(heads, 11, 28, 40, 4, 0.7f, 0);
  ck_assert_ptr_null(npu_heads_add_box(heads, 0, 0, 9, 9, npu_heads_get_threshold(heads, 0), 0));
  npu_result_add_class(result, 0, 0.25f, npu_heads_get_label(heads, 0));
  npu_result_set_embedding(result, (gfloat[]){3}, 1);
  npu_result_set_array(result, npu_heads_get_name(heads, 0), output);
  npu_heads_set_result(heads, result);
}

static void count_call(gpointer count) {
  ++*(guint *)count;
}

START_TEST(a_registered_decoder_gives_every_kind) {
  g_auto(Heads) heads = heads_new("every-kind", 64, 64);
  gfloat *values = heads_add(&heads, "out", 1, 1);
  g_autoptr(GError) error = NULL;
  guint freed = 0;

  ck_assert(npu_decoder_register_full("every-kind", decode_every_kind, &freed, count_call, NULL));
  ck_assert(!npu_decoder_register_full("ctc", decode_every_kind, &freed, count_call, NULL));
  ck_assert_uint_eq(freed, 1);
  heads.payload.labels = (const gchar *[]){"bar"};
  heads.payload.labels_len = 1;

  g_autoptr(NpuDecoder) decoder = heads_decoder(&heads);
  g_autoptr(NpuResult) result = run_item(decoder, &heads, 0, &doubled);
  g_autofree gchar *json = npu_result_to_json(result);
  g_strdelimit(json, "\"", '\'');
  ck_assert_str_eq(
      json, "{'detections': [{'label': 'bar', 'class': 0, 'score': 0.9, 'box': [20, 56, 80, 8], "
            "'keypoints': [[10, 12, 0.5]], 'mask': {'box': [2, 4, 6, 8], 'columns': 1, 'rows': 1, "
            "'runs': [[1, 1]]}, 'text': 'inside'}, {'label': 'bar', 'class': 0, 'score': 0.8, "
            "'box': [20, 56, 80, 8], 'angle': 1.5}], 'classes': [{'label': 'bar', 'class': 0, "
            "'score': 0.25}], 'embedding': [3], 'arrays': {'out': {'shape': [1, 1], 'transform': "
            "[2, 0, 0, 0, 2, 0], 'values': [0]}}}");

  values[0] = -1;
  ck_assert_ptr_null(
      npu_decoder_run(decoder, (const gconstpointer *)heads.data, 0, NULL, &heads.limits, &error));
  ck_assert_str_eq(error->message, "decoder \"every-kind\" failed: it is negative");
}
END_TEST

/* Pieces of 16 steps, 8 apart. Each misreads what its edges cut, and puts letters a step off. */
static const gchar *const lines[][4] = {
    {"_a_b__c__d__e__x", "x_d_e___f__a__bx", "_f_a_b__________", "abcdefab"},
    {"_a_________b___x", "x___b___________", "________________", "ab"},
    {"__a______b___b__", "b____b___c______", "_c______________", "abbc"},
};

START_TEST(the_pieces_of_a_long_line_are_joined) {
  static const gchar classes[] = "_abcdefx";
  g_auto(Heads) heads = heads_new("ctc", 128, 32);
  gfloat(*steps)[8] = (gpointer)heads_add(&heads, "out", 1, 16, 8);
  NpuPreprocessMeta meta = doubled;

  heads.payload.labels = (const gchar *[]){"a", "b", "c", "d", "e", "f", "x"};
  heads.payload.labels_len = 7;
  g_autoptr(NpuDecoder) decoder = heads_decoder(&heads);
  for (guint turn = 0; turn < 6; turn++) {
    meta.piece = (NpuPiece){turn % 3, 3, 64};
    for (guint i = 0; i < 16 * 8; i++)
      steps[i / 8][i % 8] = lines[_i][turn % 3][i / 8] == classes[i % 8];

    g_autoptr(NpuResult) result = run_item(decoder, &heads, 0, &meta);
    ck_assert_pstr_eq(npu_result_get_text(result), turn % 3 == 2 ? lines[_i][3] : NULL);
  }
}
END_TEST

START_TEST(an_enlarged_picture_loses_its_letterbox) {
  g_auto(Heads) heads = heads_new("image", 8, 8);
  gfloat(*planes)[16][16] = (gpointer)heads_add(&heads, "out", 1, 3, 16, 16);
  NpuPreprocessMeta meta = doubled;
  guint8 rgb[8][50];
  gint width, height;

  meta.pad_top = 2, meta.scaled_width = 8, meta.scaled_height = 4;
  heads.payload.range[0] = -1, heads.payload.range[1] = 1;
  heads.payload.channel_order = NPU_CHANNEL_ORDER_BGR;
  planes[0][4][0] = 3, planes[1][4][0] = NAN, planes[2][4][0] = -0.6f, planes[2][11][15] = -9;

  g_autoptr(NpuDecoder) decoder = heads_decoder(&heads);
  npu_result_unref(run_item(decoder, &heads, 0, &meta));
  ck_assert(npu_decoder_get_picture_size(decoder, &meta, &width, &height));
  ck_assert(width == 16 && height == 8);
  npu_decoder_write_picture(decoder, &meta, *rgb, sizeof *rgb);
  ck_assert_mem_eq(rgb[0], ((guint8[]){51, 0, 255, 128}), 4);
  ck_assert_mem_eq(rgb[7] + 45, ((guint8[]){0, 128, 128}), 3);
}
END_TEST

enum {
  COLUMNS = 72,
  ROWS = 20,
};

/* Rewrites the one head in any type and layout. Its values are small whole numbers. */
static void store_anyhow(Heads *heads, GRand *rand) {
  static const guint32 dtypes[] = {SIMA_EV_DTYPE_INT8,  SIMA_EV_DTYPE_UINT8, SIMA_EV_DTYPE_INT16,
                                   SIMA_EV_DTYPE_INT32, SIMA_EV_DTYPE_FP16,  SIMA_EV_DTYPE_FP32};
  sima_ev_tensor_desc real = heads->descs[0], *desc = heads->descs;
  NpuLayout layout = {g_rand_int_range(rand, 0, NPU_LAYOUT_NHCW + 1)};
  g_autofree gpointer values = heads->data[0];

  desc->dtype = dtypes[g_rand_int_range(rand, 0, G_N_ELEMENTS(dtypes))];
  if (!npu_dtype_is_float(desc->dtype))
    desc->quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 0, 1, 0};
  if (layout.kind >= NPU_LAYOUT_COMPACT && layout.kind <= NPU_LAYOUT_BLOCKED)
    layout =
        (NpuLayout){layout.kind, {0, g_rand_int_range(rand, 0, 9), g_rand_int_range(rand, 0, 50)}};
  ck_assert(npu_tensor_set_layout(desc, &layout, NULL));

  g_autoptr(NpuConverter) converter =
      npu_converter_new(&real, desc, SIMA_EV_ROUND_DEFAULT, 0, NULL);
  npu_converter_run(converter, values, heads->data[0] = g_malloc0(desc->storage.nbytes));
}

/* Of the second picture of a batch, whose frame leaves out some columns or none. */
START_TEST(a_class_map_is_read_from_any_storage) {
  g_autoptr(GRand) rand = g_rand_new_with_seed(_i);
  const guint channels = (guint[]){1, 3, 21}[_i % 3], pad = _i / 6 % 2 * 5, cells = ROWS * COLUMNS;
  const gboolean planes = _i / 3 % 2;
  g_auto(Heads) heads = heads_new("semantic", COLUMNS, ROWS);
  gfloat *values =
      planes ? heads_add_shape(&heads, "out", "NCHW", (gint64[]){2, channels, ROWS, COLUMNS, 0})
             : heads_add_shape(&heads, "out", "NHWC", (gint64[]){2, ROWS, COLUMNS, channels, 0});
  NpuPreprocessMeta meta = {.original_width = COLUMNS - 2 * (gint)pad,
                            .original_height = ROWS,
                            .affine = {1, 0, -(gdouble)pad, 0, 1, 0}};
  guint8 wanted[ROWS * COLUMNS];
  guint length = 0, ones = 0;

  heads.payload.num_classes = MAX(channels, 3);
  heads.payload.keep_classes = (guint[]){0, 1};
  heads.payload.keep_classes_len = _i / 12 % 2 * 2;
  values += (gsize)channels * cells;
  for (guint cell = 0; cell < cells; cell++) {
    guint id = g_rand_int_range(rand, 0, (gint)heads.payload.num_classes);

    for (guint i = 0; i < channels; i++)
      values[planes ? i * cells + cell : cell * channels + i] =
          channels == 1 ? id
          : i == id     ? 9
                        : (guint)g_rand_int_range(rand, 0, i < id ? 9 : 10);
    if (cell % COLUMNS >= pad && cell % COLUMNS < COLUMNS - pad) {
      wanted[length++] = heads.payload.keep_classes_len && id > 1 ? 0 : id;
      ones += id == 1;
    }
  }
  store_anyhow(&heads, rand);

  g_autoptr(NpuDecoder) decoder = heads_decoder(&heads);
  g_autoptr(NpuResult) result = run_item(decoder, &heads, 1, &meta);
  ck_assert_uint_eq(g_bytes_get_size(result->mask->cells), length);
  ck_assert_mem_eq(npu_mask_get_cells(result->mask, NULL), wanted, length);
  for (guint i = 0; i < result->classes->len; i++) {
    const NpuClass *share = &g_array_index(result->classes, NpuClass, i);

    if (share->class_id == 1)
      ck_assert_float_eq_tol(share->score, (gfloat)ones / length, 1e-6f);
  }
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("kinds");

  tcase_add_loop_test(tcase, tensors_are_one_items_and_uncopied_if_lent, 0, 2);
  tcase_add_test(tcase, a_registered_decoder_gives_every_kind);
  tcase_add_loop_test(tcase, the_pieces_of_a_long_line_are_joined, 0, G_N_ELEMENTS(lines));
  tcase_add_test(tcase, an_enlarged_picture_loses_its_letterbox);
  tcase_add_loop_test(tcase, a_class_map_is_read_from_any_storage, 0, 240);
  return test_run("decode-kinds", tcase);
}
