/* Finds the picture and the family, and takes each setting from the best source that has it. */
#include "tools/guess/guess.h"

#include <npu/engine.h>

#include "manifest/pack/pack.h"
#include "manifest/read/picture.h"
#include "manifest/read/tensor.h"
#include "runtime/base/text.h"
#include "runtime/decode/decoder.h"
#include "runtime/stage/row.h"
#include "tools/guess/draft.h"

static void draft_clear(NpuDraft *self) {
  g_clear_pointer(&self->model, npu_model_unref);
  g_clear_pointer(&self->onnx, npu_onnx_free);
  g_string_free(self->remarks, TRUE);
  g_ptr_array_unref(self->arena);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NpuDraft, draft_clear)

gboolean npu_guess_is_model(const gchar *path) {
  return g_file_test(path, G_FILE_TEST_IS_REGULAR) && !npu_pack_recognise(path) &&
         npu_engine_recognise(path);
}

static gboolean open_model(NpuDraft *self, const gchar *path, GError **error) {
  g_autofree gchar *name = g_path_get_basename(path);
  g_autofree gchar *folder = g_path_get_dirname(path);
  g_autofree gchar *real = realpath(folder, NULL);

  self->model = npu_model_new(path, self->engine, NULL, NULL, 0, error);
  if (!self->model)
    return FALSE;
  /* The file itself may be a link into a cache, away from its neighbours. */
  self->folder = npu_arena_text(self->arena, real ? real : folder);
  self->path = npu_arena_take(self->arena, g_build_filename(self->folder, name, NULL));
  if (!g_utf8_validate(self->path, -1, NULL))
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "%s: a manifest cannot hold this path, which is not UTF-8\n"
                    "hint: rename the file or its folder",
                    path);
  self->stem = npu_arena_take(self->arena, npu_path_get_stem(path));
  self->onnx = npu_onnx_recognise(path) ? npu_onnx_open(path, NULL) : NULL;
  return TRUE;
}

static void find_picture(NpuDraft *self) {
  for (guint i = 0; i < npu_model_get_n_tensors(self->model, NPU_INPUT); i++) {
    sima_ev_strided_desc shape = npu_model_get_tensor(self->model, NPU_INPUT, i)->logical;
    const gchar *name = npu_model_get_tensor_name(self->model, NPU_INPUT, i);
    gboolean named = npu_picture_name_axes(&shape);
    gint64 channels = npu_shape_get(&shape, SIMA_EV_AXIS_C);

    if (named ? (channels != 3 && channels != NPU_FREE_SIZE && (channels != 1 || shape.rank < 4))
              : shape.rank != 4 || shape.sizes[1] != NPU_FREE_SIZE)
      continue;
    if (shape.rank < 3 || strstr(name, "mask"))
      continue;
    if (!named)
      npu_shape_name(&shape, "NCHW");
    self->axes_guessed = !named;
    self->picture = (gint)i;
    self->shape = shape;
    return;
  }
}

static gboolean has_free_size(const NpuDraft *self) {
  return npu_shape_get(&self->shape, SIMA_EV_AXIS_W) == NPU_FREE_SIZE ||
         npu_shape_get(&self->shape, SIMA_EV_AXIS_H) == NPU_FREE_SIZE;
}

/* The family's habits first, and then what the files say over them. */
static void choose_preprocess(NpuDraft *self) {
  self->usual = npu_usual_find(self->type, npu_draft_has_channels_last(self));
  self->preprocess = npu_usual_preprocess(self->usual);
  self->why_color = self->why_resize = self->why_levels =
      self->type ? npu_draft_printf(self, NPU_GUESS "usual for %s", self->type)
                 : NPU_GUESS "the commonest";
  if (npu_shape_get(&self->shape, SIMA_EV_AXIS_C) == 1) {
    self->preprocess.color = NPU_COLOR_GRAY;
    self->why_color = "the input has one channel";
    npu_levels_apply(npu_levels_get(NPU_LEVELS_UNIT), &self->preprocess);
  }
  npu_draft_read_exporter_preprocess(self);
  npu_draft_read_levels(self);
}

/* With no decoder, to learn the outputs' shapes. A model of free size may still refuse some. */
static NpuPlan *plan_heads(NpuDraft *self, GError **error) {
  static const guint sides[] = {640, 224, 384, 518, 320, 416, 512, 256, 300};
  NpuPlan *plan = NULL;

  choose_preprocess(self);
  if (!has_free_size(self) || self->why_size)
    return npu_draft_plan(self, error);
  for (guint i = 0; !plan && i < G_N_ELEMENTS(sides); i++) {
    self->width = self->height = sides[i];
    plan = npu_draft_plan(self, i == 0 ? error : NULL);
  }
  if (plan)
    g_clear_error(error);
  return plan;
}

static const gchar **rank_types(const NpuDraft *self, NpuPlan *plan, guint classes) {
  const SimaPluginStageSpec *infer = npu_stage_find(npu_plan_get_table(plan), "infer");
  gint64 width = npu_shape_get(&self->shape, SIMA_EV_AXIS_W);
  gint64 height = npu_shape_get(&self->shape, SIMA_EV_AXIS_H);
  SimaPluginBoxDecodeStagePayload payload = {
      .canvas_width = width > 0 ? (guint)width : self->width,
      .canvas_height = height > 0 ? (guint)height : self->height,
      .num_classes = classes,
      .num_keypoints = self->keypoints,
  };
  sima_ev_tensor_desc heads[SIMA_EV_MAX_IO];
  const gchar *names[SIMA_EV_MAX_IO];

  for (guint i = 0; i < infer->logical_outputs_len; i++) {
    heads[i] = npu_stage_output_desc(infer, i, NULL);
    names[i] = npu_model_get_tensor_name(self->model, NPU_OUTPUT, i);
  }

  g_autoptr(GArray) readings =
      npu_decoder_list_readings(&payload, heads, names, infer->logical_outputs_len);
  const gchar **types = g_new0(const gchar *, readings->len + 1);
  for (guint i = 0; i < readings->len; i++)
    types[i] = g_array_index(readings, NpuReading, i).type;
  return types;
}

/* One list of a YOLO's cells has the same shape with an objectness as with one more class or a
 * class id, in either axis order, so the graph decides. */
static const gchar *tell_yolos_apart(const NpuDraft *self, const gchar *const *types) {
  static const gchar *const alike[] = {"yolox", "yolov6", "yolov8", NULL};
  const gchar *type;

  if (!self->onnx || !types[0])
    return NULL;
  if ((g_strv_contains(alike, types[0]) || g_str_equal(types[0], "yolov5")) &&
      npu_draft_gives_class_ids(self))
    return "postprocessed";
  if (npu_model_get_n_tensors(self->model, NPU_OUTPUT) != 1 || !g_strv_contains(alike, types[0]))
    return NULL;
  type = npu_draft_recognise_yolo(self);
  if (type || g_str_equal(types[0], "yolov8"))
    return type;
  /* YOLOX starts by slicing the picture, or ends by turning its list; YOLOv6 does neither. */
  return g_str_equal(npu_draft_get_first_operator(self), "Conv") &&
                 g_str_equal(npu_draft_get_last_operator(self), "Concat")
             ? "yolov6"
             : "yolox";
}

static const gchar *find_priors(const NpuDraft *self) {
  const gchar *const names[] = {npu_draft_printf(self, "%s.anchors.txt", self->stem),
                                npu_draft_printf(self, "%s.priors.txt", self->stem),
                                "box_priors.txt", "anchors.txt", "priors.txt"};
  const gchar *path = NULL;

  for (guint i = 0; !path && i < G_N_ELEMENTS(names); i++)
    path = npu_draft_find_beside(self, names[i]);
  return path;
}

static NpuPlan *try_type(NpuDraft *self, const gchar *type, const gchar *why) {
  NpuPlan *plan = NULL;

  self->type = type;
  self->why_type = why;
  choose_preprocess(self);
  self->priors = g_str_equal(type, "ssd") ? find_priors(self) : NULL;
  if (self->priors)
    plan = npu_draft_plan(self, NULL);
  if (plan)
    return plan;
  self->priors = NULL;
  return npu_draft_plan(self, NULL);
}

/* Seven channels first are a detector's box and three classes, far more often than they are
 * finished, turned boxes. */
static gboolean is_far_fetched(const NpuDraft *self, const gchar *type) {
  const sima_ev_strided_desc *shape = &npu_model_get_tensor(self->model, NPU_OUTPUT, 0)->logical;

  return g_str_equal(type, "yolo26-obb") && shape->rank == 3 && shape->sizes[1] == 7;
}

static NpuPlan *choose_type(NpuDraft *self, NpuPlan *heads, const NpuExported *exported) {
  g_autofree const gchar **types = rank_types(self, heads, exported->classes);
  const gchar *yolo = tell_yolos_apart(self, types);
  NpuPlan *plan = NULL;

  for (guint i = 0; !plan && exported->types[i]; i++)
    plan = try_type(self, exported->types[i], exported->why_type);
  if (!plan && yolo)
    plan = try_type(self, yolo, NPU_GUESS "by the output's shape and the graph");
  for (guint i = 0; !plan && types[i]; i++)
    if (!is_far_fetched(self, types[i]))
      plan = try_type(self, types[i], NPU_GUESS "by the outputs' shapes");
  /* An SSD with priors of its own fits only once it has them. */
  if (!plan && find_priors(self))
    plan = try_type(self, "ssd", NPU_GUESS "by the priors beside the model");
  return plan;
}

/* Keeps the size that has worked, if the model refuses the family's. */
static void choose_size(NpuDraft *self) {
  const NpuDraft before = *self;
  g_autoptr(NpuPlan) plan = NULL;

  self->width = self->height = self->usual->side;
  if (self->usual->side == 0)
    self->preprocess.resize = NPU_RESIZE_NONE;
  plan = npu_draft_plan(self, NULL);
  if (!plan)
    *self = before;
}

static gboolean complete(NpuDraft *self, GError **error) {
  NpuExported exported = npu_draft_read_exporter(self);
  g_autoptr(NpuPlan) heads = plan_heads(self, error);
  g_autoptr(NpuPlan) plan = heads ? choose_type(self, heads, &exported) : NULL;

  if (plan && has_free_size(self) && !self->why_size)
    choose_size(self);
  if (!self->why_size)
    self->why_size = NPU_GUESS "the model leaves its size free";
  if (plan) {
    const SimaPluginStageSpec *decode = npu_stage_find(npu_plan_get_table(plan), "decode");

    npu_draft_find_labels(self, &exported, decode->payload.boxdecode.num_classes);
  } else {
    self->type = NULL;
    choose_preprocess(self);
    g_string_append(self->remarks,
                    "# No decoder fits this model's outputs, so the pipeline ends in tensors.\n");
  }
  return heads != NULL;
}

gchar *npu_guess_manifest(const gchar *path, const gchar *engine, GError **error) {
  g_auto(NpuDraft) self = {
      .arena = npu_arena_new(), .engine = engine, .picture = -1, .remarks = g_string_new(NULL)};
  g_autoptr(NpuPlan) tensors = NULL;

  if (!open_model(&self, path, error))
    return NULL;
  find_picture(&self);
  if (self.picture < 0)
    tensors = npu_draft_plan(&self, error);
  if (self.picture < 0 ? !tensors : !complete(&self, error)) {
    g_prefix_error(error, "%s: no manifest that was guessed will do for this model\n", path);
    return NULL;
  }
  return npu_draft_write(&self);
}
