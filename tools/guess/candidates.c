#include "tools/guess/candidates.h"

#include "runtime/decode/decoder.h"
#include "runtime/stage/row.h"
#include "tools/guess/settings.h"

/* What each kind of evidence adds to a fit, whose own steps are 1. */
#define BREAKS_A_TIE 1
#define BY_NAMES 3
#define BY_GRAPH 10

#define MAX_MAP_STRIDE 8
#define MAX_MEASURES 10
#define MAX_YOLO_STRIDES 4

typedef struct {
  NpuDraft *draft;
  SimaPluginBoxDecodeStagePayload payload;
  sima_ev_tensor_desc heads[SIMA_EV_MAX_IO];
  const gchar *names[SIMA_EV_MAX_IO];
  guint n_heads;
  GArray *candidates;
} Listing;

static void clear_candidate(gpointer candidate) {
  g_clear_pointer(&((NpuCandidateType *)candidate)->plan, npu_plan_unref);
}

static NpuCandidateType *find(const Listing *self, const gchar *type) {
  for (guint i = 0; type && i < self->candidates->len; i++) {
    if (g_str_equal(g_array_index(self->candidates, NpuCandidateType, i).type, type))
      return &g_array_index(self->candidates, NpuCandidateType, i);
  }
  return NULL;
}

static void favour(const Listing *self, const gchar *type, guint bonus, const gchar *why) {
  NpuCandidateType *candidate = find(self, type);

  if (!candidate)
    return;
  candidate->fit += bonus;
  candidate->distinctive |= bonus > BREAKS_A_TIE;
  candidate->why = why;
}

static gboolean detects(const gchar *type) {
  static const gchar *const others[] = {"classification", "embedding", "semantic", NULL};

  return !g_strv_contains(others, type);
}

static gboolean suits_task(const NpuExported *exported, const gchar *type) {
  static const NpuRule endings[] = {
      {"*-seg", "-seg"}, {"*-pose", "-pose"}, {"*-obb", "-obb"}, {"*", ""}, {0}};

  return !exported->task || exported->open ||
         (detects(type) && g_strcmp0(npu_rules_apply(endings, type), exported->ending) == 0);
}

/* A list of finished boxes could have its columns in any order, but its maker names it. */
static void read_names(Listing *self) {
  static const NpuRule makers[] = {
      {"TFLite_Detection_PostProcess*", "ssd-postprocessed"},
      {"detection_boxes*", "ssd-postprocessed"},
      {"multiclass_nms*", "paddle"},
      {"detection_out*", "detection-output"},
      {"batchno_classid_score_x1y1x2y2", "detection-output"},
      {0},
  };
  gboolean dets = FALSE, labels = FALSE, boxes = FALSE, scores = FALSE;
  const gchar *type = NULL;

  for (guint i = 0; i < self->n_heads; i++) {
    type = type ? type : npu_rules_apply(makers, self->names[i]);
    dets |= g_str_equal(self->names[i], "dets");
    labels |= g_str_equal(self->names[i], "labels");
    boxes |= g_str_equal(self->names[i], "boxes");
    scores |= g_str_equal(self->names[i], "scores");
  }
  if (labels && (dets || (boxes && scores)))
    type = "postprocessed";
  /* TensorFlow 2 numbers the four outputs of the same operator. */
  if (!type && self->n_heads == 4 && !self->draft->onnx &&
      (g_str_has_prefix(self->names[0], "StatefulPartitionedCall") ||
       g_str_has_prefix(self->names[0], "output_")))
    type = "ssd-postprocessed";
  favour(self, type, BY_NAMES, NPU_GUESS "by the outputs' shapes and names");
  /* It is read as RT-DETR is, but wants ImageNet's mean and deviation. */
  if (dets && labels && self->n_heads == 2 && find(self, "rt-detr") &&
      self->heads[0].logical.rank == 3 && self->heads[1].logical.rank == 3) {
    find(self, "rt-detr")->type = "rf-detr";
    favour(self, "rf-detr", BY_GRAPH, NPU_GUESS "by the outputs' shapes and names");
  }
}

/* YOLOX starts by slicing the picture, or ends by turning its list; YOLOv6 does neither. That does
 * not show that the model is either of them. */
static void tell_yolox_from_yolov6(Listing *self, const gchar *why) {
  gboolean plain = g_str_equal(npu_draft_get_first_operator(self->draft), "Conv") &&
                   g_str_equal(npu_draft_get_last_operator(self->draft), "Concat");
  NpuCandidateType *candidate = find(self, plain ? "yolov6" : "yolox");

  if (!candidate)
    return;
  candidate->fit += BY_NAMES;
  candidate->distinctive |= g_array_index(self->candidates, NpuCandidateType, 0).distinctive;
  candidate->why = why;
}

/* One list of a YOLO's cells has the same shape with an objectness as with one more class or a
 * class id, in either axis order, so the graph decides. */
static void read_graph(Listing *self) {
  static const gchar *const alike[] = {"yolox", "yolov6", "yolov8", NULL};
  static const gchar why[] = NPU_GUESS "by the output's shape and the graph";
  const NpuDraft *draft = self->draft;
  const gchar *best = g_array_index(self->candidates, NpuCandidateType, 0).type;
  gboolean yolo = g_strv_contains(alike, best);

  if ((yolo || g_str_equal(best, "yolov5")) && npu_draft_gives_class_ids(draft))
    favour(self, "postprocessed", BY_GRAPH, why);
  else if (yolo && self->n_heads == 1 && npu_draft_recognise_yolo(draft))
    favour(self, npu_draft_recognise_yolo(draft), BY_GRAPH, why);
  else if (yolo && self->n_heads == 1 && !g_str_equal(best, "yolov8"))
    tell_yolox_from_yolov6(self, why);
}

/* A segmenter's map is not much coarser than its picture, and is no finer. A detector's head is
 * often joined from parts. */
static gboolean is_segmenters_map(const Listing *self) {
  const sima_ev_strided_desc *shape = &self->heads[0].logical;
  gint64 width = self->payload.canvas_width, height = self->payload.canvas_height;

  for (guint i = 0; i + 1 < shape->rank; i++) {
    gint64 rows = shape->sizes[i], columns = shape->sizes[i + 1];

    if (rows <= height && rows * MAX_MAP_STRIDE >= height && columns <= width &&
        ABS(rows * width - columns * height) <= MAX(width, height))
      return !g_str_equal(npu_draft_get_last_operator(self->draft), "Concat");
  }
  return FALSE;
}

/* Others' priors can add up to a YOLO's cells by chance. But no YOLO has over four strides, and
 * those with an objectness never give it in one list with the classes alone. */
static gboolean is_yolos_own_form(const Listing *self, const gchar *type) {
  static const gchar *const with_objectness[] = {"yolox", "yolov5", "yolov6", "yolov7", NULL};
  SimaPluginBoxDecodeStagePayload payload = self->payload;

  if (self->n_heads == 2 && g_strv_contains(with_objectness, type) &&
      (npu_usual_get_width(&self->heads[0]) == 4 || npu_usual_get_width(&self->heads[1]) == 4) &&
      self->heads[0].logical.rank <= 3)
    return FALSE;
  payload.decode_type = type;
  /* Its grid is described only once its boxes are known to need one. */
  if (g_str_equal(type, "yolox"))
    payload.box_units = NPU_BOX_UNITS_OFFSETS;

  g_autoptr(NpuDecoder) decoder =
      npu_decoder_new(&payload, self->heads, self->names, self->n_heads, NULL);
  return !decoder || !npu_decoder_write_description(decoder, &payload) ||
         payload.strides_len <= MAX_YOLO_STRIDES;
}

/* A few numbers may as well be angles, an age or a box. */
static gboolean may_be_measures(const Listing *self) {
  static const NpuRule names[] = {{"*pose*", ""},  {"*angle*", ""},    {"*yaw*", ""},
                                  {"*gaze*", ""},  {"age*", ""},       {"*box*", ""},
                                  {"*coord*", ""}, {"*landmark*", ""}, {0}};
  g_autofree gchar *name = g_ascii_strdown(self->names[0], -1);

  return npu_usual_get_width(&self->heads[0]) <= MAX_MEASURES &&
         (npu_rules_apply(names, name) || npu_draft_ends_by_measuring(self->draft));
}

static void add_readings(Listing *self, const NpuExported *exported) {
  g_autoptr(GArray) readings =
      npu_decoder_list_readings(&self->payload, self->heads, self->names, self->n_heads);
  gboolean vector = FALSE;

  for (guint i = 0; i < readings->len; i++) {
    const NpuReading *reading = &g_array_index(readings, NpuReading, i);
    NpuCandidateType candidate = {reading->type, NPU_GUESS "by the outputs' shapes", reading->fit,
                                  reading->distinctive, reading->class_ids};

    if (g_str_equal(reading->type, "semantic")) {
      candidate.distinctive = is_segmenters_map(self);
    } else if (candidate.distinctive && g_str_has_prefix(reading->type, "yolo")) {
      candidate.distinctive = is_yolos_own_form(self, reading->type);
    } else if (!detects(reading->type)) {
      /* One vector for each picture is one of two things, and its name or its length says which. */
      candidate.distinctive =
          !vector && self->heads[0].logical.sizes[0] <= 64 && !may_be_measures(self);
      vector = TRUE;
    }
    if (suits_task(exported, reading->type))
      g_array_append_val(self->candidates, candidate);
  }
}

/* Stored names speak for the readings that have as many classes. */
static void count_names(Listing *self, const NpuExported *exported) {
  for (guint i = self->candidates->len; i-- > 0;) {
    NpuCandidateType *candidate = &g_array_index(self->candidates, NpuCandidateType, i);

    self->payload.decode_type = candidate->type;

    g_autoptr(NpuDecoder) decoder =
        npu_decoder_new(&self->payload, self->heads, self->names, self->n_heads, NULL);
    if (decoder && !g_str_equal(candidate->type, "embedding")) {
      candidate->fit += BY_NAMES;
      candidate->distinctive |= g_str_equal(candidate->type, "classification");
    } else if (exported->task) {
      g_array_remove_index(self->candidates, i);
    }
  }
}

static gint compare_fits(gconstpointer a, gconstpointer b) {
  return (gint)((const NpuCandidateType *)b)->fit - (gint)((const NpuCandidateType *)a)->fit;
}

GArray *npu_candidates_list(NpuDraft *draft, const NpuExported *exported, const NpuPlan *plan) {
  const SimaPluginStageSpec *infer = npu_stage_find(npu_plan_get_table(plan), "infer");
  g_autofree Listing *self = g_new0(Listing, 1);

  self->draft = draft;
  self->payload.canvas_width = npu_draft_get_side(draft, SIMA_EV_AXIS_W);
  self->payload.canvas_height = npu_draft_get_side(draft, SIMA_EV_AXIS_H);
  self->payload.num_classes = exported->classes;
  self->payload.num_keypoints = draft->keypoints;
  for (guint i = 0; i < infer->logical_outputs_len; i++) {
    const gchar *name = npu_model_get_tensor_name(draft->model, NPU_OUTPUT, i);

    if (npu_draft_feeds_back(draft, name))
      continue;
    self->heads[self->n_heads] = npu_stage_output_desc(infer, i, NULL);
    self->names[self->n_heads++] = name;
  }
  self->candidates = g_array_new(FALSE, FALSE, sizeof(NpuCandidateType));
  g_array_set_clear_func(self->candidates, clear_candidate);
  add_readings(self, exported);
  if (exported->classes > 0)
    count_names(self, exported);
  if (draft->onnx && self->candidates->len > 0)
    read_graph(self);
  read_names(self);
  /* An SSD with priors of its own fits only once it has them. */
  if (!find(self, "ssd") && suits_task(exported, "ssd") && npu_draft_find_priors(draft)) {
    NpuCandidateType ssd = {"ssd", NPU_GUESS "by the priors beside the model", BY_GRAPH, TRUE};

    g_array_append_val(self->candidates, ssd);
  }
  g_array_sort(self->candidates, compare_fits);
  return self->candidates;
}
