#include "tools/guess/usual.h"

#include "manifest/read/tensor.h"
#include "tools/emit/write.h"

#define BLACK 0
#define GREY 114
#define MIDDLE 127.5f

static const NpuLevels known_levels[NPU_N_LEVELS] = {
    [NPU_LEVELS_UNIT] = {{0, 1}, {0, 0, 0}, {1, 1, 1}},
    [NPU_LEVELS_BYTES] = {{0, 255}, {0, 0, 0}, {1, 1, 1}},
    [NPU_LEVELS_SIGNED] = {{-1, 1}, {0, 0, 0}, {1, 1, 1}},
    [NPU_LEVELS_IMAGENET] = {{0, 1}, {0.485f, 0.456f, 0.406f}, {0.229f, 0.224f, 0.225f}},
    [NPU_LEVELS_IMAGENET_BYTES] = {{0, 255},
                                   {123.675f, 116.28f, 103.53f},
                                   {58.395f, 57.12f, 57.375f}},
    [NPU_LEVELS_CAFFE] = {{0, 255}, {123.675f, 116.28f, 103.53f}, {1, 1, 1}},
    [NPU_LEVELS_CENTRED_BYTES] = {{-128, 127}, {0, 0, 0}, {1, 1, 1}},
    [NPU_LEVELS_ULTRAFACE] = {{0, 255}, {127, 127, 127}, {128, 128, 128}},
    [NPU_LEVELS_CENTERNET] = {{0, 1}, {0.47f, 0.447f, 0.408f}, {0.278f, 0.274f, 0.289f}},
    [NPU_LEVELS_SCRFD] = {{0, 255}, {127.5f, 127.5f, 127.5f}, {128, 128, 128}},
    [NPU_LEVELS_RETINAFACE] = {{0, 255}, {123, 117, 104}, {1, 1, 1}},
};

/* The first row that matches counts. */
static const NpuUsual usuals[] = {
    {"yolox", NPU_LEVELS_BYTES, NPU_RESIZE_LETTERBOX, 640, NPU_COLOR_BGR, NPU_ALIGN_TOP_LEFT},
    {"*-pose", NPU_LEVELS_UNIT, NPU_RESIZE_LETTERBOX, 640, .subject = "person"},
    {"yunet", NPU_LEVELS_BYTES, NPU_RESIZE_LETTERBOX, 0, NPU_COLOR_BGR, NPU_ALIGN_TOP_LEFT, TRUE,
     0.6f, 0.3f, "face"},
    {"ultraface", NPU_LEVELS_ULTRAFACE, NPU_RESIZE_STRETCH, 320, .threshold = 0.6f, .iou = 0.3f,
     .subject = "face"},
    {"scrfd", NPU_LEVELS_SCRFD, NPU_RESIZE_LETTERBOX, 640, NPU_COLOR_RGB, NPU_ALIGN_TOP_LEFT, TRUE,
     .subject = "face"},
    {"retinaface", NPU_LEVELS_RETINAFACE, NPU_RESIZE_LETTERBOX, 640, NPU_COLOR_BGR,
     .black_border = TRUE},
    {"blazeface", NPU_LEVELS_UNIT, NPU_RESIZE_LETTERBOX, 192, .black_border = TRUE,
     .subject = "palm", .width = 18},
    {"blazeface", NPU_LEVELS_SIGNED, NPU_RESIZE_LETTERBOX, 128, .black_border = TRUE,
     .subject = "face"},
    {"paddle", NPU_LEVELS_IMAGENET, NPU_RESIZE_STRETCH, 640, .varies = TRUE},
    {"detection-output", NPU_LEVELS_BYTES, NPU_RESIZE_STRETCH, 300, NPU_COLOR_BGR, .varies = TRUE},
    {"nanodet*", NPU_LEVELS_IMAGENET_BYTES, NPU_RESIZE_LETTERBOX, 416, NPU_COLOR_BGR,
     .black_border = TRUE},
    {"picodet", NPU_LEVELS_IMAGENET, NPU_RESIZE_STRETCH, 416},
    {"ssd*", NPU_LEVELS_SIGNED, NPU_RESIZE_STRETCH, 300, .varies = TRUE},
    {"postprocessed", NPU_LEVELS_UNIT, NPU_RESIZE_STRETCH, 640, .varies = TRUE},
    {"efficientdet", NPU_LEVELS_IMAGENET, NPU_RESIZE_LETTERBOX, 512, .align = NPU_ALIGN_TOP_LEFT,
     .black_border = TRUE},
    {"rt-detr", NPU_LEVELS_UNIT, NPU_RESIZE_STRETCH, 640, .iou = 1},
    {"*detr", NPU_LEVELS_IMAGENET, NPU_RESIZE_STRETCH, 800, .iou = 1},
    {"centernet", NPU_LEVELS_CENTERNET, NPU_RESIZE_LETTERBOX, 512, NPU_COLOR_BGR,
     .black_border = TRUE},
    {"db-text", NPU_LEVELS_SIGNED, NPU_RESIZE_LETTERBOX, 960, NPU_COLOR_BGR, NPU_ALIGN_TOP_LEFT},
    {"ctc", NPU_LEVELS_SIGNED, NPU_RESIZE_FIT_HEIGHT, 320, NPU_COLOR_BGR, .boxless = TRUE},
    {"depth", NPU_LEVELS_IMAGENET, NPU_RESIZE_STRETCH, 518, .varies = TRUE, .boxless = TRUE},
    {"movenet", NPU_LEVELS_BYTES, NPU_RESIZE_STRETCH, 256, .subject = "person"},
    {"semantic", NPU_LEVELS_UNIT, NPU_RESIZE_STRETCH, 512, .subject = "foreground",
     .tensorflow = TRUE, .varies = TRUE},
    {"semantic", NPU_LEVELS_IMAGENET, NPU_RESIZE_STRETCH, 512, .subject = "foreground",
     .varies = TRUE},
    /* The size and the range of InsightFace's aligned faces. */
    {"classification", NPU_LEVELS_SIGNED, NPU_RESIZE_STRETCH, 112, .varies = TRUE,
     .only_side = 112},
    {"embedding", NPU_LEVELS_SIGNED, NPU_RESIZE_STRETCH, 112, .varies = TRUE, .only_side = 112},
    {"classification", NPU_LEVELS_SIGNED, NPU_RESIZE_STRETCH, 224, .tensorflow = TRUE,
     .varies = TRUE},
    {"classification", NPU_LEVELS_IMAGENET, NPU_RESIZE_CROP, 224, .varies = TRUE,
     .torchvision = TRUE},
    {"embedding", NPU_LEVELS_SIGNED, NPU_RESIZE_STRETCH, 224, .tensorflow = TRUE, .varies = TRUE},
    {"embedding", NPU_LEVELS_IMAGENET, NPU_RESIZE_STRETCH, 224, .varies = TRUE},
    {"*", NPU_LEVELS_UNIT, NPU_RESIZE_LETTERBOX, 640},
};

const NpuLevels *npu_levels_get(NpuLevelsKind kind) {
  return &known_levels[kind];
}

void npu_levels_apply(const NpuLevels *levels, SimaPluginProcessCvuStagePayload *payload) {
  memcpy(payload->range, levels->range, sizeof payload->range);
  for (guint i = 0; i < 3; i++) {
    guint from = payload->color == NPU_COLOR_GRAY ? 1 : payload->color == NPU_COLOR_BGR ? 2 - i : i;

    payload->mean[i] = levels->mean[from];
    payload->std[i] = levels->std[from];
  }
}

gint64 npu_usual_get_width(const sima_ev_tensor_desc *output) {
  return output->logical.rank > 0 ? output->logical.sizes[output->logical.rank - 1] : 0;
}

const NpuUsual *npu_usual_find(const gchar *type, const sima_ev_strided_desc *shape, gint64 width) {
  const NpuUsual *usual = usuals;
  gboolean channels_last = shape->axis_semantics[shape->rank - 1] == SIMA_EV_AXIS_C;
  gint64 side = npu_shape_get(shape, SIMA_EV_AXIS_H);

  while (!g_pattern_match_simple(usual->types, type ? type : "") ||
         (usual->tensorflow && !channels_last) || (usual->width && usual->width != width) ||
         (usual->only_side &&
          (usual->only_side != side || side != npu_shape_get(shape, SIMA_EV_AXIS_W))))
    usual++;
  return usual;
}

SimaPluginProcessCvuStagePayload npu_usual_preprocess(const NpuUsual *usual) {
  SimaPluginProcessCvuStagePayload payload = {
      .color = usual->color,
      .resize = usual->resize,
      .align = usual->align,
      .pad = usual->resize == NPU_RESIZE_FIT_HEIGHT ? MIDDLE
             : usual->black_border                  ? BLACK
                                                    : GREY,
      .scaling = usual->torchvision ? NPU_SCALING_ANTIALIASED_BILINEAR : NPU_SCALING_BILINEAR,
      .crop_fraction = usual->torchvision ? 224 / 256.f : 0,
  };

  npu_levels_apply(npu_levels_get(usual->levels), &payload);
  return payload;
}

const gchar *const *npu_preprocess_list_keys(void) {
  static const gchar *const keys[] = {"color", "resize", "scaling", "crop-fraction", "align",
                                      "pad",   "range",  "mean",    "std",           NULL};

  return keys;
}

gchar *npu_preprocess_write_key(const SimaPluginProcessCvuStagePayload *payload, const gchar *key) {
  g_autofree gchar *member = g_strdelimit(g_strdup(key), "-", '_');
  GString *text = g_string_new(NULL);

  npu_write_field(text, npu_field_find(npu_cvu_fields, member), payload);
  return g_string_free(text, FALSE);
}
