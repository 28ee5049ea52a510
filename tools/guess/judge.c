#include "tools/guess/judge.h"

#include <math.h>

#include "runtime/result/result.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"
#include "tools/emit/write.h"
#include "tools/guess/runner.h"
#include "tools/guess/usual.h"

#define MAX_SIDE 1280 /* of our pictures */
/* A multiple of every usual stride, so that a model sees the same thing in another cell. */
#define MAX_SHIFT 64
#define MAX_KEPT_BYTES ((gsize)128 << 20)
#define MAX_ON_BLANK 5
#define MAX_ON_SCENE 60
#define MAX_FACE_RATIO 1.4f

struct NpuJudge {
  const GPtrArray *pictures;
  NpuPlan *plan; /* the first, for its model's stage */
  NpuModel *model;
  GError *failure;
  GHashTable *kept; /* the NpuOutputs of each preprocessing and picture */
  gsize kept_bytes;
};

typedef enum {
  PLAIN,
  SHIFTED,
  MIRRORED,
} View;

/* One plan under test. Pictures are numbered through our scenes and then the user's. */
typedef struct {
  NpuJudge *judge;
  NpuStages stages;
  gint width, height; /* of our pictures */
  gint shift;         /* in the model's pixels */
  guint n_pictures;
} Sitting;

NpuJudge *npu_judge_new(const GPtrArray *pictures) {
  NpuJudge *self = g_new0(NpuJudge, 1);

  self->pictures = pictures;
  self->kept =
      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)npu_outputs_unref);
  return self;
}

static NpuModel *launch(const NpuPlan *plan, GError **error) {
  NpuStages stages;
  g_autoptr(NpuModel) model =
      npu_stages_find(&stages, plan) ? npu_model_new_for_stage(stages.infer, error) : NULL;

  return model && npu_model_launch(model, error) ? g_steal_pointer(&model) : NULL;
}

void npu_judge_free(NpuJudge *self) {
  /* Planning keeps the loaded copy for the next launch, which must not be the user's. */
  g_autoptr(NpuModel) next = self->model ? launch(self->plan, NULL) : NULL;

  g_clear_pointer(&self->model, npu_model_unref);
  g_clear_pointer(&self->plan, npu_plan_unref);
  g_clear_error(&self->failure);
  g_hash_table_unref(self->kept);
  g_free(self);
}

const GError *npu_judge_get_failure(const NpuJudge *self) {
  return self->failure;
}

static gboolean begin_sitting(Sitting *self, NpuJudge *judge, const NpuPlan *plan) {
  if (!npu_stages_find(&self->stages, plan) || !self->stages.decode)
    return FALSE;
  if (!judge->plan) {
    judge->plan = npu_plan_ref((NpuPlan *)plan);
    judge->model = launch(plan, &judge->failure);
  }

  const SimaPluginBoxDecodeStagePayload *decode = &self->stages.decode->payload.boxdecode;
  self->judge = judge;
  self->width = (gint)CLAMP(decode->canvas_width, 2, MAX_SIDE);
  self->height = (gint)CLAMP(decode->canvas_height, 2, MAX_SIDE);
  self->shift = MAX_SHIFT;
  while (self->shift > 1 && 4 * self->shift > MIN(self->width, self->height))
    self->shift /= 2;
  self->n_pictures =
      NPU_N_SCENES + (judge->pictures ? MIN(judge->pictures->len, NPU_TRIAL_MAX_PICTURES) : 0);
  return TRUE;
}

static gint get_scene_side(const Sitting *self) {
  return MIN(self->width, self->height) - self->shift;
}

static NpuOutputs *compute(const Sitting *self, guint index, View view, const NpuShift *shift) {
  NpuJudge *judge = self->judge;
  g_autofree NpuPicture *drawn =
      index < NPU_N_SCENES
          ? npu_picture_draw(index, self->width, self->height, get_scene_side(self))
          : NULL;
  const NpuPicture *picture = drawn ? drawn : judge->pictures->pdata[index - NPU_N_SCENES];
  g_autofree NpuPicture *moved = view == SHIFTED
                                     ? npu_picture_shift(picture, shift->right, shift->up)
                                 : view == MIRRORED ? npu_picture_mirror(picture)
                                                    : NULL;

  return npu_outputs_compute(&self->stages, judge->model, moved ? moved : picture, &judge->failure);
}

/* Many readings share their preprocessing, and so one run. NULL once the model has failed. */
static NpuOutputs *get_outputs(const Sitting *self, guint index, View view, const NpuShift *shift) {
  NpuJudge *judge = self->judge;
  g_autoptr(GString) key = g_string_new(NULL);
  NpuOutputs *outputs;

  g_string_printf(key, "%u %d", index, view);
  for (const gchar *const *name = npu_preprocess_list_keys(); *name; name++) {
    g_autofree gchar *value =
        npu_preprocess_write_key(&self->stages.preprocess->payload.processcvu, *name);

    g_string_append_printf(key, " %s", value);
  }
  outputs = g_hash_table_lookup(judge->kept, key->str);
  if (outputs)
    return npu_outputs_ref(outputs);
  outputs = judge->failure ? NULL : compute(self, index, view, shift);
  if (outputs && judge->kept_bytes + outputs->size <= MAX_KEPT_BYTES) {
    judge->kept_bytes += outputs->size;
    g_hash_table_insert(judge->kept, g_strdup(key->str), npu_outputs_ref(outputs));
  }
  return outputs;
}

static NpuResult *decode(NpuDecoder *decoder, const NpuOutputs *outputs, gfloat threshold) {
  const NpuDecodeLimits limits = {threshold, 0.45f, NPU_TRIAL_MAX_BOXES};

  return npu_decoder_run(decoder, outputs->segments, 0, &outputs->meta, &limits, NULL);
}

/* NULL if the model has failed, or if the values rule the reading out. */
static NpuResult *find_boxes(NpuDecoder *decoder, const NpuOutputs *outputs, NpuVerdict *verdict) {
  g_autoptr(NpuResult) result = outputs ? decode(decoder, outputs, NPU_TRIAL_THRESHOLD) : NULL;

  if (!outputs)
    return NULL;
  verdict->fault = result ? npu_decoder_find_violation(decoder)
                          : "its values change their meaning from picture to picture";
  return verdict->fault ? NULL : g_steal_pointer(&result);
}

static NpuShift plan_shift(const Sitting *self, const NpuPreprocessMeta *meta) {
  return (NpuShift){
      .width = meta->original_width,
      .height = meta->original_height,
      .right = MAX((gint)lround(self->shift * meta->affine[0]), 1),
      .up = MAX((gint)lround(self->shift * meta->affine[4]), 1),
      .pixel = (gfloat)MIN(meta->affine[0], meta->affine[4]),
  };
}

/* A model with as many classes as COCO most likely knows our stop sign, whose box we know. */
static void look_at_things(const Sitting *self, const NpuResult *result, NpuVerdict *verdict) {
  guint classes = self->stages.decode->payload.boxdecode.num_classes;
  gint sign = classes == 80 ? 11 : classes == 90 ? 12 : classes == 91 ? 13 : -1;
  gfloat side = (gfloat)get_scene_side(self), top = self->height - side;

  if (npu_boxes_misplace(result, sign, NPU_SIGN_X * side, top + NPU_SIGN_Y * side,
                         NPU_SIGN_RADIUS * side))
    verdict->fault = "its box for a stop sign misses the sign";
  verdict->sign_class =
      npu_boxes_find_class(result, NPU_SIGN_X * side, top + NPU_SIGN_Y * side, side / 16);
  verdict->clock_class =
      npu_boxes_find_class(result, NPU_CLOCK_X * side, top + NPU_CLOCK_Y * side, side / 16);
}

/* These families' priors are not in the file, and others of the same count are in use. */
static void look_at_face(const Sitting *self, const NpuResult *result, NpuVerdict *verdict) {
  static const gchar *const types[] = {"retinaface", "ultraface", NULL};
  gfloat side = (gfloat)get_scene_side(self), top = self->height - side;
  gfloat ratio =
      npu_boxes_find_height(result, NPU_FACE_X * side, top + NPU_FACE_Y * side, side / 6) /
      (2 * NPU_FACE_RADIUS * side);

  verdict->person_class =
      npu_boxes_find_class(result, NPU_PERSON_X * side, top + NPU_PERSON_Y * side, side / 6);
  g_debug("the face's box has %.2f of its height", ratio);
  if (ratio > 0 && MAX(ratio, 1 / ratio) > MAX_FACE_RATIO &&
      g_strv_contains(types, self->stages.decode->payload.boxdecode.decode_type))
    verdict->fault = "its box for a face has the wrong size, so it needs its own decode.priors";
}

/* FALSE ends the trial. */
static gboolean try_picture(const Sitting *self, NpuDecoder *decoder, guint index,
                            NpuBoxTally *tally, NpuVerdict *verdict) {
  g_autoptr(NpuOutputs) outputs = get_outputs(self, index, PLAIN, NULL);
  g_autoptr(NpuResult) before = find_boxes(decoder, outputs, verdict);

  if (!before || !before->detections)
    return FALSE;
  if (index == NPU_SCENE_BLANK && npu_boxes_count_confident(before) > MAX_ON_BLANK)
    verdict->fault = "it finds a crowd on a blank picture";
  else if (index < NPU_N_SCENES && npu_boxes_count_confident(before) > MAX_ON_SCENE)
    verdict->fault = "it finds a crowd on a nearly empty picture";
  else if (index == NPU_SCENE_THINGS)
    look_at_things(self, before, verdict);
  else if (index == NPU_SCENE_PORTRAIT)
    look_at_face(self, before, verdict);
  if (verdict->fault || index == NPU_SCENE_BLANK || before->detections->len == 0)
    return !verdict->fault;

  NpuShift shift = plan_shift(self, &outputs->meta);
  g_autoptr(NpuOutputs) moved = get_outputs(self, index, SHIFTED, &shift);
  g_autoptr(NpuResult) after = find_boxes(decoder, moved, verdict);
  if (!after)
    return FALSE;
  npu_boxes_tally(tally, before, after, &shift);
  if (tally->mirrored > tally->displaced || npu_boxes_count_confident(before) == 0)
    return TRUE;

  g_autoptr(NpuOutputs) turned = get_outputs(self, index, MIRRORED, NULL);
  g_autoptr(NpuResult) mirrored = find_boxes(decoder, turned, verdict);
  if (mirrored)
    npu_boxes_tally_mirrored(tally, before, mirrored, &shift);
  return mirrored != NULL;
}

static void judge_boxes(const Sitting *self, NpuVerdict *verdict) {
  g_autoptr(NpuDecoder) decoder = npu_stages_new_decoder(&self->stages);
  NpuBoxTally tally = {0};

  for (guint i = 0; i < self->n_pictures; i++) {
    if (!decoder || !try_picture(self, decoder, i, &tally, verdict))
      return;
  }
  npu_boxes_judge(&tally, verdict);
}

static NpuValueTally tally_values(const Sitting *self, guint classes) {
  NpuValueTally tally = {0};

  for (guint i = 0; i < self->n_pictures; i++) {
    g_autoptr(NpuOutputs) outputs = get_outputs(self, i, PLAIN, NULL);

    if (outputs) {
      sima_ev_tensor_desc output =
          npu_stage_input_desc(self->stages.decode, 0, outputs->segments[0]);

      npu_values_tally(&tally, &output, classes, i == NPU_SCENE_PORTRAIT);
    }
  }
  return tally;
}

/* The class that covers most of the map of one of our scenes, but for the background; or -1. */
static gint find_map_class(const Sitting *self, NpuScene scene) {
  g_autoptr(NpuDecoder) decoder = npu_stages_new_decoder(&self->stages);
  g_autoptr(NpuOutputs) outputs = get_outputs(self, scene, PLAIN, NULL);
  g_autoptr(NpuResult) result = decoder && outputs ? decode(decoder, outputs, 0.5f) : NULL;
  gint class_id;

  for (guint i = 0; result && npu_result_get_class(result, i, &class_id, NULL, NULL); i++) {
    if (class_id > 0)
      return class_id;
  }
  return -1;
}

static gboolean responds(const Sitting *self) {
  g_autoptr(NpuOutputs) blank = get_outputs(self, NPU_SCENE_BLANK, PLAIN, NULL);
  g_autoptr(NpuOutputs) things = get_outputs(self, NPU_SCENE_THINGS, PLAIN, NULL);

  for (guint i = 0; blank && things && i < self->stages.decode->logical_inputs_len; i++) {
    sima_ev_tensor_desc desc = npu_stage_input_desc(self->stages.decode, i, NULL);

    if (memcmp(blank->segments[i], things->segments[i],
               desc.storage.storage_offset_bytes + desc.storage.nbytes) != 0)
      return TRUE;
  }
  return FALSE;
}

/* A map of class ids needs no test, and one of a foreground's score has two classes. */
static void judge_map(const Sitting *self, NpuVerdict *verdict) {
  const sima_ev_tensor_desc *map = &self->stages.decode->logical_inputs[0].desc;
  guint classes = self->stages.decode->payload.boxdecode.num_classes, channels = 1;

  for (guint i = 0; i < map->logical.rank; i++)
    channels = map->logical.sizes[i] == classes ? classes : channels;
  if (channels > 1 || (classes == 2 && npu_dtype_is_float(map->dtype))) {
    NpuValueTally tally = tally_values(self, channels);

    npu_values_judge_map(&tally, verdict);
  }
  verdict->sign_class = find_map_class(self, NPU_SCENE_THINGS);
  verdict->person_class = find_map_class(self, NPU_SCENE_PORTRAIT);
}

NpuVerdict npu_judge_try(NpuJudge *self, const NpuPlan *plan) {
  NpuVerdict verdict = NPU_VERDICT_INIT;
  Sitting sitting;

  if (!begin_sitting(&sitting, self, plan))
    return verdict;

  const SimaPluginBoxDecodeStagePayload *payload = &sitting.stages.decode->payload.boxdecode;
  if (g_str_equal(payload->decode_type, "classification")) {
    NpuValueTally tally = tally_values(&sitting, MAX(payload->num_classes, 1));

    npu_values_judge_vector(&tally, &verdict);
  } else if (g_str_equal(payload->decode_type, "semantic")) {
    judge_map(&sitting, &verdict);
  } else if (!g_str_equal(payload->decode_type, "embedding")) {
    judge_boxes(&sitting, &verdict);
  }
  verdict.responds =
      !verdict.fault && !g_str_equal(payload->decode_type, "embedding") && responds(&sitting);
  g_debug("trial of \"%s\": %s; proof %d, stop sign %d, clock %d, person %d", payload->decode_type,
          verdict.fault ? verdict.fault : "no fault", verdict.proof, verdict.sign_class,
          verdict.clock_class, verdict.person_class);
  return verdict;
}

/* Every setting of the stage's decoder, in the terms of "described"; or NULL. */
static gchar *describe(const NpuStages *stages, NpuDecoder *decoder) {
  SimaPluginBoxDecodeStagePayload payload = stages->decode->payload.boxdecode;

  if (!npu_decoder_write_description(decoder, &payload))
    return NULL;

  GString *text = g_string_new(NULL);
  for (const NpuField *field = npu_decode_fields; field->member; field++) {
    npu_write_field(text, field, &payload);
    g_string_append_c(text, '\n');
  }
  return g_string_free(text, FALSE);
}

gboolean npu_judge_agree(NpuJudge *self, const NpuPlan *first, const NpuPlan *second) {
  Sitting sitting;
  NpuStages other;
  gboolean found = FALSE;

  if (!begin_sitting(&sitting, self, first) || !npu_stages_find(&other, second))
    return FALSE;

  g_autoptr(NpuDecoder) one = npu_stages_new_decoder(&sitting.stages);
  g_autoptr(NpuDecoder) two = npu_stages_new_decoder(&other);
  for (guint i = NPU_SCENE_THINGS; one && two && i < sitting.n_pictures; i++) {
    g_autoptr(NpuOutputs) outputs = get_outputs(&sitting, i, PLAIN, NULL);
    if (!outputs)
      break;

    /* Even boxes that nobody would keep show how the numbers are read. */
    g_autoptr(NpuResult) a = decode(one, outputs, NPU_TRIAL_THRESHOLD / 100);
    g_autoptr(NpuResult) b = decode(two, outputs, NPU_TRIAL_THRESHOLD / 100);
    if (!a || !b || !a->detections || !b->detections ||
        !npu_boxes_agree(a, b, plan_shift(&sitting, &outputs->meta).pixel))
      return FALSE;
    found |= a->detections->len > 0;
  }

  g_autofree gchar *a = one && two && !found ? describe(&sitting.stages, one) : NULL;
  g_autofree gchar *b = a ? describe(&other, two) : NULL;
  return found || (b && g_str_equal(a, b));
}
