/* A manifest in the making: each value, and where it came from. */
#pragma once

#include <npu/model.h>
#include <npu/plan.h>

#include "common/onnx/onnx.h"
#include "manifest/arena.h"
#include "tools/guess/start.h"
#include "tools/guess/usual.h"

/* Each "why" is the comment on its value. A guess's starts with this. */
#define NPU_GUESS "guess: "

typedef struct {
  NpuArena *arena;
  const gchar *path; /* absolute */
  const gchar *folder;
  const gchar *stem;
  const gchar *engine; /* or NULL */
  NpuModel *model;
  NpuOnnx *onnx; /* NULL for another format */

  gint picture;               /* the input's index, or -1 */
  sima_ev_strided_desc shape; /* its shape, with named axes and perhaps free sizes */
  gboolean axes_guessed;
  NpuStart start;      /* what the graph first does with it */
  guint width, height; /* for free sizes; 0 if they follow the frame */
  const gchar *why_size;

  const gchar
      *state[SIMA_EV_MAX_IO];  /* for each input, the output that is fed back to it, or NULL */
  NpuWindowStagePayload sound; /* its rate is 0 unless the first input takes sound */
  guint window;                /* that input's samples */

  SimaPluginProcessCvuStagePayload preprocess;
  const gchar *why_color, *why_resize, *why_scaling, *why_levels;

  const gchar *type; /* NULL: no decode section */
  const gchar *why_type;
  const NpuUsual *usual;
  const gchar *labels; /* as YAML, or NULL */
  const gchar *why_labels;
  const gchar *priors;  /* a path, or NULL */
  const gchar *anchors; /* the usual ones, as YAML; or NULL */
  guint keypoints;
  const gchar *only_output; /* the others are ignored; or NULL */

  GString *remarks; /* comment lines for the top */
} NpuDraft;

/* Text that the draft keeps. */
#define npu_draft_printf(draft, ...)                                                               \
  ((const gchar *)npu_arena_take((draft)->arena, g_strdup_printf(__VA_ARGS__)))

/* draft.c */
gchar *npu_draft_write(const NpuDraft *self);
NpuPlan *npu_draft_plan(const NpuDraft *self, GError **error);
gboolean npu_draft_has_free_size(const NpuDraft *self);
gboolean npu_draft_feeds_back(const NpuDraft *self, const gchar *output);
/* The picture's width or height. */
guint npu_draft_get_side(const NpuDraft *self, sima_ev_axis_semantic axis);
/* The path of the file @name in the model's folder, or NULL if there is none. */
const gchar *npu_draft_find_beside(const NpuDraft *self, const gchar *name);
/* The path of a file of an SSD's priors beside the model, or NULL. */
const gchar *npu_draft_find_priors(const NpuDraft *self);

/* graph.c: what an ONNX graph shows. */
NpuStart npu_draft_read_onnx_start(const NpuDraft *self);
/* The first operator that computes on the picture, and the last on the first output; or "". */
const gchar *npu_draft_get_first_operator(const NpuDraft *self);
const gchar *npu_draft_get_last_operator(const NpuDraft *self);
/* "yolox" or "yolov8", by how the graph puts the first output together; or NULL. */
const gchar *npu_draft_recognise_yolo(const NpuDraft *self);
/* Whether an output is, or ends with, the number of the best class. */
gboolean npu_draft_gives_class_ids(const NpuDraft *self);
/* Whether the last convolution before the first output is a transposed one. */
gboolean npu_draft_ends_by_enlarging(const NpuDraft *self);
/* Whether the first output is scaled or summed into some unit, as an angle or an age is. Logits
 * come straight from a layer. */
gboolean npu_draft_ends_by_measuring(const NpuDraft *self);
/* The channels of the last convolution before the first output, or 0. */
guint npu_draft_count_last_channels(const NpuDraft *self);
