/* Rewrites a short manifest for the emulator. */
#pragma once

#include <npu/stage-abi.h>

#include "manifest/yaml/document.h"

typedef struct {
  const gchar *name;
  guint rank;
  gboolean is_float; /* an integer head keeps its own type and scale */
  gfloat low, high;
} NpuHeadRange;

typedef struct {
  const NpuDocument *source;
  const NpuStageTable *table; /* the source's */
  NpuHeadRange heads[SIMA_EV_MAX_IO];
  guint n_heads;
  gboolean is_cut;     /* the heads are not the model's own outputs */
  const gchar *scores; /* how a cut detector's scores are read; NULL if that is not known */
} NpuContract;

/* Unless @is_final, the heads are left as the model gives them, and nothing decodes them. */
gchar *npu_contract_write(const NpuContract *self, gboolean is_final);
