/* Descriptors whose sizes may be free or zero, and fitting a caller's tensor to an engine's. */
#pragma once

#include <npu/engine.h>

#include "runtime/base/private.h"

gboolean npu_form_is_free(const sima_ev_tensor_desc *desc);
gboolean npu_form_is_empty(const sima_ev_tensor_desc *desc);

/* As npu_tensor_validate(), but an empty tensor and a free one pass, and a tensor that
 * holds anything needs a host address. */
gboolean npu_form_validate(const sima_ev_tensor_desc *desc, GError **error);

/* Points @desc's per-axis parameters at copies, which are added to @owner. */
void npu_form_keep_parameters(sima_ev_tensor_desc *desc, GPtrArray *owner);

/* Appends bytes that are equal only for tensors of one format. */
void npu_form_append_key(GString *key, const sima_ev_tensor_desc *desc);

/* Narrows a tensor whose first axis is a batch to @count items, from @first. */
gboolean npu_form_slice(sima_ev_tensor_desc *desc, gint64 first, gint64 count, GError **error);

typedef struct {
  sima_ev_tensor_desc given;  /* the caller's, with its storage offset added to its address */
  sima_ev_tensor_desc native; /* the engine's form for it, with no address */
  gboolean same;              /* the two have the same bytes */
  gboolean batched;           /* their first axes are one and the same */
  gboolean repeated;          /* @native holds one item of @given's batch */
} NpuFit;

/* @own may have free sizes; @given has none. */
gboolean npu_form_fit(const sima_ev_tensor_desc *own, const sima_ev_tensor_desc *given,
                      NpuDirection direction, NpuFit *fit, GError **error);
