/* Which of a labelled set's categories each of a model's classes is. */
#pragma once

#include <npu/plan.h>
#include <npu/result.h>

#include "tools/accuracy/coco.h"

typedef struct Classes Classes;

/* Matches by name, and what is left by id. Fails if nothing matches, or if @plan finds no boxes.
 * Messages call the manifest @name. */
Classes *classes_match(const NpuPlan *plan, const gchar *name, const CocoSet *set, GError **error);
void classes_free(Classes *self);

/* Says on standard error how they were matched, unless every class was by its name. */
void classes_report(const Classes *self, const gchar *name);

/* Appends a CocoBox to @boxes for each of @result's detections that has a category. */
void classes_collect(const Classes *self, const NpuResult *result, guint image, GArray *boxes);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Classes, classes_free)
