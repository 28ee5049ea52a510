/* The payloads. One line here makes a member a manifest key that is read, checked, expanded,
 * generated as C and compared. */
#include "manifest/table/schema.h"

#include "runtime/preprocess/preprocess.h"
#include "runtime/stage/row.h"

#define ROUNDINGS "default", "to-zero", "to-even", "to-pos-inf", "to-neg-inf"

#define T SimaPluginQuantLikeStagePayload
const NpuField npu_quant_like_fields[] = {
    {NPU_ENUM(T, rounding, "SIMA_EV_ROUND_", ROUNDINGS), .key = "rounding"},
    {NPU_LIST(T, multipliers, FLOAT, gfloat), .key = "multipliers", .max = G_MAXFLOAT},
    {0},
};
#undef T

#define T SimaPluginProcessCvuStagePayload
#define CVU_CONVERSION_FIELDS                                                                      \
  {NPU_ENUM(T, quant.rounding, "SIMA_EV_ROUND_", ROUNDINGS), .key = "rounding"}, {                 \
    NPU_LIST(T, quant.multipliers, FLOAT, gfloat), .key = "multipliers", .max = G_MAXFLOAT         \
  }

const NpuField npu_cvu_fields[] = {
    {NPU_ENUM(T, graph_family, "NPU_GRAPH_", "preproc", "quant", "tess", "quanttess", "cast",
              "casttess", "detess", "dequant", "detesscast", "detessdequant")},
    {NPU_ENUM(T, color, "NPU_COLOR_", "rgb", "bgr", "gray"), .key = "color"},
    {NPU_ENUM(T, resize, "NPU_RESIZE_", "letterbox", "stretch", "crop", "none"), .key = "resize"},
    {NPU_ONE(T, crop_fraction, FLOAT), .key = "crop-fraction", .min = NPU_LEAST_CROP_FRACTION,
     .max = 1},
    {NPU_ENUM(T, scaling, "NPU_SCALING_", "bilinear", "nearest", "bicubic", "area",
              "antialiased-bilinear", "antialiased-bicubic"),
     .key = "scaling"},
    {NPU_ENUM(T, align, "NPU_ALIGN_", "center", "top-left"), .key = "align"},
    {NPU_ONE(T, pad, FLOAT), .key = "pad", .max = 255, .initial = {114}},
    {NPU_ARRAY(T, range, FLOAT), .key = "range", .initial = {0, 1}},
    {NPU_ARRAY(T, mean, FLOAT), .key = "mean"},
    {NPU_ARRAY(T, std, FLOAT), .key = "std", .initial = {1, 1, 1}},
    CVU_CONVERSION_FIELDS,
    {0},
};

static const NpuField cvu_conversion_fields[] = {CVU_CONVERSION_FIELDS, {0}};
#undef T

static const NpuField option_fields[] = {
    {NPU_ONE(NpuOption, key, TEXT)},
    {NPU_ONE(NpuOption, value, TEXT)},
    {0},
};

#define T SimaPluginProcessMlaStagePayload
const NpuField npu_mla_fields[] = {
    {NPU_ONE(T, model_path, TEXT), .key = "path", .custom = TRUE},
    {NPU_ONE(T, engine, TEXT), .key = "engine"},
    {NPU_ONE(T, device, TEXT), .key = "device"},
    {NPU_LIST(T, options, STRUCT, NpuOption), .fields = option_fields, .key = "options",
     .custom = TRUE},
    {0},
};
#undef T

#define T SimaPluginBoxDecodeStagePayload
const NpuField npu_decode_fields[] = {
    {NPU_ONE(T, decode_type, TEXT), .key = "type", .custom = TRUE},
    {NPU_ONE(T, canvas_width, UINT), .key = "canvas-width", .max = 16384},
    {NPU_ONE(T, canvas_height, UINT), .key = "canvas-height", .max = 16384},
    {NPU_ENUM(T, head_order, "NPU_HEAD_ORDER_", "auto", "boxes-first", "channels-first"),
     .key = "head-order"},
    {NPU_ENUM(T, box_units, "NPU_BOX_UNITS_", "auto", "pixels", "normalized", "offsets"),
     .key = "box-units"},
    {NPU_ENUM(T, scores, "NPU_SCORES_", "auto", "probabilities", "logits", "sigmoid", "softmax"),
     .key = "scores"},
    {NPU_ONE(T, threshold, FLOAT), .key = "threshold", .max = 1, .initial = {0.3}},
    {NPU_ONE(T, nms_iou, FLOAT), .key = "iou", .max = 1, .initial = {0.45}},
    {NPU_ONE(T, top_k, UINT), .key = "max-detections", .min = 1, .max = 100000, .initial = {100}},
    {NPU_ONE(T, num_classes, UINT), .key = "num-classes", .max = 1000000},
    {NPU_ONE(T, agnostic_nms, BOOL), .key = "agnostic"},
    {NPU_ONE(T, multi_label, BOOL), .key = "multi-label"},
    {NPU_ONE(T, class_offset, INT), .key = "class-offset", .min = -1000000, .max = 1000000},
    {NPU_ONE(T, num_keypoints, UINT), .key = "num-keypoints", .max = 4096},
    {NPU_ENUM(T, box_order, "NPU_BOX_ORDER_", "auto", "xy", "yx"), .key = "box-order"},
    {NPU_LIST(T, strides, UINT, guint), .key = "strides", .min = 1, .max = 65536},
    {NPU_LIST(T, anchors, FLOAT, gfloat), .key = "anchors", .max = 65536},
    {NPU_ONE(T, anchor_scale, FLOAT), .key = "anchor-scale", .max = 65536},
    {NPU_ARRAY(T, variances, FLOAT), .key = "variances", .max = 65536},
    {NPU_LIST(T, keep_classes, UINT, guint), .key = "keep", .custom = TRUE},
    {NPU_LIST(T, class_thresholds, FLOAT, gfloat), .key = "thresholds", .custom = TRUE, .min = -1,
     .max = 1},
    {NPU_LIST(T, labels, TEXT, gchar *const), .key = "labels", .custom = TRUE},
    {NPU_LIST(T, priors, FLOAT, gfloat), .key = "priors", .custom = TRUE},
    {0},
};
#undef T

const NpuField *npu_payload_fields(const SimaPluginStageSpec *stage) {
  switch (stage->payload_kind) {
  case SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSCVU:
    return npu_stage_is_preprocess(stage) ? npu_cvu_fields : cvu_conversion_fields;
  case SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA:
    return npu_mla_fields;
  case SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE:
    return npu_decode_fields;
  default:
    return npu_quant_like_fields;
  }
}
