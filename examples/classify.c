/* Classifies an image with the runtime alone: classify MODEL IMAGE.ppm
 *
 * The image is a binary PPM of the model's size, such as "convert in.jpg -resize 224x224! in.ppm"
 * makes. It is passed as it is, in HWC bytes, and the runtime converts it to the model's form. */
#include <npu/model.h>
#include <stdio.h>

static gboolean wrap_ppm(gchar *ppm, gsize size, sima_ev_tensor_desc *image, GError **error) {
  gint width = 0, height = 0, end = 0;
  if (sscanf(ppm, "P6 %5d %5d 255%n", &width, &height, &end) != 2 || end == 0 ||
      (gsize)end == size) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "the image is not a binary 8-bit PPM");
    return FALSE;
  }
  return npu_tensor_wrap(image, ppm + end + 1, size - end - 1, SIMA_EV_DTYPE_UINT8, 3,
                         (gint64[]){height, width, 3}, "HWC", error);
}

static gboolean classify(const gchar *model_path, const gchar *image_path, GError **error) {
  g_autoptr(NpuModel) model = npu_model_new(model_path, NULL, NULL, NULL, 0, error);
  g_autofree gchar *ppm = NULL;
  gsize size;
  sima_ev_tensor_desc image, output;
  if (!model || !npu_model_launch(model, error) ||
      !g_file_get_contents(image_path, &ppm, &size, error) || !wrap_ppm(ppm, size, &image, error))
    return FALSE;
  /* A model of bytes takes the pixels themselves; any other, 0 to 1. */
  const sima_ev_tensor_desc *wanted = npu_model_get_tensor(model, NPU_INPUT, 0);
  if (wanted && wanted->dtype != SIMA_EV_DTYPE_UINT8)
    image.quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, .scale = 1.0f / 255};

  /* A free size takes as many scores as the model gives, as floats whatever its own type. */
  static gfloat scores[1 << 16];
  if (!npu_tensor_wrap(&output, scores, sizeof scores, SIMA_EV_DTYPE_FP32, 1,
                       (gint64[]){NPU_FREE_SIZE}, NULL, error) ||
      !npu_model_infer(model, &image, 1, &output, 1, error))
    return FALSE;

  gsize best = 0;
  for (gsize i = 1; i < output.storage.nbytes / sizeof *scores; i++)
    best = scores[i] > scores[best] ? i : best;
  g_print("class %zu, score %.3f\n", best, scores[best]);
  return TRUE;
}

int main(int argc, char **argv) {
  g_autoptr(GError) error = NULL;
  if (argc != 3) {
    g_printerr("usage: classify MODEL IMAGE.ppm\n");
    return 2;
  }
  if (classify(argv[1], argv[2], &error))
    return 0;
  g_printerr("%s\n", error->message);
  return 1;
}
