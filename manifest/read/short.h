/* The short form: what its two files share. */
#pragma once

#include "manifest/read/decode.h"
#include "manifest/read/model.h"

typedef struct {
  NpuReader *reader;
  guint multiple;                 /* what a free size is rounded up to */
  const NpuNode *preprocess_node; /* may be NULL */
  gboolean from_tensors;          /* "preprocess: none" */
  SimaPluginProcessCvuStagePayload preprocess;
  const NpuNode *audio_node; /* may be NULL */
  NpuWindowStagePayload window;
  NpuModelSection model;
  NpuDecodeSection decode; /* its node may be NULL */
  NpuEnds inputs, outputs;
  const NpuEnd *picture; /* the input that video feeds, or NULL */
  const NpuEnd *sound;   /* likewise */
} NpuShortForm;

/* Whether no stage feeds the input @end: it is a constant, or holds state. */
gboolean npu_short_form_is_unfed(const NpuShortForm *self, const NpuEnd *end);

/* Fills the inputs, the outputs and what feeds them, from the model and from what is stated. */
gboolean npu_short_form_read_contract(NpuShortForm *self);
