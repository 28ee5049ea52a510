#include "tests/track/scene.h"

#include <math.h>

#include "runtime/track/tracker.h"

#define THRESHOLD 0.3
#define PILLAR_WIDTH 90

const SceneRecipe scene_recipes[] = {
    {"crossing", 12, 30, 0.02, 0, 0, 0}, {"occluded", 12, 30, 0.03, 0.03, 0.2, 3},
    {"noisy", 12, 30, 0.07, 0.2, 2, 0},  {"5-fps", 12, 5, 0.03, 0.05, 0.2, 0},
    {"crowd", 80, 30, 0.04, 0.05, 1, 0},
};

typedef struct {
  guint64 id;
  gdouble x, y;           /* of the feet */
  gdouble speed, heading; /* in heights a second, and radians */
} Walker;

static gdouble normal(GRand *rand) {
  gdouble radius = sqrt(-2 * log(1 - g_rand_double(rand)));

  return radius * cos(2 * G_PI * g_rand_double(rand));
}

static GPtrArray *scene_results_new(void) {
  return g_ptr_array_new_with_free_func((GDestroyNotify)npu_result_unref);
}

Scene *scene_new(gint width, gint height, gdouble rate) {
  Scene scene = {width, height, rate, scene_results_new(), scene_results_new()};

  return g_memdup2(&scene, sizeof scene);
}

void scene_free(Scene *self) {
  g_ptr_array_unref(self->truth);
  g_ptr_array_unref(self->found);
  g_free(self);
}

static gdouble common_area(const NpuBox *a, const NpuBox *b) {
  return MAX(0., MIN(a->x + a->width, b->x + b->width) - MAX(a->x, b->x)) *
         MAX(0., MIN(a->y + a->height, b->y + b->height) - MAX(a->y, b->y));
}

gdouble scene_iou(const NpuBox *a, const NpuBox *b) {
  gdouble common = common_area(a, b);

  return common / (a->width * a->height + b->width * b->height - common);
}

static NpuBox get_box(const Walker *walker) {
  gdouble height = 60 + 0.15 * walker->y;

  return (NpuBox){walker->x - 0.2 * height, walker->y - height, 0.4 * height, height};
}

/* At either side, walking in. */
static Walker enter(const Scene *scene, guint64 id, GRand *rand) {
  gboolean from_left = g_rand_boolean(rand);
  Walker walker = {id, from_left ? 0 : scene->width};

  walker.y = g_rand_double_range(rand, 200, scene->height);
  walker.speed = g_rand_double_range(rand, 0.4, 1.4);
  walker.heading = (from_left ? 0 : G_PI) + 0.3 * normal(rand);
  return walker;
}

/* Gives whether it is still in view. */
static gboolean walk(Walker *walker, const Scene *scene, GRand *rand) {
  gdouble step = walker->speed * get_box(walker).height / scene->rate;

  walker->heading += 0.3 * normal(rand) / sqrt(scene->rate);
  walker->speed = fabs(walker->speed + 0.15 * normal(rand) / sqrt(scene->rate));
  walker->x += step * cos(walker->heading);
  walker->y += step * sin(walker->heading) / 2;
  return walker->x >= 0 && walker->x <= scene->width && walker->y > 80 &&
         walker->y < scene->height + 80;
}

static void add_clipped(const Scene *self, GPtrArray *results, NpuResult *result) {
  npu_result_map(result, &(NpuMapping){1, 1, 0, 0, self->width, self->height});
  g_ptr_array_add(results, result);
}

Scene *scene_generate(const SceneRecipe *recipe, guint n_frames, guint32 seed) {
  Scene *self = scene_new(1920, 1080, recipe->rate);
  g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
  g_autofree Walker *walkers = g_new0(Walker, recipe->n_objects);
  guint64 last_id = 0;

  for (guint i = 0; i < recipe->n_objects; i++) {
    walkers[i] = enter(self, ++last_id, rand);
    walkers[i].x = g_rand_double_range(rand, 0, self->width);
  }
  for (guint frame = 0; frame < n_frames; frame++) {
    NpuResult *truth = npu_result_new_detections();

    for (guint i = 0; i < recipe->n_objects; i++) {
      if (!walk(&walkers[i], self, rand))
        walkers[i] = enter(self, ++last_id, rand);

      NpuBox box = get_box(&walkers[i]);
      NpuDetection *object = npu_result_add_detection(truth, &box, 1, 0, "person");
      object->tracked = TRUE;
      object->track = walkers[i].id;
    }
    add_clipped(self, self->truth, truth);
  }
  scene_detect(self, recipe, seed + 1);
  return self;
}

static gdouble get_visible_share(const Scene *self, const SceneRecipe *recipe,
                                 const NpuResult *truth, const NpuBox *box) {
  gdouble hidden = 0;

  for (guint i = 0; i < truth->detections->len; i++) {
    const NpuBox *other = &npu_result_get_detection(truth, i)->box;

    if (other->y + other->height > box->y + box->height)
      hidden = MAX(hidden, common_area(box, other));
  }
  for (guint i = 1; i <= recipe->n_pillars; i++) {
    NpuBox pillar = {self->width * i / (recipe->n_pillars + 1.), 0, PILLAR_WIDTH, self->height};

    hidden = MAX(hidden, common_area(box, &pillar));
  }
  return 1 - hidden / (box->width * box->height);
}

static NpuBox shake(const NpuBox *box, gdouble jitter, GRand *rand) {
  gdouble edges[4];

  for (guint i = 0; i < 4; i++)
    edges[i] = jitter * normal(rand) * (i % 2 ? box->height : box->width);
  return (NpuBox){box->x + edges[0], box->y + edges[1], box->width + edges[2] - edges[0],
                  box->height + edges[3] - edges[1]};
}

void scene_detect(Scene *self, const SceneRecipe *recipe, guint32 seed) {
  g_autoptr(GRand) rand = g_rand_new_with_seed(seed);

  for (guint frame = 0; frame < self->truth->len; frame++) {
    const NpuResult *truth = self->truth->pdata[frame];
    NpuResult *found = npu_result_new_detections();

    for (guint i = 0; i < truth->detections->len; i++) {
      const NpuBox *real = &npu_result_get_detection(truth, i)->box;
      gdouble visible = get_visible_share(self, recipe, truth, real);
      gdouble score = 0.1 + 0.75 * visible + 0.07 * normal(rand);
      NpuBox box = shake(real, recipe->jitter * (2 - visible), rand);

      if (score >= THRESHOLD && g_rand_double(rand) >= recipe->missed)
        npu_result_add_detection(found, &box, MIN(score, 1), 0, "person");
      if (g_rand_double(rand) < recipe->clutter / truth->detections->len) {
        box = shake(real, 0.15, rand);
        box.x += box.width * 2 * normal(rand);
        npu_result_add_detection(found, &box, THRESHOLD + 0.13 * fabs(normal(rand)), 0, "person");
      }
    }
    npu_result_sort_detections(found);
    add_clipped(self, self->found, found);
  }
}

GPtrArray *scene_track(const Scene *self, guint interval) {
  g_autoptr(NpuTracker) tracker = npu_tracker_new();
  g_autoptr(NpuResult) blank = npu_result_new();
  NpuTrackFrame frame = {self->width, self->height, 1 / self->rate};
  GPtrArray *tracked = scene_results_new();

  for (guint i = 0; i < self->found->len; i++)
    g_ptr_array_add(tracked, npu_tracker_step(tracker, i % interval ? blank : self->found->pdata[i],
                                              &frame, &NPU_TRACK_DEFAULTS));
  return tracked;
}
