/* What each kind of stage needs beyond its tensors. Zero is the default of every enum. */
#pragma once

#include <npu/api.h>
#include <npu/tensor-abi.h>

G_BEGIN_DECLS

typedef enum {
  NPU_GRAPH_PREPROC, /* video to a tensor; the others convert input i to output i */
  NPU_GRAPH_QUANT,
  NPU_GRAPH_TESS,
  NPU_GRAPH_QUANTTESS,
  NPU_GRAPH_CAST,
  NPU_GRAPH_CASTTESS,
  NPU_GRAPH_DETESS,
  NPU_GRAPH_DEQUANT,
  NPU_GRAPH_DETESSCAST,
  NPU_GRAPH_DETESSDEQUANT,
} NpuGraphFamily;

typedef enum {
  NPU_COLOR_RGB,
  NPU_COLOR_BGR,
  NPU_COLOR_GRAY,
} NpuColor;

typedef enum {
  NPU_RESIZE_LETTERBOX,
  NPU_RESIZE_STRETCH,
  NPU_RESIZE_CROP,
  NPU_RESIZE_NONE,       /* pad only */
  NPU_RESIZE_FIT_HEIGHT, /* for a line of text: padded on the right, or cut into pieces */
} NpuResize;

typedef enum {
  NPU_SCALING_BILINEAR,
  NPU_SCALING_NEAREST,
  NPU_SCALING_BICUBIC,
  NPU_SCALING_AREA,
  NPU_SCALING_ANTIALIASED_BILINEAR, /* these two are Pillow's filters; those above, OpenCV's */
  NPU_SCALING_ANTIALIASED_BICUBIC,
  NPU_SCALING_ASYMMETRIC_BILINEAR, /* MediaPipe's: the first pixels' centres coincide */
} NpuScaling;

typedef enum {
  NPU_ALIGN_CENTER,
  NPU_ALIGN_TOP_LEFT,
} NpuAlign;

/* How a stage that writes integers rounds. */
typedef struct {
  sima_ev_round_mode rounding;
  /* When present, one for each logical output: a nonzero entry makes the stage compute
   * x * multiplier in place of x / scale, as SiMa's tools do. */
  const gfloat *multipliers;
  guint multipliers_len;
} SimaPluginQuantLikeStagePayload;

typedef SimaPluginQuantLikeStagePayload SimaPluginDetessDequantStagePayload;

/* How a detection becomes the picture. Its box is turned, shifted, squared and scaled, in that
 * order. At most one of the three lists is given. */
typedef struct {
  gboolean square;      /* the shorter side grows to the longer */
  gfloat scale[2];      /* of the width and the height; 0 means 1 */
  gfloat shift[2];      /* in the box's own width and height */
  const guint *upright; /* two keypoints: the way from the first to the second is to point up */
  guint upright_len;
  const guint *level; /* likewise, to point right */
  guint level_len;
  /* In place of all the rest: x and y in the input's pixels, for each of the keypoints. */
  const gfloat *fit_keypoints;
  guint fit_keypoints_len;
} NpuRegionShape;

/* A pixel p becomes (range[0] + p * (range[1] - range[0]) / 255 - mean) / std, and is then stored
 * as the output's descriptor says: an integer tensor without quantisation holds that value,
 * rounded and saturated. The output's axes give the canvas and the batch. */
typedef struct {
  NpuGraphFamily graph_family;
  SimaPluginQuantLikeStagePayload quant;
  NpuColor color;
  NpuResize resize;
  NpuScaling scaling;
  NpuAlign align;
  gfloat pad; /* a pixel value, 0 to 255 */
  gfloat range[2];
  gfloat mean[3]; /* in the order of @color */
  gfloat std[3];
  /* With a crop or a stretch: the frame is scaled to fit a canvas that is larger by this divisor,
   * and its centre is kept, with timm's and torchvision's rounding. 0 means none. */
  gfloat crop_fraction;
  NpuRegionShape region;
} SimaPluginProcessCvuStagePayload;

typedef struct {
  const gchar *key;
  const gchar *value;
} NpuOption;

/* What a model writes to @output, it reads from @input at the same stream's next request. Both are
 * names of the stage's logical tensors. The input is optional, and so starts as its value or zeros.
 */
typedef struct {
  const gchar *output;
  const gchar *input;
} NpuStateLink;

/* The stage's logical tensors are the contract: what the device reads and writes. */
typedef struct {
  const gchar *model_path; /* NULL for a stage that only a board can run */
  const gchar *engine;     /* NULL: by the file's type */
  const gchar *device;     /* NULL: the engine's default */
  const NpuOption *options;
  guint options_len;
  const NpuStateLink *state;
  guint state_len;
} SimaPluginProcessMlaStagePayload;

/* Sound of one channel, cut into windows. A window is the stage's one output, of float32 or int16.
 * It ends in @hop new samples, and starts with those that came before them. */
typedef struct {
  guint rate; /* samples in a second */
  guint hop;  /* 0: the whole window */
} NpuWindowStagePayload;

/* In a head that lists its candidates, which axis is the inner one. */
typedef enum {
  NPU_HEAD_ORDER_AUTO,
  NPU_HEAD_ORDER_BOXES_FIRST,    /* [boxes, channels] */
  NPU_HEAD_ORDER_CHANNELS_FIRST, /* [channels, boxes] */
} NpuHeadOrder;

typedef enum {
  NPU_BOX_UNITS_AUTO,
  NPU_BOX_UNITS_PIXELS,
  NPU_BOX_UNITS_NORMALIZED,
  NPU_BOX_UNITS_OFFSETS, /* not decoded yet: relative to a grid's cell, or to a prior */
} NpuBoxUnits;

/* Which comes first in each of a box's pairs of values. */
typedef enum {
  NPU_BOX_ORDER_AUTO,
  NPU_BOX_ORDER_XY,
  NPU_BOX_ORDER_YX,
} NpuBoxOrder;

typedef enum {
  NPU_SCORES_AUTO,
  NPU_SCORES_PROBABILITIES,
  NPU_SCORES_LOGITS,  /* for the family's usual function */
  NPU_SCORES_SIGMOID, /* logits, for this function */
  NPU_SCORES_SOFTMAX,
} NpuScores;

/* What the four values of a decoded box are. */
typedef enum {
  NPU_BOX_FORMAT_AUTO,
  NPU_BOX_FORMAT_CORNERS,
  NPU_BOX_FORMAT_CENTER_SIZE,
} NpuBoxFormat;

/* Of two lists or columns that look alike, which holds class ids. The other holds scores. */
typedef enum {
  NPU_CLASS_IDS_AUTO,
  NPU_CLASS_IDS_FIRST,
  NPU_CLASS_IDS_LAST,
  NPU_CLASS_IDS_NONE, /* both are scores, of two classes */
} NpuClassIds;

/* How the rows of one stride run when a cell has several anchors. */
typedef enum {
  NPU_ANCHOR_ORDER_AUTO,
  NPU_ANCHOR_ORDER_BY_CELL,   /* a cell's anchors are together */
  NPU_ANCHOR_ORDER_BY_ANCHOR, /* each anchor has a whole map */
} NpuAnchorOrder;

/* How far apart cells are. The two differ where a stride does not divide the canvas. */
typedef enum {
  NPU_GRID_STEP_AUTO,
  NPU_GRID_STEP_STRIDE,
  NPU_GRID_STEP_EVEN, /* the canvas's size divided by the number of cells */
} NpuGridStep;

/* What becomes of the boxes that a better one overlaps. */
typedef enum {
  NPU_OVERLAPS_AUTO,
  NPU_OVERLAPS_DROP,
  NPU_OVERLAPS_AVERAGE, /* into it, with their keypoints, weighted by their scores */
} NpuOverlaps;

/* Which of a text recogniser's classes stands for no character. */
typedef enum {
  NPU_BLANK_AUTO,
  NPU_BLANK_FIRST,
  NPU_BLANK_LAST,
} NpuBlank;

/* Of a picture that a model gives. */
typedef enum {
  NPU_CHANNEL_ORDER_AUTO, /* red first */
  NPU_CHANNEL_ORDER_RGB,
  NPU_CHANNEL_ORDER_BGR,
} NpuChannelOrder;

/* What some adjacent channels of a head hold. */
typedef enum {
  NPU_HEAD_PART_UNUSED,
  NPU_HEAD_PART_CORNERS,
  NPU_HEAD_PART_CENTER,
  NPU_HEAD_PART_TOP_LEFT,
  NPU_HEAD_PART_SIZE,
  NPU_HEAD_PART_DISTANCES, /* to the left, top, right and bottom: numbers or distributions */
  NPU_HEAD_PART_ANGLE,
  NPU_HEAD_PART_OBJECTNESS,
  NPU_HEAD_PART_CLASSES,
  NPU_HEAD_PART_SCORE,
  NPU_HEAD_PART_CLASS_ID,
  NPU_HEAD_PART_SCORE_SUM, /* of the classes' probabilities, clipped to 1 */
  NPU_HEAD_PART_BATCH_INDEX,
  NPU_HEAD_PART_KEYPOINTS,
  NPU_HEAD_PART_MASK_COEFFICIENTS,
  NPU_HEAD_PART_PROTOTYPES,
  NPU_HEAD_PART_ROW_COUNT,
} NpuHeadPartKind;

typedef enum {
  NPU_ACTIVATION_AUTO, /* for scores, as the payload's @scores; otherwise none */
  NPU_ACTIVATION_NONE,
  NPU_ACTIVATION_SIGMOID,
  NPU_ACTIVATION_SOFTMAX,
  NPU_ACTIVATION_TANH,
  NPU_ACTIVATION_EXP,
} NpuActivation;

/* What a length of 1 is. */
typedef enum {
  NPU_UNITS_AUTO,
  NPU_UNITS_PIXELS,
  NPU_UNITS_NORMALIZED, /* the canvas's width or height */
  NPU_UNITS_CELLS,
  NPU_UNITS_ANCHORS, /* the width or height of the row's anchor or prior */
} NpuUnits;

/* Where a position is measured from. */
typedef enum {
  NPU_ORIGIN_AUTO,
  NPU_ORIGIN_PICTURE, /* the canvas's top left corner */
  NPU_ORIGIN_CELL_CORNER,
  NPU_ORIGIN_CELL_CENTER, /* or a prior's centre */
} NpuOrigin;

/* Which of the classes' channels stands for no object. */
typedef enum {
  NPU_BACKGROUND_NONE,
  NPU_BACKGROUND_FIRST, /* it is class 0, and has a label */
  NPU_BACKGROUND_LAST,
} NpuBackground;

/* What follows each keypoint's two coordinates. */
typedef enum {
  NPU_VISIBILITY_NONE,
  NPU_VISIBILITY_PROBABILITY,
  NPU_VISIBILITY_LOGIT,
} NpuVisibility;

/* A stored value v means (activation(v * variance) * scale + shift) ^ power, in @units, from
 * @origin. A variance, scale or power of 0 stands for 1. */
typedef struct {
  NpuHeadPartKind kind;
  guint channels; /* 0: as many as the kind has, or else all that the other parts leave */
  gfloat variance;
  NpuActivation activation;
  gfloat scale, shift, power;
  NpuUnits units;
  NpuOrigin origin;
  NpuBoxOrder order;
  NpuBackground background;
  NpuVisibility visibility;
  gboolean peaks; /* a class's score counts only where no neighbouring cell's is higher */
  guint reserved[7];
} NpuHeadPart;

/* One output, or one for each stride, finest first; and its channels, for one anchor. */
typedef struct {
  const gchar *const *outputs; /* none, for a model's only output */
  guint outputs_len;
  const NpuHeadPart *parts;
  guint parts_len;
  guint64 reserved[2];
} NpuHeadSpec;

/* The decoder reads its inputs as their descriptors say, quantised and tiled ones too. */
typedef struct {
  const gchar *decode_type; /* a decoder family, such as "yolox" */
  guint canvas_width;       /* the model's input size */
  guint canvas_height;
  NpuHeadOrder head_order;
  NpuBoxUnits box_units;
  NpuScores scores;
  gfloat threshold;
  gfloat nms_iou; /* 1 turns suppression off */
  guint top_k;
  guint num_classes;
  const gchar *const *labels; /* none, or @num_classes */
  guint labels_len;
  const guint *keep_classes; /* none: all */
  guint keep_classes_len;
  const gfloat *class_thresholds; /* none, or by class; a negative entry means @threshold */
  guint class_thresholds_len;
  gboolean agnostic_nms; /* boxes of different classes suppress each other too */
  gboolean multi_label;  /* a box is reported for each class that passes, not only its best */
  /* Zero or none in the rest asks for the family's own. */
  gint class_offset; /* added to class ids that the model gives as numbers */
  guint num_keypoints;
  NpuBoxOrder box_order;
  const guint *strides; /* finest first */
  guint strides_len;
  const gfloat *anchors; /* width and height in pixels, of each anchor of each stride */
  guint anchors_len;
  gfloat anchor_scale;  /* EfficientDet's smallest anchor, in strides */
  const gfloat *priors; /* centre y, centre x, height and width of each, normalised */
  guint priors_len;
  gfloat variances[2];        /* what a prior's centre and size offsets are multiplied by */
  const gchar *const *ignore; /* the names of inputs that are left unread */
  guint ignore_len;
  NpuBoxFormat box_format;
  NpuBoxUnits keypoint_units; /* of decoded keypoints */
  NpuClassIds class_ids;
  /* The next four keys are for the type "described". */
  const NpuHeadSpec *heads;
  guint heads_len;
  const guint *anchors_per_cell; /* one for all strides, or one for each */
  guint anchors_per_cell_len;
  NpuAnchorOrder anchor_order;
  NpuGridStep grid_step;
  guint batch; /* the pictures that the model takes at once; 0 for one */
  /* For "image", the values of black and white; for "landmarks", those at the canvas's edges. */
  gfloat range[2];
  NpuChannelOrder channel_order; /* for "image" */
  NpuBlank blank;                /* for "ctc" */
  /* For "db-text": what a cell of text exceeds, and a box's margin in areas over perimeters. */
  gfloat map_threshold, grow;
  NpuOverlaps overlaps;
} SimaPluginBoxDecodeStagePayload;

G_END_DECLS
