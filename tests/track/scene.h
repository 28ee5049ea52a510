/* Sequences with known identities, and what an imperfect detector makes of them. */
#pragma once

#include "runtime/result/result.h"

typedef struct {
  const gchar *name;
  guint n_objects; /* in view at once */
  gdouble rate;    /* frames a second */
  gdouble jitter;  /* the deviation of a box's edges, as a share of its size */
  gdouble missed;  /* the share of visible objects that the detector misses */
  gdouble clutter; /* false detections in each frame */
  guint n_pillars; /* which hide what passes behind them */
} SceneRecipe;

typedef struct {
  gint width, height;
  gdouble rate;
  GPtrArray *truth, *found; /* an NpuResult for each frame; the truth's detections have tracks */
} Scene;

#define N_SCENE_RECIPES 5
extern const SceneRecipe scene_recipes[N_SCENE_RECIPES];

Scene *scene_new(gint width, gint height, gdouble rate);
void scene_free(Scene *self);

/* People who wander across a 1080p picture, the nearer hiding the farther. */
Scene *scene_generate(const SceneRecipe *recipe, guint n_frames, guint32 seed);

/* Fills @found from @truth, with the default threshold of a manifest. */
void scene_detect(Scene *self, const SceneRecipe *recipe, guint32 seed);

/* What a new tracker makes of @found, if shown only every @interval-th result. */
GPtrArray *scene_track(const Scene *self, guint interval);

gdouble scene_iou(const NpuBox *a, const NpuBox *b);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scene, scene_free)
