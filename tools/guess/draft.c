/* Writes a draft as YAML. */
#include "tools/guess/draft.h"

#include "manifest/load.h"
#include "manifest/read/tensor.h"
#include "manifest/yaml/text.h"
#include "runtime/decode/decoder.h"
#include "tools/emit/write.h"

#define COMMENT_COLUMN 34

static void end_line(GString *out, const gchar *why) {
  gint width = (gint)strlen(strrchr(out->str, '\n') + 1);

  if (why)
    g_string_append_printf(out, "%*s# %s", MAX(COMMENT_COLUMN - width, 2), "", why);
  g_string_append_c(out, '\n');
}

static void write_text(GString *out, const gchar *key, const gchar *text, const gchar *why) {
  g_string_append_printf(out, "%s: ", key);
  npu_write_text(out, text);
  end_line(out, why);
}

static void write_number(GString *out, const gchar *key, gfloat value, const gchar *why) {
  g_string_append_printf(out, "%s: ", key);
  npu_text_append_float(out, value);
  end_line(out, why);
}

static gboolean is_free(const sima_ev_strided_desc *shape, guint from) {
  for (guint i = from; i < shape->rank; i++) {
    if (shape->sizes[i] == NPU_FREE_SIZE)
      return TRUE;
  }
  return FALSE;
}

gboolean npu_draft_has_free_size(const NpuDraft *self) {
  return npu_shape_get(&self->shape, SIMA_EV_AXIS_W) == NPU_FREE_SIZE ||
         npu_shape_get(&self->shape, SIMA_EV_AXIS_H) == NPU_FREE_SIZE;
}

guint npu_draft_get_side(const NpuDraft *self, sima_ev_axis_semantic axis) {
  gint64 size = npu_shape_get(&self->shape, axis);

  return size > 0 ? (guint)size : axis == SIMA_EV_AXIS_W ? self->width : self->height;
}

gboolean npu_draft_feeds_back(const NpuDraft *self, const gchar *output) {
  for (guint i = 0; i < G_N_ELEMENTS(self->state); i++) {
    if (g_strcmp0(self->state[i], output) == 0)
      return TRUE;
  }
  return FALSE;
}

static void begin_input(GString *out, const NpuDraft *self, guint index) {
  g_string_append(out, "    - {name: ");
  npu_write_text(out, npu_model_get_tensor_name(self->model, NPU_INPUT, index));
}

static void write_picture(GString *out, const NpuDraft *self) {
  const sima_ev_strided_desc *shape = &self->shape;
  gboolean sized = is_free(shape, shape->rank - 3) && self->width > 0;

  if (!sized && !self->axes_guessed)
    return;
  begin_input(out, self, self->picture);
  for (guint i = 0; sized && i < shape->rank; i++) {
    guint axis = shape->axis_semantics[i];
    gint64 size = shape->sizes[i];

    if (size == NPU_FREE_SIZE)
      size = axis == SIMA_EV_AXIS_N   ? 1
             : axis == SIMA_EV_AXIS_C ? 3
                                      : npu_draft_get_side(self, axis);
    g_string_append_printf(out, "%s%" G_GINT64_FORMAT "%s", i ? ", " : ", shape: [", size,
                           i + 1 < shape->rank ? "" : "]");
  }
  g_string_append(out, self->axes_guessed ? ", axes: NCHW}" : "}");
  end_line(out, self->axes_guessed ? NPU_GUESS "the model leaves its axes free" : self->why_size);
}

static void write_other_input(GString *out, const NpuDraft *self, guint index) {
  const sima_ev_strided_desc *shape = &npu_model_get_tensor(self->model, NPU_INPUT, index)->logical;
  g_autofree gchar *name =
      g_ascii_strdown(npu_model_get_tensor_name(self->model, NPU_INPUT, index), -1);
  guint sides[] = {npu_draft_get_side(self, SIMA_EV_AXIS_H),
                   npu_draft_get_side(self, SIMA_EV_AXIS_W)};
  gboolean mask = self->picture >= 0 && strstr(name, "mask") && shape->rank >= 3;
  gboolean pair = shape->rank > 0 && shape->sizes[shape->rank - 1] == 2;
  gboolean width_first = strstr(name, "target") != NULL; /* as RT-DETR has it */
  gboolean rate = self->sound.rate && g_str_equal(name, "sr");
  gboolean constant = rate || (self->picture >= 0 && !self->state[index]);

  if (!constant && !is_free(shape, 0))
    return;
  begin_input(out, self, index);
  for (guint i = 0; is_free(shape, 0) && i < shape->rank; i++) {
    gint64 fill = mask && i + 2 >= shape->rank ? sides[i + 2 - shape->rank] : 1;

    if (self->sound.rate && index == 0 && i == 1)
      fill = self->window;
    g_string_append_printf(out, "%s%" G_GINT64_FORMAT "%s", i ? ", " : ", shape: [",
                           shape->sizes[i] == NPU_FREE_SIZE ? fill : shape->sizes[i],
                           i + 1 < shape->rank ? "" : "]");
  }
  if (!constant)
    g_string_append(out, "}");
  else if (rate)
    g_string_append_printf(out, ", value: %u}", self->sound.rate);
  else if (pair && (strstr(name, "size") || strstr(name, "shape")))
    g_string_append_printf(out, ", value: [%u, %u]}", sides[width_first], sides[!width_first]);
  else
    g_string_append_printf(out, ", value: %d}",
                           mask || strstr(name, "scale") || strstr(name, "ratio"));
  end_line(out, !constant ? NPU_GUESS "the model leaves a size free"
                          : NPU_GUESS "a constant, by the input's name");
}

static void write_state(GString *out, const NpuDraft *self) {
  const gchar *heading = "  state:\n";

  for (guint i = 0; i < G_N_ELEMENTS(self->state); i++) {
    if (!self->state[i])
      continue;
    g_string_append_printf(out, "%s    - {output: ", heading);
    npu_write_text(out, self->state[i]);
    g_string_append(out, ", input: ");
    npu_write_text(out, npu_model_get_tensor_name(self->model, NPU_INPUT, i));
    g_string_append_c(out, '}');
    end_line(out, NPU_GUESS "by their names and shapes");
    heading = "";
  }
}

static void write_model(GString *out, const NpuDraft *self) {
  g_autoptr(GString) inputs = g_string_new("  inputs:\n");
  gsize empty = inputs->len;

  g_string_append(out, "model:\n");
  write_text(out, "  path", self->path, NULL);
  if (self->engine)
    write_text(out, "  engine", self->engine, NULL);
  for (guint i = 0; i < npu_model_get_n_tensors(self->model, NPU_INPUT); i++) {
    if ((gint)i == self->picture)
      write_picture(inputs, self);
    else
      write_other_input(inputs, self, i);
  }
  g_string_append(out, inputs->len > empty ? inputs->str : "");
  write_state(out, self);
}

static void write_key(GString *out, const NpuDraft *self, const gchar *key, const gchar *why) {
  g_autofree gchar *value = npu_preprocess_write_key(&self->preprocess, key);

  g_string_append_printf(out, "  %s: %s", key, value);
  end_line(out, why);
}

static void write_preprocess(GString *out, const NpuDraft *self) {
  const SimaPluginProcessCvuStagePayload *payload = &self->preprocess;

  g_string_append(out, "preprocess:\n");
  write_key(out, self, "color", self->why_color);
  write_key(out, self, "resize", self->why_resize);
  if (payload->scaling != NPU_SCALING_BILINEAR)
    write_key(out, self, "scaling", self->why_scaling);
  if (payload->crop_fraction > 0)
    write_key(out, self, "crop-fraction", self->why_resize);
  if (payload->resize == NPU_RESIZE_LETTERBOX || payload->resize == NPU_RESIZE_NONE)
    write_key(out, self, "align", self->why_resize);
  if (payload->resize != NPU_RESIZE_STRETCH && payload->resize != NPU_RESIZE_CROP)
    write_key(out, self, "pad", self->why_resize);
  write_key(out, self, "range", self->why_levels);
  if (payload->mean[0] != 0 || payload->mean[1] != 0 || payload->mean[2] != 0)
    write_key(out, self, "mean", self->why_levels);
  if (payload->std[0] != 1 || payload->std[1] != 1 || payload->std[2] != 1)
    write_key(out, self, "std", self->why_levels);
}

static void write_audio(GString *out, const NpuDraft *self) {
  g_string_append_printf(out, "audio: {rate: %u, hop: %u}", self->sound.rate, self->sound.hop);
  end_line(out, self->why_type);
}

static void write_ignored(GString *out, const NpuDraft *self) {
  const gchar *before = "  ignore: [";

  for (guint i = 0; i < npu_model_get_n_tensors(self->model, NPU_OUTPUT); i++) {
    const gchar *name = npu_model_get_tensor_name(self->model, NPU_OUTPUT, i);

    if (!g_str_equal(name, self->only_output)) {
      g_string_append(out, before);
      npu_write_text(out, name);
      before = ", ";
    }
  }
  if (*before == ',')
    g_string_append(out, "]\n");
}

static void write_decode(GString *out, const NpuDraft *self) {
  NpuDecodeLimits limits = npu_decoder_get_default_limits(self->type);
  gboolean vector = g_str_equal(self->type, "classification");
  gboolean embedding = g_str_equal(self->type, "embedding");

  g_string_append(out, "decode:\n");
  write_text(out, "  type", self->type, self->why_type);
  if (self->only_output)
    write_ignored(out, self);
  if (self->labels) {
    g_string_append_printf(out, "  labels: %s", self->labels);
    end_line(out, self->why_labels);
  } else if (self->why_labels && !embedding) {
    g_string_append_printf(out, "  # labels: %s\n", self->why_labels);
  }
  if (self->sound.rate)
    write_text(out, "  scores", "probabilities", self->why_type);
  if (self->priors)
    write_text(out, "  priors", self->priors, NPU_GUESS "found beside the model");
  if (self->anchors) {
    g_string_append_printf(out, "  anchors: %s", self->anchors);
    end_line(out, NPU_GUESS "the usual ones; take yours from the training");
  }
  if (self->keypoints)
    write_number(out, "  num-keypoints", (gfloat)self->keypoints, "from the model's metadata");
  if (vector || embedding || g_str_equal(self->type, "semantic") || self->usual->boxless)
    return;
  write_number(out, "  threshold",
               self->usual->threshold > 0 ? self->usual->threshold : limits.threshold,
               "lower finds more, and more that is wrong");
  write_number(out, "  iou", self->usual->iou > 0 ? self->usual->iou : limits.nms_iou,
               "the overlap that suppresses a box; 1 keeps all");
}

gchar *npu_draft_write(const NpuDraft *self) {
  GString *out = g_string_new("# Written by \"gst-npu init\". A model's file does not say "
                              "everything, so check what is marked as a\n"
                              "# guess: \"gst-npu tune THIS_FILE -i IMAGES\" tests the "
                              "preprocessing on your own pictures.\n");

  g_string_append_printf(out, "%sversion: 1\n", self->remarks->str);
  write_text(out, "name", self->stem, NULL);
  write_model(out, self);
  if (self->picture >= 0)
    write_preprocess(out, self);
  else if (self->sound.rate)
    write_audio(out, self);
  else
    g_string_append(out, "preprocess: none  # no input is a picture, so it starts from tensors\n");
  if (self->type)
    write_decode(out, self);
  return g_string_free(out, FALSE);
}

NpuPlan *npu_draft_plan(const NpuDraft *self, GError **error) {
  g_autofree gchar *text = npu_draft_write(self);

  return npu_plan_load_text(text, -1, "(guessed manifest)", self->folder, error);
}

const gchar *npu_draft_find_beside(const NpuDraft *self, const gchar *name) {
  const gchar *path = npu_arena_take(self->arena, g_build_filename(self->folder, name, NULL));

  return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? path : NULL;
}

const gchar *npu_draft_find_priors(const NpuDraft *self) {
  const gchar *const names[] = {npu_draft_printf(self, "%s.anchors.txt", self->stem),
                                npu_draft_printf(self, "%s.priors.txt", self->stem),
                                "box_priors.txt", "anchors.txt", "priors.txt"};
  const gchar *path = NULL;

  for (guint i = 0; !path && i < G_N_ELEMENTS(names); i++)
    path = npu_draft_find_beside(self, names[i]);
  return path;
}
