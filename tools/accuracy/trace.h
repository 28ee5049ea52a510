/* Keeps what each stage of a running pipeline writes for its first frames, to compare two plans. */
#pragma once

#include "tools/accuracy/coco.h"
#include "tools/media/feed.h"

typedef struct Trace Trace;

/* Call it before @feed runs, and free it after @feed. */
Trace *trace_new(Feed *feed, NpuPlan *plan);
void trace_free(Trace *self);

/* Describes how each stage's tensors differ, and then the detections, which are arrays of CocoBox
 * in the order of their images. The last line says where the two part. */
void trace_compare(GString *out, const Trace *a, const Trace *b, const GArray *boxes_a,
                   const GArray *boxes_b);
