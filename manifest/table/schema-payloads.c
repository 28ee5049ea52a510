/* The payloads. One line here makes a member a manifest key that is read, checked, expanded,
 * generated as C and compared. */
#include "manifest/table/schema.h"

#include "runtime/decode/decoder.h"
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

#define T NpuRegionShape
const NpuField npu_region_fields[] = {
    {NPU_ONE(T, square, BOOL), .key = "square"},
    {NPU_ARRAY(T, scale, FLOAT), .key = "scale", .custom = TRUE, .min = 0.0625, .max = 16},
    {NPU_ARRAY(T, shift, FLOAT), .key = "shift", .min = -16, .max = 16},
    {NPU_LIST(T, upright, UINT, guint), .key = "upright", .max = 4095},
    {NPU_LIST(T, level, UINT, guint), .key = "level", .max = 4095},
    {NPU_LIST(T, fit_keypoints, FLOAT, gfloat), .key = "fit-keypoints", .min = -65536,
     .max = 65536},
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
    {NPU_ENUM(T, resize, "NPU_RESIZE_", "letterbox", "stretch", "crop", "none", "fit-height"),
     .key = "resize"},
    {NPU_ONE(T, crop_fraction, FLOAT), .key = "crop-fraction", .min = NPU_LEAST_CROP_FRACTION,
     .max = 1},
    {NPU_ENUM(T, scaling, "NPU_SCALING_", "bilinear", "nearest", "bicubic", "area",
              "antialiased-bilinear", "antialiased-bicubic", "asymmetric-bilinear"),
     .key = "scaling"},
    {NPU_ENUM(T, align, "NPU_ALIGN_", "center", "top-left"), .key = "align"},
    {NPU_ONE(T, pad, FLOAT), .key = "pad", .max = 255, .initial = {114}},
    {NPU_ARRAY(T, range, FLOAT), .key = "range", .initial = {0, 1}},
    {NPU_ARRAY(T, mean, FLOAT), .key = "mean"},
    {NPU_ARRAY(T, std, FLOAT), .key = "std", .initial = {1, 1, 1}},
    {NPU_ONE(T, region, STRUCT), .fields = npu_region_fields, .key = "region", .custom = TRUE},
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

static const NpuField state_fields[] = {
    {NPU_ONE(NpuStateLink, output, TEXT)},
    {NPU_ONE(NpuStateLink, input, TEXT)},
    {0},
};

#define T SimaPluginProcessMlaStagePayload
const NpuField npu_mla_fields[] = {
    {NPU_ONE(T, model_path, TEXT), .key = "path", .custom = TRUE},
    {NPU_ONE(T, engine, TEXT), .key = "engine"},
    {NPU_ONE(T, device, TEXT), .key = "device"},
    {NPU_LIST(T, options, STRUCT, NpuOption), .fields = option_fields, .key = "options",
     .custom = TRUE},
    {NPU_LIST(T, state, STRUCT, NpuStateLink), .fields = state_fields, .key = "state",
     .custom = TRUE},
    {0},
};
#undef T

const NpuField npu_window_fields[] = {
    {NPU_ONE(NpuWindowStagePayload, rate, UINT), .key = "rate", .min = 1, .max = NPU_MAX_RATE},
    {NPU_ONE(NpuWindowStagePayload, hop, UINT), .key = "hop", .min = 1, .max = G_MAXINT},
    {0},
};

#define T NpuHeadPart
const NpuField npu_head_part_fields[] = {
    {NPU_ENUM(T, kind, "NPU_HEAD_PART_", NPU_HEAD_PART_NAMES)},
    {NPU_ONE(T, channels, UINT), .key = "channels", .min = 1, .max = 1000000},
    {NPU_ONE(T, variance, FLOAT), .key = "variance", .min = -65536, .max = 65536},
    {NPU_ENUM(T, activation, "NPU_ACTIVATION_", "auto", "none", "sigmoid", "softmax", "tanh",
              "exp"),
     .key = "activation"},
    {NPU_ONE(T, scale, FLOAT), .key = "scale", .min = -65536, .max = 65536},
    {NPU_ONE(T, shift, FLOAT), .key = "shift", .min = -65536, .max = 65536},
    {NPU_ONE(T, power, FLOAT), .key = "power", .max = 16},
    {NPU_ENUM(T, units, "NPU_UNITS_", "auto", "pixels", "normalized", "cells", "anchors"),
     .key = "units"},
    {NPU_ENUM(T, origin, "NPU_ORIGIN_", "auto", "picture", "cell-corner", "cell-center"),
     .key = "from"},
    {NPU_ENUM(T, order, "NPU_BOX_ORDER_", "auto", "xy", "yx"), .key = "order"},
    {NPU_ENUM(T, background, "NPU_BACKGROUND_", "none", "first", "last"), .key = "background"},
    {NPU_ENUM(T, visibility, "NPU_VISIBILITY_", "none", "probability", "logit"),
     .key = "visibility"},
    {NPU_ONE(T, peaks, BOOL), .key = "peaks"},
    {0},
};
#undef T

static const NpuField head_fields[] = {
    {NPU_LIST(NpuHeadSpec, outputs, TEXT, gchar *const)},
    {NPU_LIST(NpuHeadSpec, parts, STRUCT, NpuHeadPart), .fields = npu_head_part_fields},
    {0},
};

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
    {NPU_LIST(T, ignore, TEXT, gchar *const), .key = "ignore"},
    {NPU_ENUM(T, box_format, "NPU_BOX_FORMAT_", "auto", "corners", "center-size"),
     .key = "box-format"},
    {NPU_ENUM(T, keypoint_units, "NPU_BOX_UNITS_", "auto", "pixels", "normalized"),
     .key = "keypoint-units"},
    {NPU_ENUM(T, class_ids, "NPU_CLASS_IDS_", "auto", "first", "last", "none"), .key = "class-ids"},
    {NPU_LIST(T, anchors_per_cell, UINT, guint), .key = "anchors-per-cell", .min = 1, .max = 16},
    {NPU_ENUM(T, anchor_order, "NPU_ANCHOR_ORDER_", "auto", "by-cell", "by-anchor"),
     .key = "anchor-order"},
    {NPU_ENUM(T, grid_step, "NPU_GRID_STEP_", "auto", "stride", "even"), .key = "grid-step"},
    {NPU_ONE(T, batch, UINT), .key = "canvas-batch", .max = 65536},
    {NPU_ARRAY(T, range, FLOAT), .key = "range", .min = -65536, .max = 65536},
    {NPU_ENUM(T, channel_order, "NPU_CHANNEL_ORDER_", "auto", "rgb", "bgr"), .key = "color"},
    {NPU_ENUM(T, blank, "NPU_BLANK_", "auto", "first", "last"), .key = "blank"},
    {NPU_ONE(T, map_threshold, FLOAT), .key = "map-threshold", .min = 0.01, .max = 1},
    {NPU_ONE(T, grow, FLOAT), .key = "grow", .min = 0.01, .max = 16},
    {NPU_ENUM(T, overlaps, "NPU_OVERLAPS_", "auto", "drop", "average"), .key = "overlaps"},
    {NPU_LIST(T, heads, STRUCT, NpuHeadSpec), .fields = head_fields, .key = "heads",
     .custom = TRUE},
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
  case SIMA_PLUGIN_STAGE_PAYLOAD_WINDOW:
    return npu_window_fields;
  default:
    return npu_quant_like_fields;
  }
}
