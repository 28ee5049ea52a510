/* What a model's exporter has stated, in the file or beside it. */
#pragma once

#include "tools/guess/draft.h"

typedef struct {
  const gchar *source; /* such as "config.json"; NULL if nothing states the model's task */
  const gchar *task;   /* in the source's words */
  const gchar *type;   /* the decoder for that, or NULL */
  /* The ending of the types that detect for this task, such as "-pose" or "". They are tried if the
   * graph was edited after its export, and @type no longer fits. NULL for other tasks. */
  const gchar *ending;
  gboolean open;       /* the task is not certain, so any type may be tried */
  guint classes;       /* of the stored names, or 0 */
  const gchar *labels; /* the path of a file with names, or NULL */
} NpuExported;

/* exporters.c */

/* Also sets the draft's size and keypoints, where those are stated. */
NpuExported npu_draft_read_exporter(NpuDraft *self);
void npu_draft_read_exporter_preprocess(NpuDraft *self);

/* ultralytics.c, paddle.c, timm.c, hugging-face.c: each returns FALSE for another maker's model. */

gboolean npu_ultralytics_read(NpuDraft *self, NpuExported *exported);
gboolean npu_ultralytics_read_preprocess(NpuDraft *self);
gboolean npu_paddle_read(NpuDraft *self, NpuExported *exported);
gboolean npu_paddle_read_preprocess(NpuDraft *self);
gboolean npu_timm_read(NpuDraft *self, NpuExported *exported);
gboolean npu_timm_read_preprocess(NpuDraft *self);
gboolean npu_hugging_face_read(NpuDraft *self, NpuExported *exported);
gboolean npu_hugging_face_read_preprocess(NpuDraft *self);

/* silero.c: completes the draft of that model, whose state has been found, and leaves any other. */
void npu_silero_read(NpuDraft *self);
