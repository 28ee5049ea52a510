/* A decoder as a module, which works in any program, gst-launch-1.0 too. It reads a model that
 * gives the pitch and the yaw of a gaze.
 *
 *   cc -shared -fPIC decoder-module.c -o libnpu-decoder-gaze.so $(pkg-config --cflags --libs npu)
 *
 * The manifest says "type: gaze" under "decode", and NPU_MODULE_PATH names the module's folder. */
#include <npu/decoder.h>

static gboolean check_gaze(const NpuHeads *heads, guint *n_classes, gpointer user_data,
                           GError **error) {
  if (npu_heads_get_n_rows(heads, 0) == 1 && npu_heads_get_row_length(heads, 0) == 2)
    return TRUE;
  g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "it reads one output of two angles");
  return FALSE;
}

static void decode_gaze(NpuHeads *heads, gpointer user_data) {
  const gfloat *angles = npu_heads_read_row(heads, 0, 0);
  g_autoptr(NpuResult) result = npu_result_new();

  npu_result_set_value(result, "pitch", g_variant_new_double(angles[0]));
  npu_result_set_value(result, "yaw", g_variant_new_double(angles[1]));
  npu_heads_set_result(heads, result);
}

gboolean npu_decoder_module_init(GError **error) {
  return npu_decoder_register("gaze", check_gaze, decode_gaze, NULL, error);
}
