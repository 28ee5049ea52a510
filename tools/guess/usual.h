/* How each family of models is usually trained. */
#pragma once

#include <npu/stage-abi.h>

#include "runtime/base/private.h"

/* What becomes of pixels' values. The mean and the deviation are in RGB order. */
typedef struct {
  gfloat range[2];
  gfloat mean[3];
  gfloat std[3];
} NpuLevels;

typedef enum {
  NPU_LEVELS_UNIT,
  NPU_LEVELS_BYTES,
  NPU_LEVELS_SIGNED,
  NPU_LEVELS_IMAGENET,
  NPU_LEVELS_IMAGENET_BYTES, /* the same values, as OpenMMLab and NanoDet write them */
  NPU_LEVELS_CAFFE,
  NPU_LEVELS_CENTRED_BYTES,
  NPU_LEVELS_ULTRAFACE,
  NPU_LEVELS_CENTERNET,
  NPU_LEVELS_SCRFD,
  NPU_LEVELS_RETINAFACE,
  NPU_N_LEVELS,
} NpuLevelsKind;

const NpuLevels *npu_levels_get(NpuLevelsKind kind);

/* Sets the range, mean and deviation of @payload, in the order of its colour. */
void npu_levels_apply(const NpuLevels *levels, SimaPluginProcessCvuStagePayload *payload);

typedef struct {
  const gchar *types; /* a pattern for g_pattern_match_simple() */
  NpuLevelsKind levels;
  NpuResize resize;
  guint side; /* for a model of free size; 0 if it takes frames as they are */
  NpuColor color;
  NpuAlign align;
  gboolean black_border;
  gfloat threshold, iou; /* 0: the decoder's default */
  const gchar *subject;  /* what it finds, if it has one class */
  gboolean tensorflow;   /* the row is for inputs with their channels last */
  gboolean varies;  /* the family takes in models of many makers, so this is only the commonest */
  guint width;      /* the row is for models whose widest output has this many columns */
  guint only_side;  /* the row is for square inputs of this side */
  gboolean boxless; /* it has no threshold or overlap to set */
  gboolean torchvision; /* it is shrunk with antialiasing, and a margin is cut off */
} NpuUsual;

/* The size of an output's last axis. */
gint64 npu_usual_get_width(const sima_ev_tensor_desc *output);

/* For the decoder family @type, which may be NULL, a picture's @shape with named axes, and the
 * greatest width of the model's outputs. Never NULL. */
const NpuUsual *npu_usual_find(const gchar *type, const sima_ev_strided_desc *shape, gint64 width);

SimaPluginProcessCvuStagePayload npu_usual_preprocess(const NpuUsual *usual);

/* The keys that say what becomes of a picture, then NULL. */
const gchar *const *npu_preprocess_list_keys(void);

/* The value of one of those, as YAML. */
gchar *npu_preprocess_write_key(const SimaPluginProcessCvuStagePayload *payload, const gchar *key);
