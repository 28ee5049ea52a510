/* How well a plan works on a few pictures: its AP where they have labels, and otherwise how
 * confidently it finds the same things in each picture and in its mirror image. Confidence alone
 * would not do, since a model is often sure of nonsense when its input is out of range. */
#pragma once

#include "tools/accuracy/classes.h"
#include "tools/accuracy/samples.h"

/* A score below this is as good as nothing. */
#define EVIDENCE_LEAST_SCORE 0.01

typedef struct {
  const GArray *samples; /* Sample */
  /* With labels: the set, and each sample's place in it. */
  const CocoSet *set;
  const guint *places;
  const Classes *classes;
} Exam;

typedef struct {
  gdouble score;
  guint count;      /* of samples */
  gdouble *without; /* the score with each sample left out */
} Evidence;

gboolean evidence_gather(Evidence *self, NpuPlan *plan, const Exam *exam, GError **error);
/* That of a plan which finds nothing in @count samples. */
void evidence_init_empty(Evidence *self, guint count);
void evidence_clear(Evidence *self);

/* Whether @other falls short of @best by more than other pictures could easily undo, and by
 * more than @slack, a part of its score. */
gboolean evidence_is_worse(const Evidence *other, const Evidence *best, gdouble slack);
