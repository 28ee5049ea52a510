/* The forms of inference, on ONNX Runtime. */
#include "runtime/tensor/tensor.h"
#include "tests/model/helpers.h"

static void infer(NpuModel *model, sima_ev_tensor_desc input, sima_ev_tensor_desc output) {
  assert_ok(npu_model_infer(model, &input, 1, &output, 1, &error));
}

static guint64 count_converted(NpuModel *model) {
  NpuModelStats stats;
  npu_model_get_stats(model, &stats);
  return stats.converted;
}

START_TEST(images_come_in_either_order_and_any_type) {
  g_autoptr(NpuModel) model = launch_model("classifier.onnx", NULL, "");
  static gfloat chw[3][32 * 32], hwc[32 * 32][3];
  static guint8 bytes[32 * 32][3];
  const gfloat means[] = {0.25f, 0.5f, 1};
  for (guint i = 0; i < 3 * 32 * 32; i++) {
    chw[i % 3][i / 3] = hwc[i / 3][i % 3] = means[i % 3];
    bytes[i / 3][i % 3] = 10 + 128 * means[i % 3];
  }
  sima_ev_tensor_desc inputs[] = {
      WRAP(chw, FP32, NULL, 1, 3, 32, 32), WRAP(chw, FP32, "CHW", 3, 32, 32),
      WRAP(chw, FP32, NULL, 3, 32, 32),    WRAP(hwc, FP32, "NHWC", 1, 32, 32, 3),
      WRAP(hwc, FP32, "HWC", 32, 32, 3),   WRAP(bytes, UINT8, "HWC", 32, 32, 3)};
  set_quant(&inputs[5], 1.0f / 128, 10);
  for (guint i = 0; i < G_N_ELEMENTS(inputs); i++) {
    gfloat scores[3] = {0};
    infer(model, inputs[i], WRAP(scores, FP32, NULL, 3));
    ck_assert_mem_eq(scores, means, sizeof means);
    ck_assert_uint_eq(count_converted(model), i < 3 ? 0 : i - 2);
  }
}
END_TEST

START_TEST(sizes_tell_the_order_of_a_model_that_names_no_axes) {
  g_autoptr(NpuModel) model = launch_model(_i ? "identity-free.onnx" : "identity.onnx", NULL, "");
  static gfloat hwc[32][32][3], chw[3][32][32];
  hwc[5][7][2] = 1;
  infer(model, WRAP(hwc, FP32, "HWC", 32, 32, 3), WRAP(chw, FP32, NULL, 1, 3, 32, 32));
  ck_assert_float_eq(chw[2][5][7], 1);
}
END_TEST

/* The model negates; its steps are 0.5 in, with zero point -3, and 0.25 out, with 128. */
START_TEST(every_form_agrees_with_the_float_one) {
  g_autoptr(NpuModel) model = launch_model("quantised.onnx", NULL, "");
  gfloat reals[] = {-30, -1.3f, -0.2f, 0, 0.7f, 2, 10.1f, 31};
  gint8 stored[] = {-63, -6, -3, -3, -2, 1, 17, 59};
  const gfloat negated[] = {30, 1.5f, 0, 0, -0.5f, -2, -10, -31};
  const guint8 stored_negated[] = {248, 134, 128, 128, 126, 120, 88, 4};

  sima_ev_tensor_desc device_in, device_out, real_in = WRAP(reals, FP32, NULL, 1, 8);
  g_autoptr(NpuBuffer) in =
      npu_model_new_buffer(model, NPU_INPUT, 0, NULL, NPU_MEMORY_HOST, &device_in, NULL);
  g_autoptr(NpuBuffer) out =
      npu_model_new_buffer(model, NPU_OUTPUT, 0, NULL, NPU_MEMORY_MEMFD, &device_out, NULL);
  assert_ok(npu_tensor_convert(&real_in, &device_in, &error));
  ck_assert_mem_eq(npu_buffer_get_data(in), stored, 8);

  const sima_ev_tensor_desc inputs[] = {WRAP(stored, INT8, NULL, 1, 8), device_in, real_in};
  gfloat floats[8], repositioned[8];
  guint8 integers[8];
  sima_ev_tensor_desc real_out = WRAP(repositioned, FP32, NULL, 1, 8);
  infer(model, inputs[_i], WRAP(integers, UINT8, NULL, 1, 8));
  infer(model, inputs[_i], device_out);
  ck_assert_uint_eq(count_converted(model), _i < 2 ? 0 : 2);
  infer(model, inputs[_i], WRAP(floats, FP32, NULL, 1, 8));
  assert_ok(npu_tensor_convert(&device_out, &real_out, &error));
  ck_assert_mem_eq(integers, stored_negated, 8);
  for (guint i = 0; i < 8; i++)
    ck_assert(floats[i] == negated[i] && repositioned[i] == negated[i]);
}
END_TEST

START_TEST(another_scale_is_converted) {
  g_autoptr(NpuModel) model = launch_model("quantised.onnx", NULL, "");
  gint8 stored[8] = {3, -4};
  gfloat results[8];
  sima_ev_tensor_desc input = WRAP(stored, INT8, NULL, 1, 8);
  set_quant(&input, 2, 0);
  infer(model, input, WRAP(results, FP32, NULL, 1, 8));
  ck_assert(results[0] == -6 && results[1] == 8);
}
END_TEST

START_TEST(half_floats_and_per_axis_scales_are_converted) {
  g_autoptr(NpuModel) half = launch_model("identity-fp16.onnx", NULL, "");
  gfloat values[8] = {1, -2.5f}, results[2];
  guint16 halves[8];
  infer(half, WRAP(values, FP32, NULL, 1, 8), WRAP(halves, FP16, NULL, 1, 8));
  ck_assert(halves[0] == 0x3c00 && halves[1] == 0xc100);

  g_autoptr(NpuModel) per_axis = launch_model("per-axis.onnx", NULL, "");
  gfloat pair[] = {1.6f, 6.9f};
  infer(per_axis, WRAP(pair, FP32, NULL, 1, 2), WRAP(results, FP32, NULL, 1, 2));
  ck_assert(results[0] == 1.5f && results[1] == 6);
}
END_TEST

START_TEST(a_batch_runs_on_any_model_in_any_mode) {
  static const gchar *const modes[] = {"core-mode=single", "core-mode=multi", "core-mode=global"};
  g_autoptr(NpuModel) model =
      launch_model(_i % 2 ? "detector-batch.onnx" : "detector.onnx", NULL, modes[_i / 2 % 3]);
  static gfloat images[5][64][64][3], heads[5][7][16];
  for (guint item = 0; item < 5; item++)
    for (guint i = 0; i < 16 * 16; i++)
      images[item][item / 4 * 16 + i / 16][item % 4 * 16 + i % 16][item % 3] = 1;
  sima_ev_tensor_desc input = WRAP(images, FP32, "NHWC", 5, 64, 64, 3), tiled = input;
  g_autofree gpointer tiles = g_malloc(sizeof images);
  if (_i >= 6) {
    assert_ok(npu_tensor_set_layout(&tiled, &(NpuLayout){NPU_LAYOUT_COMPACT, {0, 16, 32}}, &error));
    tiled.storage.addr = (guintptr)tiles;
    assert_ok(npu_tensor_convert(&input, &tiled, &error));
  }
  infer(model, tiled, WRAP(heads, FP32, NULL, 5, 7, 16));
  for (guint item = 0; item < 5; item++)
    for (guint i = 0; i < 3 * 16; i++)
      ck_assert_float_eq(heads[item][4 + i / 16][i % 16], i / 16 == item % 3 && i % 16 == item);
}
END_TEST

START_TEST(each_request_has_its_own_lengths) {
  g_autoptr(NpuModel) model = launch_model("append.onnx", NULL, "");
  gint64 caches[2][8] = {0}, token;
  for (token = 0; token < 8; token++) {
    sima_ev_tensor_desc inputs[] = {wrap_bytes(token ? caches[token % 2] : NULL, 64,
                                               SIMA_EV_DTYPE_INT64, NULL, SIZES(1, token)),
                                    wrap_bytes(&token, 8, SIMA_EV_DTYPE_INT64, NULL, SIZES(1, 1))};
    sima_ev_tensor_desc output = WRAP(caches[(token + 1) % 2], INT64, NULL, 1, token + 1);
    assert_ok(npu_model_infer(model, inputs, 2, &output, 1, &error));
  }
  for (gint64 i = 0; i < 8; i++)
    ck_assert_int_eq(caches[0][i], i);
  ck_assert_uint_le(count_converted(model), 1);

  sima_ev_tensor_desc desc;
  assert_fails(npu_model_new_buffer(model, NPU_INPUT, 0, NULL, NPU_MEMORY_HOST, &desc, &error),
               NPU_ERROR_INVALID, "has free axes");
  g_autoptr(NpuBuffer) buffer = npu_model_new_buffer(model, NPU_INPUT, 0, (const gint64[]){2, 5},
                                                     NPU_MEMORY_HOST, &desc, NULL);
  assert_form(&desc, "int64 [2,5]");
  ck_assert_uint_eq(npu_buffer_get_size(buffer), 80);
}
END_TEST

START_TEST(an_output_with_free_sizes_takes_the_shape_that_comes) {
  g_autoptr(NpuModel) model = launch_model("nonzero.onnx", NULL, "");
  gfloat values[8] = {0};
  gint64 places[2];
  sima_ev_tensor_desc input = WRAP(values, FP32, NULL, 8), output;
  for (gint64 found = 0; found < 3; found++) {
    output = WRAP(places, INT64, NULL, 1, NPU_FREE_SIZE);
    assert_ok(npu_model_infer(model, &input, 1, &output, 1, &error));
    ck_assert_int_eq(output.logical.sizes[1], found);
    values[1 + 3 * found] = 1;
  }
  ck_assert(places[0] == 1 && places[1] == 4);
  output = WRAP(places, INT64, NULL, 1, NPU_FREE_SIZE);
  assert_fails(npu_model_infer(model, &input, 1, &output, 1, &error), NPU_ERROR_LIMIT,
               "output \"places\": int64 [1,3] takes 24 bytes, but 16 were offered");
}
END_TEST

START_TEST(external_weights_are_found_beside_the_model_even_when_it_is_cut) {
  g_autoptr(NpuModel) model = new_model("external.onnx", NULL, "");
  gfloat values[] = {10, 20, 30, 40}, results[4], sign = _i ? 1 : -1;
  assert_ok(npu_model_select_outputs(model, NAMES(_i ? "sum" : "output"), &error) &&
            npu_model_launch(model, &error));
  infer(model, WRAP(values, FP32, NULL, 1, 4), WRAP(results, FP32, NULL, 1, 4));
  ck_assert(results[0] == sign * 11 && results[3] == sign * 44);
}
END_TEST

#define assert_refused(input, output, text)                                                        \
  do {                                                                                             \
    sima_ev_tensor_desc pair[] = {input, output};                                                  \
    assert_fails(npu_model_infer(model, pair, 1, pair + 1, 1, &error), NPU_ERROR_INVALID, text);   \
  } while (0)

START_TEST(wrong_tensors_are_refused_and_the_model_goes_on) {
  g_autoptr(NpuModel) model = launch_model("external.onnx", NULL, "");
  gfloat values[12] = {0}, results[12];
  sima_ev_tensor_desc input = WRAP(values, FP32, NULL, 1, 4), bad;
  sima_ev_tensor_desc output = WRAP(results, FP32, NULL, 1, 4);
  assert_fails(npu_model_infer(model, &input, 1, &output, 0, &error), NPU_ERROR_INVALID,
               "0 outputs, but the model has 1: \"output\"");
  assert_refused(WRAP(values, FP32, NULL, 2, 2), output,
                 "input \"input\": the model has float32 [1,4], which float32 [2,2] does not fit");
  assert_refused(WRAP(values, INT64, NULL, 1, 4), output, "int64 cannot stand");
  assert_refused(input, WRAP(results, INT8, NULL, 1, 4), "without a scale");
  assert_refused(WRAP(values, FP32, NULL, 1, NPU_FREE_SIZE), output, "free size");
  assert_refused(WRAP(values, FP32, NULL, 3, 4), output, "batch of 3, but \"output\" does not");
  assert_refused(input, WRAP(results, FP32, NULL, 3, 4), "but no input has");
  bad = input, bad.storage.addr = 0;
  assert_refused(bad, output, "no host address");
  bad = output, bad.storage.nbytes = 15;
  assert_refused(input, bad, "15");
  bad = input, bad.logical.rank = 200;
  assert_fails(npu_model_infer(model, &bad, 1, &output, 1, &error), NPU_ERROR_LIMIT, "200");
  assert_refused(input, (sima_ev_tensor_desc){0}, "output \"output\"");
  assert_fails(npu_tensor_wrap(&bad, values, 15, SIMA_EV_DTYPE_FP32, SIZES(4), NULL, &error),
               NPU_ERROR_INVALID, "takes 16 bytes, but 15 were given");
  infer(model, input, output);
  ck_assert_float_eq(results[3], -4);
}
END_TEST

START_TEST(an_output_of_the_wrong_free_shape_is_the_engines_error) {
  g_autoptr(NpuModel) model = launch_model("pool.onnx", NULL, "");
  gfloat image[3 * 4 * 4] = {7}, pooled[3 * 4 * 4];
  sima_ev_tensor_desc input = WRAP(image, FP32, NULL, 1, 3, 4, 4);
  sima_ev_tensor_desc small = WRAP(pooled, FP32, NULL, 1, 3, 1, 1);
  assert_fails(npu_model_infer(model, &input, 1, &small, 1, &error), NPU_ERROR_ENGINE, "hape");
  infer(model, input, WRAP(pooled, FP32, NULL, 1, 3, 2, 2));
  ck_assert_float_eq(pooled[0], 7);
}
END_TEST

START_TEST(signed_bytes_with_no_scale_are_not_cut_to_unsigned) {
  g_autoptr(NpuModel) model = launch_model("identity-uint8.onnx", NULL, "");
  gint8 values[32 * 32 * 3] = {-100};
  guint8 results[sizeof values];
  sima_ev_tensor_desc input = WRAP(values, INT8, NULL, 1, 32, 32, 3);
  sima_ev_tensor_desc output = WRAP(results, UINT8, NULL, 1, 32, 32, 3);
  assert_fails(npu_model_infer(model, &input, 1, &output, 1, &error), NPU_ERROR_INVALID,
               "cannot hold all of int8");
}
END_TEST

/* The input stands for -62.5 to 65, so most pixels would saturate. */
START_TEST(pixels_with_no_scale_do_not_saturate_a_quantised_input) {
  g_autoptr(NpuModel) model = launch_model("quantised.onnx", NULL, "");
  guint8 pixels[8] = {200};
  gfloat results[8];
  sima_ev_tensor_desc input = WRAP(pixels, UINT8, NULL, 1, 8);
  sima_ev_tensor_desc output = WRAP(results, FP32, NULL, 1, 8);
  assert_fails(npu_model_infer(model, &input, 1, &output, 1, &error), NPU_ERROR_INVALID,
               "cannot hold all of uint8");
  set_quant(&input, 0.1f, 0);
  infer(model, input, output);
  ck_assert_float_eq(results[0], -20);
}
END_TEST

int main(void) {
  if (!have_onnxruntime())
    return 77;
  TCase *tcase = tcase_create("infer");
  tcase_add_test(tcase, images_come_in_either_order_and_any_type);
  tcase_add_loop_test(tcase, sizes_tell_the_order_of_a_model_that_names_no_axes, 0, 2);
  tcase_add_loop_test(tcase, every_form_agrees_with_the_float_one, 0, 3);
  tcase_add_test(tcase, another_scale_is_converted);
  tcase_add_test(tcase, half_floats_and_per_axis_scales_are_converted);
  tcase_add_loop_test(tcase, a_batch_runs_on_any_model_in_any_mode, 0, 12);
  tcase_add_test(tcase, each_request_has_its_own_lengths);
  tcase_add_test(tcase, an_output_with_free_sizes_takes_the_shape_that_comes);
  tcase_add_loop_test(tcase, external_weights_are_found_beside_the_model_even_when_it_is_cut, 0, 2);
  tcase_add_test(tcase, wrong_tensors_are_refused_and_the_model_goes_on);
  tcase_add_test(tcase, an_output_of_the_wrong_free_shape_is_the_engines_error);
  tcase_add_test(tcase, signed_bytes_with_no_scale_are_not_cut_to_unsigned);
  tcase_add_test(tcase, pixels_with_no_scale_do_not_saturate_a_quantised_input);
  return test_run("infer", tcase);
}
