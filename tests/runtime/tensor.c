#include <math.h>

#include "runtime/kernels/tiling.h"
#include "runtime/tensor/tensor.h"
#include "tests/runtime/oracle.h"
#include "tests/support/support.h"

static sima_ev_tensor_desc make(guint32 dtype, gint64 height, gint64 width, gint64 channels,
                                NpuLayout layout) {
  g_autoptr(GError) error = NULL;
  sima_ev_tensor_desc desc;

  if (npu_tensor_init(&desc, dtype, 4, (gint64[]){1, height, width, channels}, "NHWC", &error))
    npu_tensor_set_layout(&desc, &layout, &error);
  assert_no_error(error);
  return desc;
}

START_TEST(types_have_names) {
  for (guint32 dtype = SIMA_EV_DTYPE_INT8; dtype <= SIMA_EV_DTYPE_BOOL;
       dtype = dtype == SIMA_EV_DTYPE_UINT32 ? SIMA_EV_DTYPE_INT64 : dtype + 1) {
    ck_assert_uint_eq(npu_dtype_from_name(npu_dtype_name(dtype)), dtype);
    ck_assert_uint_eq(npu_dtype_size(dtype), oracle_element(dtype));
  }
  ck_assert_uint_eq(npu_dtype_from_name("BF16"), SIMA_EV_DTYPE_BF16);
  ck_assert_uint_eq(npu_dtype_from_name("float64"), SIMA_EV_DTYPE_INVALID);
  ck_assert_uint_eq(npu_dtype_from_name(NULL), SIMA_EV_DTYPE_INVALID);
  ck_assert_str_eq(npu_dtype_name(77), "invalid");
}
END_TEST

static const struct {
  NpuLayout layout;
  const gchar *text;
  guint64 nbytes; /* of int16 [1,5,7,18] */
} named[] = {
    {{NPU_LAYOUT_DENSE}, "dense", 1260},
    {{NPU_LAYOUT_PIXEL_PADDED}, "pixel-padded", 1680},
    {{NPU_LAYOUT_PIXEL_PADDED, .align = 64}, "pixel-padded-align64", 2240},
    {{NPU_LAYOUT_PIXEL_PADDED, .align = 22}, "pixel-padded-align44", 1540},
    {{NPU_LAYOUT_COMPACT, {0, 2, 99}}, "compact-1x2x7x18", 512 + 512 + 256},
    {{NPU_LAYOUT_PADDED}, "padded-1x5x7x18", 2240},
    {{NPU_LAYOUT_BLOCKED, {1, 4, 4, 9}}, "blocked-1x4x4x9", 2240},
    {{NPU_LAYOUT_NC1HWC2}, "nc1hwc2-16", 2240},
    {{NPU_LAYOUT_NC1HWC2, .block = 4, .align = 64}, "nc1hwc2-4-align64", 1600},
    {{NPU_LAYOUT_CHW16}, "chw16", 2240},
    {{NPU_LAYOUT_CHW32}, "chw32", 2240},
    {{NPU_LAYOUT_F8CR}, "f8cr", 1680},
    {{NPU_LAYOUT_NHCW}, "nhcw", 1440},
};

START_TEST(named_layouts_are_found_again) {
  sima_ev_tensor_desc desc = make(SIMA_EV_DTYPE_INT16, 5, 7, 18, named[_i].layout);
  g_autofree gchar *text = npu_tensor_layout_string(&desc);
  NpuLayout found;

  ck_assert(npu_tensor_validate(&desc, NULL));
  ck_assert_str_eq(text, named[_i].text);
  ck_assert_uint_eq(desc.storage.nbytes, named[_i].nbytes);
  ck_assert_int_eq(npu_tensor_is_dense(&desc), _i == 0);
  ck_assert(npu_tensor_get_layout(&desc, &found));

  sima_ev_tensor_desc again = make(SIMA_EV_DTYPE_INT16, 5, 7, 18, found);
  ck_assert_mem_eq(&again, &desc, sizeof desc);
  for (gint i = 0; i < (gint)G_N_ELEMENTS(named); i++) {
    sima_ev_tensor_desc other = make(SIMA_EV_DTYPE_INT16, 5, 7, 18, named[i].layout);

    ck_assert_int_eq(npu_tensor_same_format(&desc, &other), i == _i);
  }
}
END_TEST

START_TEST(tiles_locate_every_element) {
  OracleTensor model = {SIMA_EV_DTYPE_INT16, {1, 1, 5, 7, 18}, FALSE, named[_i].layout};
  sima_ev_tensor_desc desc = make(SIMA_EV_DTYPE_INT16, 5, 7, 18, model.layout);
  gsize nbytes;
  g_autofree gsize *offsets = oracle_offsets(&model, &nbytes);
  gint64 end = 0;
  NpuTiling tiling;
  NpuTile tile;

  ck_assert(npu_tiling_init(&tiling, &desc));
  for (gint64 i = 0; i < (gint64)npu_tensor_count(&desc); i++) {
    gint64 y = i / 18 / 7, x = i / 18 % 7, c = i % 18;

    npu_tiling_find(&tiling, (gint64[]){0, 0, y, x, c}, &tile);
    gint64 first = npu_tile_pixel(&tile, 0, 0, y, x) + npu_tile_channel(&tile, c);
    ck_assert_int_eq(first, offsets[2 * i]);
    ck_assert_int_eq(first + tile.byte_stride, offsets[2 * i + 1]);
  }
  for (gint64 i = 0; i < tiling.count; i++, end += tile.nbytes) {
    npu_tiling_get(&tiling, i, &tile);
    ck_assert_int_eq(tile.offset, end);
  }
  ck_assert_int_eq(end, nbytes);
}
END_TEST

/* The first size is the vendor's own example, and the others are from its YOLOv8n packs. */
START_TEST(sizes_are_the_vendors) {
  NpuLayout strips = {NPU_LAYOUT_COMPACT, {1, 640, 13, 3}},
            head = {NPU_LAYOUT_BLOCKED, {1, 4, 1, 80}};

  ck_assert_uint_eq(make(SIMA_EV_DTYPE_INT8, 640, 640, 3, strips).storage.nbytes, 1228800);
  ck_assert_uint_eq(make(SIMA_EV_DTYPE_BF16, 20, 20, 80, head).storage.nbytes, 64000);
}
END_TEST

static void assert_text(const sima_ev_tensor_desc *desc, const gchar *wanted) {
  g_autofree gchar *text = npu_tensor_to_string(desc);

  ck_assert_str_eq(text, wanted);
}

START_TEST(descriptions_tell_tensors_apart) {
  sima_ev_tensor_desc desc =
      make(SIMA_EV_DTYPE_INT8, 80, 80, 64, (NpuLayout){NPU_LAYOUT_BLOCKED, {0, 8}});

  desc.quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 0, 0.25f, -7};
  assert_text(&desc, "int8 [1,80,80,64] NHWC blocked-1x8x80x64 scale 0.25 zero-point -7");
  desc.quant.scale = nextafterf(0.25f, 1);
  desc.physical.tiled.tile_align_bytes = 48;
  assert_text(&desc,
              "int8 [1,80,80,64] NHWC tiled-1x8x80x64-order0312-block16-align48-planes-blocks "
              "scale 0.25000003 zero-point -7");

  ck_assert(npu_tensor_init(&desc, SIMA_EV_DTYPE_FP32, 2, (gint64[]){2, 3}, NULL, NULL));
  desc.physical.strided.strides_bytes[0] = 4;
  desc.physical.strided.strides_bytes[1] = 8;
  ck_assert(npu_tensor_validate(&desc, NULL));
  assert_text(&desc, "float32 [2,3] strided-4x8");

  ck_assert(npu_tensor_init(&desc, SIMA_EV_DTYPE_INT64, 0, NULL, NULL, NULL));
  ck_assert(npu_tensor_validate(&desc, NULL));
  assert_text(&desc, "int64 [] dense");
}
END_TEST

static void assert_refused(const sima_ev_tensor_desc *desc, const gchar *cause) {
  g_autoptr(GError) error = NULL;

  ck_assert_msg(!npu_tensor_validate(desc, &error), "not refused: %s", cause);
  assert_contains(error->message, cause);
}

#define REFUSES(change, cause)                                                                     \
  do {                                                                                             \
    sima_ev_tensor_desc bad = good;                                                                \
    bad.change; /* NOLINT(bugprone-macro-parentheses) */                                           \
    assert_refused(&bad, cause);                                                                   \
  } while (0)

START_TEST(bad_strided_fields_are_named) {
  sima_ev_tensor_desc good = make(SIMA_EV_DTYPE_FP32, 4, 5, 6, (NpuLayout){0});

  REFUSES(dtype = 10, "dtype 10");
  REFUSES(flags = 1, "flags is 0x1");
  REFUSES(logical_kind = 1, "logical_kind");
  REFUSES(physical_kind = 3, "physical_kind 3");
  REFUSES(logical.rank = 9, "at most 8 axes");
  REFUSES(logical.sizes[1] = 0, "axis 1 has size 0");
  REFUSES(logical.sizes[1] = G_MAXINT64, "limit of 4 GiB");
  REFUSES(logical.axis_semantics[1] = SIMA_EV_AXIS_W, "same meaning");
  REFUSES(logical.axis_semantics[1] = 6, "meaning 6");
  REFUSES(logical.strides_bytes[2] = 28, "a dense array's is 24");
  REFUSES(logical.reserved0[3] = 1, "reserved");
  REFUSES(physical.strided.rank = 3, "physical rank is 3");
  REFUSES(physical.strided.sizes[2] = 4, "physical size 4, but logical size 5");
  REFUSES(physical.strided.strides_bytes[2] = 20, "overlap");
  REFUSES(physical.strided.strides_bytes[2] = 0, "overlap");
  REFUSES(physical.strided.strides_bytes[2] = -24, "stride of -24");
  REFUSES(physical.strided.strides_bytes[1] = 122, "whole number");
  REFUSES(physical.strided.strides_bytes[1] = G_MAXINT64 - 3, "limit of 4 GiB");
  REFUSES(storage.nbytes = 479, "needs 480 bytes, but its storage has 479");
  REFUSES(storage.nbytes = G_MAXUINT64, "limit of 4 GiB");
  REFUSES(storage.storage_offset_bytes = -1, "negative");
  REFUSES(storage.storage_offset_bytes = G_MAXINT64, "limit of 4 GiB");
  REFUSES(storage.addr = G_MAXUINT64 - 8, "address space");
  REFUSES(storage.addr_space = 2, "addr_space 2");
  REFUSES(storage.alignment_bytes = 24, "power of two");
  REFUSES(quant.scheme = 1, "float32 tensor cannot be quantised");
  good.storage.alignment_bytes = 64;
  REFUSES(storage.addr = 32, "not aligned");
}
END_TEST

START_TEST(bad_tiles_and_quantisation_are_named) {
  sima_ev_tensor_desc good = make(SIMA_EV_DTYPE_UINT8, 4, 5, 2, (NpuLayout){NPU_LAYOUT_BLOCKED});

  REFUSES(physical.tiled.tile_sizes[2] = 0, "tile size on axis 2 is 0");
  REFUSES(physical.tiled.tile_sizes[0] = 2, "one batch item");
  REFUSES(physical.tiled.tile_axis_order[0] = 1, "each of the 4 axes once");
  REFUSES(physical.tiled.inner_block[1] = 4, "only channels");
  REFUSES(physical.tiled.inner_block[3] = 0, "need a channel axis with an inner block");
  REFUSES(physical.tiled.tile_align_bytes = G_MAXUINT32, "the limit is 1048576");
  REFUSES(physical.tiled.flags = 4, "unknown bits");
  REFUSES(storage.nbytes = 40, "needs 320 bytes");
  REFUSES(logical.sizes[1] = 1 << 28, "limit of 4 GiB");

  good.quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 3, 1, 255, .param_count = 2};
  ck_assert(npu_tensor_validate(&good, NULL));
  REFUSES(quant.scheme = 3, "scheme 3");
  REFUSES(quant.scale = 0, "scale is 0");
  REFUSES(quant.scale = INFINITY, "finite");
  REFUSES(quant.zero_point = -1, "uint8 holds 0 to 255");
  good.quant.scheme = SIMA_EV_QUANT_PER_AXIS_AFFINE;
  ck_assert(npu_tensor_validate(&good, NULL));
  REFUSES(quant.quant_axis = 4, "along axis 4");
  REFUSES(quant.param_count = 3, "3 scales, but axis 3 has size 2");
  static const gfloat scales[] = {1, NAN};
  REFUSES(quant.scale_addr = (guintptr)scales, "at index 1 of axis 3, the scale is nan");
}
END_TEST

static void assert_no_layout(sima_ev_tensor_desc desc, NpuLayout layout, const gchar *cause) {
  g_autoptr(GError) error = NULL;

  ck_assert(!npu_tensor_set_layout(&desc, &layout, &error));
  assert_contains(error->message, cause);
}

START_TEST(bad_layouts_are_named) {
  sima_ev_tensor_desc desc = make(SIMA_EV_DTYPE_INT8, 1 << 15, 1 << 15, 1, (NpuLayout){0});

  assert_no_layout(desc, (NpuLayout){NPU_LAYOUT_CHW32}, "limit of 4 GiB");
  assert_no_layout(desc, (NpuLayout){NPU_LAYOUT_PIXEL_PADDED}, "limit of 4 GiB");
  assert_no_layout(desc, (NpuLayout){NPU_LAYOUT_COMPACT, {0, -1}}, "negative");
  assert_no_layout(desc, (NpuLayout){NPU_LAYOUT_F8CR, {0, 2}}, "takes no tile size");
  assert_no_layout(desc, (NpuLayout){NPU_LAYOUT_BLOCKED, .block = 8}, "takes no block size");
  assert_no_layout(desc, (NpuLayout){NPU_LAYOUT_NC1HWC2, .block = 256}, "at most 255");
  assert_no_layout(desc, (NpuLayout){NPU_LAYOUT_DENSE, .align = 8}, "takes no alignment");
  assert_no_layout(desc, (NpuLayout){99}, "layout 99");
  ck_assert(npu_tensor_init(&desc, SIMA_EV_DTYPE_INT8, 1, (gint64[]){9}, NULL, NULL));
  assert_no_layout(desc, (NpuLayout){NPU_LAYOUT_COMPACT}, "a meaning for every axis");
  assert_no_layout(desc, (NpuLayout){NPU_LAYOUT_PIXEL_PADDED}, "two axes");
  ck_assert(!npu_tensor_init(&desc, SIMA_EV_DTYPE_INT8, 1, (gint64[]){9}, "X", NULL));
  ck_assert(!npu_tensor_init(&desc, SIMA_EV_DTYPE_INT8, 1, (gint64[]){9}, "NC", NULL));
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("tensor");

  tcase_add_test(tcase, types_have_names);
  tcase_add_loop_test(tcase, named_layouts_are_found_again, 0, G_N_ELEMENTS(named));
  tcase_add_loop_test(tcase, tiles_locate_every_element, 0, G_N_ELEMENTS(named));
  tcase_add_test(tcase, sizes_are_the_vendors);
  tcase_add_test(tcase, descriptions_tell_tensors_apart);
  tcase_add_test(tcase, bad_strided_fields_are_named);
  tcase_add_test(tcase, bad_tiles_and_quantisation_are_named);
  tcase_add_test(tcase, bad_layouts_are_named);
  return test_run("tensor", tcase);
}
