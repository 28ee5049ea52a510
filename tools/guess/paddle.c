/* PaddleOCR's three models. They state no task, so each is known by the marks of its export. */
#include "tools/guess/exporters.h"

#include "manifest/read/tensor.h"
#include "tools/guess/settings.h"

#define USUAL NPU_GUESS "usual for PaddleOCR"
#define LINE_HEIGHT 48
#define LINE_WIDTH 320
#define TURNED_LINE_WIDTH 192

static const sima_ev_strided_desc *get_output(const NpuDraft *self) {
  static const sima_ev_strided_desc none;

  return npu_model_get_n_tensors(self->model, NPU_OUTPUT) == 1
             ? &npu_model_get_tensor(self->model, NPU_OUTPUT, 0)->logical
             : &none;
}

static gboolean is_paddles_of_free_size(const NpuDraft *self) {
  const gchar *graph = npu_model_get_metadata(self->model, "graph-name");

  return graph && (strstr(graph, "PaddlePaddle") || g_str_equal(graph, "paddle-onnx")) &&
         npu_draft_has_free_size(self);
}

/* It scores its alphabet and a blank at each step along a line. */
static gboolean reads_text(const NpuDraft *self, guint classes) {
  const sima_ev_strided_desc *shape = get_output(self);

  return npu_model_get_metadata(self->model, "character") && shape->rank == 3 &&
         shape->sizes[2] > classes && shape->sizes[2] <= classes + 2;
}

/* It gives one map of one channel, which later exports do not declare. */
static gboolean finds_text(const NpuDraft *self) {
  const sima_ev_strided_desc *shape = get_output(self);

  return is_paddles_of_free_size(self) && shape->rank == 4 &&
         (shape->sizes[1] == 1 || shape->sizes[1] == NPU_FREE_SIZE) &&
         g_str_equal(npu_draft_get_last_operator(self), "Sigmoid") &&
         (npu_draft_ends_by_enlarging(self) ||
          (shape->sizes[1] == 1 && g_str_equal(npu_model_get_metadata(self->model, "graph-name"),
                                               "Model from PaddlePaddle.")));
}

/* It tells whether a line is upside down. Paddle's other classifiers have a fixed size. */
static gboolean turns_text(const NpuDraft *self) {
  return is_paddles_of_free_size(self) && get_output(self)->rank == 2 &&
         get_output(self)->sizes[1] == 2;
}

gboolean npu_paddle_read(NpuDraft *self, NpuExported *exported) {
  if (reads_text(self, exported->classes)) {
    exported->task = "text recognition";
    exported->type = "ctc";
    npu_draft_set_size(self, LINE_HEIGHT, LINE_WIDTH, USUAL);
  } else if (finds_text(self)) {
    exported->task = "text detection";
    exported->type = "db-text";
  } else if (turns_text(self)) {
    npu_draft_set_size(self, LINE_HEIGHT, TURNED_LINE_WIDTH, USUAL);
    return TRUE;
  } else {
    return FALSE;
  }
  exported->source = "the marks of PaddleOCR in the model";
  return TRUE;
}

gboolean npu_paddle_read_preprocess(NpuDraft *self) {
  if (!turns_text(self))
    return FALSE;
  npu_draft_set_color(self, NPU_COLOR_BGR, USUAL);
  npu_levels_apply(npu_levels_get(NPU_LEVELS_SIGNED), &self->preprocess);
  self->preprocess.resize = NPU_RESIZE_STRETCH;
  self->preprocess.scaling = NPU_SCALING_BILINEAR;
  self->preprocess.crop_fraction = 0;
  self->why_levels = self->why_resize = USUAL;
  return TRUE;
}
