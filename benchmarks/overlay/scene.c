#include "benchmarks/overlay/scene.h"

#include <math.h>

#define CELL 12.0f /* pixels: a YOLOv8-seg mask of 160 cells across the frame */
#define MAP_SIDE 512
#define N_CLASSES 21

static const gchar *const labels[] = {"person", "bicycle", "car", "bus", "traffic light", "dog"};

/* A standing figure in COCO's order, in shares of its box. */
static const gfloat figure[17][2] = {
    {.50f, .08f}, {.55f, .05f}, {.45f, .05f}, {.62f, .07f}, {.38f, .07f}, {.72f, .22f},
    {.28f, .22f}, {.85f, .38f}, {.15f, .38f}, {.90f, .52f}, {.10f, .52f}, {.64f, .54f},
    {.36f, .54f}, {.68f, .75f}, {.32f, .75f}, {.70f, .96f}, {.30f, .96f}};

static gfloat draw_between(GRand *random, gdouble least, gdouble most) {
  return (gfloat)g_rand_double_range(random, least, most);
}

static void add_mask(NpuDetection *detection, gfloat x, gfloat y, gfloat width, gfloat height) {
  guint columns = (guint)ceilf(width / CELL), rows = (guint)ceilf(height / CELL);
  guint8 *cells = g_malloc_n(columns, rows);

  for (guint row = 0; row < rows; row++) {
    for (guint column = 0; column < columns; column++) {
      gdouble across = (2 * column + 1.0) / columns - 1, down = (2 * row + 1.0) / rows - 1;

      cells[row * columns + column] =
          hypot(across, down) < 0.9 + 0.1 * cos(5 * atan2(down, across));
    }
  }

  g_autoptr(GBytes) bytes = g_bytes_new_take(cells, (gsize)columns * rows);
  g_autoptr(NpuMask) mask = npu_mask_new_from_bytes(x, y, (gfloat)columns * CELL,
                                                    (gfloat)rows * CELL, columns, rows, bytes);
  npu_detection_set_mask(detection, mask);
}

static void add_object(NpuResult *result, SceneKind kind, GRand *random) {
  gboolean small = kind == SCENE_TURNED;
  gfloat width = draw_between(random, small ? 60 : 100, small ? 240 : 300);
  gfloat height = draw_between(random, small ? 40 : 200, small ? 140 : 500);
  gfloat x = draw_between(random, 0, SCENE_WIDTH - width - CELL);
  gfloat y = draw_between(random, 0, SCENE_HEIGHT - height - CELL);
  gint class_id = kind == SCENE_POSES ? 0 : g_rand_int_range(random, 0, G_N_ELEMENTS(labels));
  NpuDetection *detection = npu_result_add_box(
      result, x, y, width, height, draw_between(random, 0.3, 1), class_id, labels[class_id]);
  gfloat points[G_N_ELEMENTS(figure)][3];

  if (kind == SCENE_TURNED)
    npu_detection_set_angle(detection, draw_between(random, -G_PI_2, G_PI_2));
  if (kind == SCENE_MASKS)
    add_mask(detection, x, y, width, height);
  if (kind != SCENE_POSES)
    return;
  for (gsize i = 0; i < G_N_ELEMENTS(figure); i++) {
    points[i][0] = x + width * (figure[i][0] + draw_between(random, -0.04, 0.04));
    points[i][1] = y + height * (figure[i][1] + draw_between(random, -0.02, 0.02));
    points[i][2] = 1;
  }
  npu_detection_set_keypoints(detection, (gfloat *)points, 3 * G_N_ELEMENTS(figure));
}

/* As in a street, every cell has a class: that of the nearest of some points. */
static void add_map(NpuResult *result, GRand *random) {
  guint8 *cells = g_malloc((gsize)MAP_SIDE * MAP_SIDE);
  gint seeds[2 * (N_CLASSES - 1)][2];

  for (gsize i = 0; i < 2 * G_N_ELEMENTS(seeds); i++)
    seeds[i / 2][i % 2] = g_rand_int_range(random, 0, MAP_SIDE);
  for (gint cell = 0; cell < MAP_SIDE * MAP_SIDE; cell++) {
    gint nearest = G_MAXINT;

    for (gsize i = 0; i < G_N_ELEMENTS(seeds); i++) {
      gint across = cell % MAP_SIDE - seeds[i][0], down = cell / MAP_SIDE - seeds[i][1];

      if (across * across + down * down < nearest) {
        nearest = across * across + down * down;
        cells[cell] = 1 + i % (N_CLASSES - 1);
      }
    }
  }

  g_autoptr(GBytes) bytes = g_bytes_new_take(cells, (gsize)MAP_SIDE * MAP_SIDE);
  g_autoptr(NpuMask) mask =
      npu_mask_new_from_bytes(0, 0, SCENE_WIDTH, SCENE_HEIGHT, MAP_SIDE, MAP_SIDE, bytes);
  npu_result_set_mask(result, mask);
}

NpuResult *overlay_scene_new(SceneKind kind, guint32 seed) {
  g_autoptr(GRand) random = g_rand_new_with_seed(seed);
  NpuResult *result = npu_result_new();

  if (kind == SCENE_SEMANTIC)
    add_map(result, random);
  for (guint i = 0; kind != SCENE_SEMANTIC && i < (kind == SCENE_TURNED ? 100 : 20); i++)
    add_object(result, kind, random);
  return result;
}
