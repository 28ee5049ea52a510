#include "tools/guess/exporters.h"

#include "manifest/read/labels.h"

NpuExported npu_draft_read_exporter(NpuDraft *self) {
  g_autoptr(NpuDocument) scratch = npu_document_parse("", "", "");
  g_autoptr(GArray) names = g_array_new(FALSE, FALSE, sizeof(NpuLabels));
  NpuExported exported = {0};

  npu_labels_from_model(scratch, self->model, names);
  exported.classes = names->len > 0 ? g_array_index(names, NpuLabels, 0).length : 0;
  if (!npu_ultralytics_read(self, &exported) && !npu_paddle_read(self, &exported) &&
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
  if (!npu_ultralytics_read_preprocess(self) && !npu_paddle_read_preprocess(self) &&
      !npu_timm_read_preprocess(self))
    npu_hugging_face_read_preprocess(self);
}
