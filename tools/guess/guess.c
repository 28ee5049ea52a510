/* Opens a model, finds its picture and a size for it, and has the rest of a draft filled in. */
#include "tools/guess/guess.h"

#include <npu/engine.h>

#include "manifest/pack/pack.h"
#include "manifest/read/picture.h"
#include "manifest/read/tensor.h"
#include "manifest/yaml/text.h"
#include "tools/guess/choice.h"
#include "tools/guess/names.h"
#include "tools/guess/recipe.h"
#include "tools/guess/runner.h"
#include "tools/guess/state.h"

/* Those that are never guessed. */
#define OTHER_TYPES                                                                                \
  "\"described\" for any boxes, or \"landmarks\", \"ctc\", \"depth\", \"matte\", \"image\" or "    \
  "\"tensors\""

static void draft_clear(NpuDraft *self) {
  g_clear_pointer(&self->model, npu_model_unref);
  g_clear_pointer(&self->onnx, npu_onnx_free);
  npu_start_clear(&self->start);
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

static NpuStart read_start(const NpuDraft *self) {
  if (self->onnx)
    return npu_draft_read_onnx_start(self);

  g_autoptr(GMappedFile) file = g_mapped_file_new(self->path, FALSE, NULL);
  g_autoptr(GBytes) contents = file ? g_mapped_file_get_bytes(file) : g_bytes_new(NULL, 0);
  return npu_start_read_tflite(contents, self->picture);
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
    self->start = read_start(self);
    return;
  }
}

/* Whether the model loads, so that a failure to plan lies with the sizes that were tried. */
static gboolean can_launch(const NpuDraft *self) {
  g_autoptr(NpuModel) model = npu_model_new(self->path, self->engine, NULL, NULL, 0, NULL);

  return model && npu_model_launch(model, NULL);
}

/* Replaces an engine's complaint at a size of our own invention. */
static void explain_failure(const NpuDraft *self, const gchar *path, GError **error) {
  g_autoptr(GString) entries = g_string_new(NULL);

  for (guint i = 0; i < npu_model_get_n_tensors(self->model, NPU_INPUT); i++) {
    const sima_ev_strided_desc *shape = &npu_model_get_tensor(self->model, NPU_INPUT, i)->logical;
    g_autoptr(GString) sizes = g_string_new(NULL);
    gboolean any_free = FALSE;

    for (guint axis = 0; axis < shape->rank; axis++) {
      gboolean is_free = shape->sizes[axis] == NPU_FREE_SIZE;

      g_string_append(sizes, axis ? ", " : "");
      if (is_free && axis > 0)
        g_string_append(sizes, "SIZE");
      else
        g_string_append_printf(sizes, "%" G_GINT64_FORMAT, is_free ? 1 : shape->sizes[axis]);
      any_free |= is_free && (axis > 0 || shape->rank == 1);
    }
    if (any_free) {
      g_autofree gchar *name =
          npu_text_printable(npu_model_get_tensor_name(self->model, NPU_INPUT, i));

      g_string_append_printf(entries, "%s{name: %s, shape: [%s]}", entries->len ? ", " : "", name,
                             shape->rank == 1 ? "SIZE" : sizes->str);
    }
  }
  if (entries->len == 0 || !can_launch(self)) {
    g_prefix_error(error, "%s: no manifest that was guessed will do for this model\n", path);
    return;
  }
  g_clear_error(error);
  g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
              "%s: the model leaves sizes free, and does not run with any that were tried\n"
              "hint: write a manifest that sets model.inputs, with a number for each SIZE: "
              "\"model: {path: %s, inputs: [%s]}\"",
              path, path, entries->str);
}

/* Planning runs a model only if it must, to learn a size. */
static NpuPlan *plan_and_run(const NpuDraft *self, GError **error) {
  g_autoptr(NpuPlan) plan = npu_draft_plan(self, error);

  if (!plan || !npu_plan_fails_to_run(plan))
    return g_steal_pointer(&plan);
  g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "it does not run at %ux%u", self->width,
              self->height);
  return NULL;
}

/* With no decoder, to learn the outputs' shapes. A model of free size may still refuse some. */
static NpuPlan *plan_heads(NpuDraft *self, GError **error) {
  static const guint sides[] = {640, 224, 384, 518, 320, 416, 512, 256, 300};
  NpuPlan *plan = NULL;

  npu_draft_set_type(self, NULL, NULL);
  if (!npu_draft_has_free_size(self) || self->why_size)
    return npu_draft_plan(self, error);
  for (guint i = 0; !plan && i < G_N_ELEMENTS(sides); i++) {
    self->width = self->height = sides[i];
    plan = plan_and_run(self, i == 0 ? error : NULL);
  }
  if (plan)
    g_clear_error(error);
  return plan;
}

/* Keeps the size that has worked, if the model refuses the family's. */
static void choose_size(NpuDraft *self) {
  const NpuDraft before = *self;
  g_autoptr(NpuPlan) plan = NULL;

  self->width = self->height = self->usual->side;
  if (self->usual->side == 0)
    self->preprocess.resize = NPU_RESIZE_NONE;
  if (self->width == before.width)
    return;
  plan = self->width > 0 ? plan_and_run(self, NULL) : npu_draft_plan(self, NULL);
  if (!plan)
    *self = before;
}

static gchar *describe_doubt(NpuDraft *self, const gchar *path, const NpuChoice *choice) {
  g_autofree gchar *line = npu_text_printable(choice->doubt);

  g_string_append_printf(self->remarks,
                         "# No decoder fits for certain, so the pipeline ends in "
                         "tensors:\n# %s.\n",
                         line);
  if (!choice->candidate) {
    g_string_append(self->remarks, "# To decode them, state decode.type: " OTHER_TYPES ".\n");
    return g_strdup_printf("%s: %s\nhint: \"gst-npu init\" prints a manifest that ends in tensors; "
                           "to decode those, state decode.type there: " OTHER_TYPES,
                           path, line);
  }
  g_string_append_printf(self->remarks,
                         "# If you know the type, state it, as in \"decode: {type: %s}\".\n",
                         choice->candidate);
  return g_strdup_printf("%s: %s\nhint: give pictures that show what it finds, or state "
                         "decode.type in the manifest that \"gst-npu init\" prints, as in "
                         "\"decode: {type: %s}\"; for anything else there is " OTHER_TYPES,
                         path, line, choice->candidate);
}

/* Wrong anchors give boxes in the right places but of the wrong sizes, which no trial can see. */
static gchar *doubt_anchors(NpuDraft *self, const NpuPlan *plan, const gchar *path,
                            gboolean assume) {
  gchar *doubt = g_strdup_printf(
      "%s: its outputs are the raw heads of \"yolov5\" or \"yolov7\", whose anchors are not in the "
      "file\nhint: \"gst-npu init\" prints a manifest with the usual ones; check decode.anchors "
      "there against the model's training",
      path);

  if (assume)
    self->anchors = npu_arena_take(self->arena, npu_plan_write_anchors(plan));
  else
    npu_draft_set_type(self, NULL, NULL);
  return doubt;
}

static gboolean complete(NpuDraft *self, const gchar *path, const NpuGuessOptions *options,
                         gchar **doubt, GError **error) {
  NpuExported exported = npu_draft_read_exporter(self);
  g_autoptr(NpuPlan) heads = plan_heads(self, error);

  if (!heads)
    return FALSE;

  NpuChoice choice = npu_draft_choose_type(self, &exported, heads, options->pictures);
  g_autoptr(NpuPlan) plan = choice.plan;
  if (!plan)
    *doubt = describe_doubt(self, path, &choice);
  else if (npu_plan_needs_anchors(plan))
    *doubt = doubt_anchors(self, plan, path, options->assume_anchors);
  if (self->type && npu_draft_has_free_size(self) && !self->why_size)
    choose_size(self);
  if (!self->why_size)
    self->why_size = NPU_GUESS "the model leaves its size free";
  if (self->type)
    npu_draft_find_labels(self, &exported, &choice);
  return TRUE;
}

static gboolean fill(NpuDraft *self, const gchar *path, const NpuGuessOptions *options,
                     gchar **doubt, GError **error) {
  if (self->picture >= 0)
    return complete(self, path, options, doubt, error);
  npu_silero_read(self);

  g_autoptr(NpuPlan) plan = npu_draft_plan(self, error);
  return plan != NULL;
}

/* What grows with each request, as a language model's cache does, cannot be fed back. */
static gboolean fill_with_any_state(NpuDraft *self, const gchar *path,
                                    const NpuGuessOptions *options, gchar **doubt, GError **error) {
  const NpuDraft without = *self;

  if (npu_draft_find_state(self) && fill(self, path, options, doubt, NULL))
    return TRUE;
  *self = without;
  return fill(self, path, options, doubt, error);
}

gchar *npu_guess_manifest(const gchar *path, const NpuGuessOptions *options, gchar **doubt,
                          GError **error) {
  g_auto(NpuDraft) self = {.arena = npu_arena_new(),
                           .engine = options->engine,
                           .picture = -1,
                           .remarks = g_string_new(NULL)};
  g_autofree gchar *reason = NULL;

  if (!open_model(&self, path, error))
    return NULL;
  find_picture(&self);
  if (!fill_with_any_state(&self, path, options, &reason, error)) {
    explain_failure(&self, path, error);
    return NULL;
  }
  if (options->strict && !reason && !self.type)
    reason = g_strdup_printf("%s: none of its inputs is a picture\nhint: \"gst-npu init\" prints a "
                             "manifest that starts from tensors",
                             path);
  if (options->strict && reason) {
    g_set_error_literal(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED, reason);
    return NULL;
  }
  if (doubt)
    *doubt = g_steal_pointer(&reason);
  return npu_draft_write(&self);
}

gchar *npu_guess_list_guesses(const gchar *manifest) {
  g_auto(GStrv) lines = g_strsplit(manifest, "\n", -1);
  GString *guesses = g_string_new(NULL);

  for (gchar **line = lines; *line; line++) {
    if (strstr(*line, "  # " NPU_GUESS))
      g_string_append_printf(guesses, "%s\n", *line);
  }
  return g_string_free(guesses, FALSE);
}
