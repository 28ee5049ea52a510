/* Silero's detector of speech, which is known by the names of its inputs. */
#include "tools/guess/exporters.h"

#define RATE 16000
#define HOP 512
#define CONTEXT 64 /* earlier samples, which it takes since its state became one tensor */

static gint find_input(const NpuDraft *self, const gchar *name) {
  for (guint i = 0; i < npu_model_get_n_tensors(self->model, NPU_INPUT); i++) {
    if (g_str_equal(npu_model_get_tensor_name(self->model, NPU_INPUT, i), name))
      return (gint)i;
  }
  return -1;
}

static gboolean has_state(const NpuDraft *self, const gchar *name) {
  return find_input(self, name) >= 0 && self->state[find_input(self, name)];
}

void npu_silero_read(NpuDraft *self) {
  gboolean joined = has_state(self, "state");

  if (find_input(self, "input") != 0 || find_input(self, "sr") < 0 ||
      npu_model_get_tensor(self->model, NPU_INPUT, 0)->logical.rank != 2 ||
      !(joined || (has_state(self, "h") && has_state(self, "c"))))
    return;
  self->sound = (NpuWindowStagePayload){RATE, HOP};
  self->window = joined ? CONTEXT + HOP : HOP;
  self->type = "classification";
  self->labels = "[speech]";
  self->why_type = self->why_labels = NPU_GUESS "by its inputs' names, it is Silero VAD";
}
