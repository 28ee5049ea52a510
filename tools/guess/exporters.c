#include "tools/guess/exporters.h"

#include "manifest/read/labels.h"
#include "tools/guess/settings.h"

#define LINE_HEIGHT 48
#define LINE_WIDTH 320

/* PaddleOCR's recogniser scores its alphabet and a blank at each step along a line. Its detector
 * has no metadata, but a graph of this name, free sizes, and one map of one channel. */
static gboolean read_paddle(NpuDraft *self, NpuExported *exported) {
  const sima_ev_strided_desc *shape = &npu_model_get_tensor(self->model, NPU_OUTPUT, 0)->logical;
  const gchar *graph = npu_model_get_metadata(self->model, "graph-name");

  if (npu_model_get_n_tensors(self->model, NPU_OUTPUT) != 1)
    return FALSE;
  if (npu_model_get_metadata(self->model, "character") && shape->rank == 3 &&
      shape->sizes[2] > exported->classes && shape->sizes[2] <= exported->classes + 2) {
    exported->task = "text recognition";
    exported->type = "ctc";
    npu_draft_set_size(self, LINE_HEIGHT, LINE_WIDTH, NPU_GUESS "usual for PaddleOCR");
  } else if (g_strcmp0(graph, "Model from PaddlePaddle.") == 0 && shape->rank == 4 &&
             shape->sizes[1] == 1 && npu_draft_has_free_size(self) &&
             g_str_equal(npu_draft_get_last_operator(self), "Sigmoid")) {
    exported->task = "text detection";
    exported->type = "db-text";
  } else {
    return FALSE;
  }
  exported->source = "the marks of PaddleOCR in the model";
  return TRUE;
}

NpuExported npu_draft_read_exporter(NpuDraft *self) {
  g_autoptr(NpuDocument) scratch = npu_document_parse("", "", "");
  g_autoptr(GArray) names = g_array_new(FALSE, FALSE, sizeof(NpuLabels));
  NpuExported exported = {0};

  npu_labels_from_model(scratch, self->model, names);
  exported.classes = names->len > 0 ? g_array_index(names, NpuLabels, 0).length : 0;
  if (!npu_ultralytics_read(self, &exported) && !read_paddle(self, &exported) &&
      !npu_timm_read(self, &exported))
    npu_hugging_face_read(self, &exported);
  /* A device that post-processes by itself leaves the exporter's heads behind. */
  if (npu_model_get_metadata(self->model, "decode.type")) {
    exported.source = "the model's engine";
    exported.task = exported.type = npu_model_get_metadata(self->model, "decode.type");
    exported.ending = NULL;
  }
  return exported;
}

void npu_draft_read_exporter_preprocess(NpuDraft *self) {
  if (!npu_ultralytics_read_preprocess(self) && !npu_timm_read_preprocess(self))
    npu_hugging_face_read_preprocess(self);
}
