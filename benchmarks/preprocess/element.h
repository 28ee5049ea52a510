/* npuprocesscvu, from a one-row table, in the caller's thread. */
#pragma once

#include "benchmarks/preprocess/work.h"

typedef struct Element Element;

Element *element_new(const Work *work, const sima_ev_tensor_desc *desc);
void element_free(Element *self);

/* Copies the output to @tensor, unless that is NULL. */
void element_run(Element *self, const NpuImage *frame, guint8 *tensor);
