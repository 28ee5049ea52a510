#include "common/tflite.h"

#include <math.h>
#include <stdio.h>

#include "common/makers.h"
#include "common/tflite-file.h"

#define MAX_NAME 1024
#define MAX_CHANNELS 65536
#define MAX_CUSTOM_OPERATORS 8

static gchar *get_text(File *file, guint64 table, guint field) {
  Vector text = get_vector(file, table, field, 1);
  if (text.length == 0)
    return NULL;
  return g_utf8_make_valid((const gchar *)file->data + text.start, MIN(text.length, MAX_NAME));
}

gboolean npu_tflite_recognise(const gchar *path) {
  gchar start[8] = "";
  FILE *stream = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;
  gboolean marked =
      stream && fread(start, sizeof start, 1, stream) == 1 && memcmp(start + 4, IDENTIFIER, 4) == 0;
  if (stream)
    fclose(stream);
  return marked || g_str_has_suffix(path, ".tflite");
}

static GMappedFile *open_file(const gchar *path, File *file, GError **error) {
  if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND, "there is no such file");
    return NULL;
  }
  g_autoptr(GError) cause = NULL;
  g_autoptr(GMappedFile) mapped = g_mapped_file_new(path, FALSE, &cause);
  if (!mapped) {
    g_set_error_literal(error, NPU_ERROR, NPU_ERROR_IO, cause->message);
    return NULL;
  }
  *file = (File){(guint8 *)g_mapped_file_get_contents(mapped), g_mapped_file_get_length(mapped)};
  if (file->size >= 8 && memcmp(file->data + 4, IDENTIFIER, 4) == 0)
    return g_steal_pointer(&mapped);
  g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "this is not a TFLite model");
  return NULL;
}

static gboolean read_type(File *file, guint64 table, sima_ev_tensor_desc *desc, GError **error) {
  static const sima_ev_dtype types[] = {
      [0] = SIMA_EV_DTYPE_FP32,    [1] = SIMA_EV_DTYPE_FP16,  [2] = SIMA_EV_DTYPE_INT32,
      [3] = SIMA_EV_DTYPE_UINT8,   [4] = SIMA_EV_DTYPE_INT64, [6] = SIMA_EV_DTYPE_BOOL,
      [7] = SIMA_EV_DTYPE_INT16,   [9] = SIMA_EV_DTYPE_INT8,  [15] = SIMA_EV_DTYPE_UINT32,
      [16] = SIMA_EV_DTYPE_UINT16, [18] = SIMA_EV_DTYPE_BF16};
  guint type = get_number(file, table, TENSOR_TYPE, 1);
  desc->dtype = type < G_N_ELEMENTS(types) ? types[type] : SIMA_EV_DTYPE_INVALID;
  return desc->dtype != SIMA_EV_DTYPE_INVALID ||
         npu_fail(error, NPU_ERROR_UNSUPPORTED, "TFLite's element type %u is not supported", type);
}

/* @nhwc says whether the model has an input that is plainly an image with its channels last. Files
 * converted from PyTorch do not, and their axes are left unnamed. */
static gboolean read_shape(File *file, guint64 table, NpuDirection side, gboolean *nhwc,
                           NpuEngineTensor *tensor, GError **error) {
  static const guint8 axes[] = {SIMA_EV_AXIS_N, SIMA_EV_AXIS_H, SIMA_EV_AXIS_W, SIMA_EV_AXIS_C};
  Vector shape = get_vector(file, table, TENSOR_FREE_SHAPE, 4);
  if (shape.length == 0)
    shape = get_vector(file, table, TENSOR_SHAPE, 4);
  gint64 sizes[SIMA_EV_MAX_RANK] = {NPU_FREE_SIZE};
  for (guint i = 0; i < MIN(shape.length, SIMA_EV_MAX_RANK); i++)
    sizes[i] = (gint32)number_at(file, shape, i, 4);

  tensor->any_shape =
      side == NPU_OUTPUT && shape.length == 0 && !get_number(file, table, TENSOR_HAS_RANK, 1);
  gboolean image = shape.length == 4 && (side == NPU_INPUT ? sizes[3] > 0 && sizes[3] <= 4 : *nhwc);
  *nhwc |= image;
  if (image)
    memcpy(tensor->desc.logical.axis_semantics, axes, sizeof axes);
  return npu_tensor_set_shape(&tensor->desc, tensor->any_shape ? 1 : shape.length, sizes, error);
}

static gboolean read_quant(File *file, guint64 table, sima_ev_tensor_desc *desc, GPtrArray *owner,
                           GError **error) {
  Vector scales = get_vector(file, table, QUANT_SCALES, 4);
  Vector zero_points = get_vector(file, table, QUANT_ZERO_POINTS, 8);
  guint count = scales.length, axis = get_number(file, table, QUANT_AXIS, 4);
  if (count == 0 || npu_dtype_is_float(desc->dtype) || desc->dtype >= SIMA_EV_DTYPE_INT64)
    return TRUE;
  if (count > 1 &&
      (count > MAX_CHANNELS || axis >= desc->logical.rank || desc->logical.sizes[axis] != count))
    return npu_fail(error, NPU_ERROR_INVALID, "its %u scales do not fit its axis %u", count, axis);

  gfloat *scale = g_new(gfloat, count);
  gint32 *zero_point = g_new0(gint32, count);
  g_ptr_array_add(owner, scale);
  g_ptr_array_add(owner, zero_point);
  for (guint i = 0; i < count; i++) {
    guint32 bits = number_at(file, scales, i, 4);
    memcpy(&scale[i], &bits, sizeof bits);
    if (zero_points.length)
      zero_point[i] = (gint32)number_at(file, zero_points, zero_points.length > 1 ? i : 0, 8);
    /* A lone scale of zero is how a file says "not quantised". */
    if (count == 1 && bits == 0)
      return TRUE;
    if (!isnormal(scale[i]) || scale[i] < 0)
      return npu_fail(error, NPU_ERROR_INVALID, "its scale is not a positive number");
  }
  if (count == 1)
    desc->quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 0, *scale, *zero_point};
  else
    desc->quant =
        (sima_ev_quant_desc){SIMA_EV_QUANT_PER_AXIS_AFFINE, axis, .scale_addr = (guintptr)scale,
                             .zero_point_addr = (guintptr)zero_point, .param_count = count};
  return TRUE;
}

/* The signature's name for tensor @index, or else its own. */
static gchar *read_name(File *file, Vector aliases, guint index, guint64 table) {
  gchar *name = NULL;
  for (guint i = 0; !name && i < MIN(aliases.length, NPU_MAX_MODEL_TENSORS); i++) {
    guint64 alias = table_at(file, aliases, i);
    if (get_number(file, alias, ALIAS_TENSOR, 4) == index)
      name = get_text(file, alias, ALIAS_NAME);
  }
  if (!name)
    name = get_text(file, table, TENSOR_NAME);
  return name ? name : g_strdup_printf("tensor%u", index);
}

static gboolean add_tensors(File *file, guint64 graph, guint64 signature, NpuDirection side,
                            gboolean *nhwc, NpuModelInfo *info, GError **error) {
  gboolean input = side == NPU_INPUT;
  Vector tensors = get_vector(file, graph, GRAPH_TENSORS, 4);
  Vector indices = get_vector(file, graph, input ? GRAPH_INPUTS : GRAPH_OUTPUTS, 4);
  Vector aliases = get_vector(file, signature, input ? SIGNATURE_INPUTS : SIGNATURE_OUTPUTS, 4);
  gboolean varies = !input && selects_rows(file, read_number(file, 0, 4));
  if (indices.length > NPU_MAX_MODEL_TENSORS)
    return npu_fail(error, NPU_ERROR_LIMIT, "the model is over the limit of %d %ss",
                    NPU_MAX_MODEL_TENSORS, npu_maker_name_side(side));
  for (guint i = 0; i < indices.length && !file->damaged; i++) {
    guint index = number_at(file, indices, i, 4);
    guint64 table = table_at(file, tensors, index);
    g_autofree gchar *name = read_name(file, aliases, index, table);
    g_autoptr(GPtrArray) owner = g_ptr_array_new_with_free_func(g_free);
    NpuEngineTensor tensor = {name, .flags = varies ? NPU_TENSOR_VARIES : 0};
    if (!read_type(file, table, &tensor.desc, error) ||
        !read_shape(file, table, side, nhwc, &tensor, error) ||
        !read_quant(file, get_table(file, table, TENSOR_QUANT), &tensor.desc, owner, error)) {
      g_prefix_error(error, "%s \"%s\": ", npu_maker_name_side(side), name);
      return FALSE;
    }
    npu_model_info_add_tensor(info, side, &tensor);
  }
  return TRUE;
}

gboolean npu_tflite_describe(const gchar *path, NpuModelInfo *info, GError **error) {
  File file;
  g_autoptr(GMappedFile) mapped = open_file(path, &file, error);
  if (!mapped)
    return FALSE;
  guint64 model = read_number(&file, 0, 4);
  Vector signatures = get_vector(&file, model, MODEL_SIGNATURES, 4);
  guint64 signature = signatures.length ? table_at(&file, signatures, 0) : 0;
  guint64 graph = table_at(&file, get_vector(&file, model, MODEL_GRAPHS, 4),
                           get_number(&file, signature, SIGNATURE_GRAPH, 4));
  gboolean nhwc = FALSE;
  return add_tensors(&file, graph, signature, NPU_INPUT, &nhwc, info, error) &&
         add_tensors(&file, graph, signature, NPU_OUTPUT, &nhwc, info, error) &&
         (!file.damaged ||
          npu_fail(error, NPU_ERROR_INVALID, "the TFLite model is damaged or cut short"));
}

gchar *npu_tflite_list_custom_operators(const gchar *path) {
  File file;
  g_autoptr(GMappedFile) mapped = open_file(path, &file, NULL);
  if (!mapped)
    return NULL;
  GString *list = g_string_new("");
  Vector codes = get_vector(&file, read_number(&file, 0, 4), MODEL_OPERATOR_CODES, 4);
  for (guint i = 0, found = 0; i < codes.length && found < MAX_CUSTOM_OPERATORS; i++) {
    g_autofree gchar *name = get_text(&file, table_at(&file, codes, i), OPERATOR_CUSTOM_NAME);
    if (name)
      g_string_append_printf(list, "%s%s", found++ ? ", " : "", name);
  }
  return g_string_free(list, list->len == 0);
}

gboolean npu_tflite_multiplies_bytes(const gchar *path) {
  enum {
    CONV_2D = 3,
    FULLY_CONNECTED = 9,
    UINT8 = 3,
    INT8 = 9,
  };
  File file;
  g_autoptr(GMappedFile) mapped = open_file(path, &file, NULL);
  if (!mapped)
    return FALSE;
  guint64 model = read_number(&file, 0, 4);
  guint64 graph = table_at(&file, get_vector(&file, model, MODEL_GRAPHS, 4), 0);
  Vector codes = get_vector(&file, model, MODEL_OPERATOR_CODES, 4);
  Vector steps = get_vector(&file, graph, GRAPH_STEPS, 4);
  Vector tensors = get_vector(&file, graph, GRAPH_TENSORS, 4);
  for (guint i = 0; i < steps.length; i++) {
    guint64 step = table_at(&file, steps, i);
    guint64 entry = table_at(&file, codes, get_number(&file, step, STEP_CODE, 4));
    guint64 code = get_number(&file, entry, OPERATOR_OLD_CODE, 1);
    if (code != CONV_2D && code != FULLY_CONNECTED)
      continue;
    guint64 input = number_at(&file, get_vector(&file, step, STEP_INPUTS, 4), 0, 4);
    guint64 type = get_number(&file, table_at(&file, tensors, input), TENSOR_TYPE, 1);
    if (type == UINT8 || type == INT8)
      return TRUE;
  }
  return FALSE;
}
