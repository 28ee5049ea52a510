/* Results of each kind on a 1080p frame, which move and change their scores from turn to turn. */
#pragma once

#include <npu/result.h>

G_BEGIN_DECLS

enum {
  SCENE_WIDTH = 1920,
  SCENE_HEIGHT = 1080,
};

typedef enum {
  SCENE_BOXES,
  SCENE_MASKS,
  SCENE_POSES,
  SCENE_TURNED,
  SCENE_SEMANTIC,
  N_SCENES,
} SceneKind;

NpuResult *overlay_scene_new(SceneKind kind, guint32 seed);

/* Draws what npuoverlay draws, on a BGR frame of the scene's size. */
void overlay_draw_with_opencv(const NpuResult *result, guint8 *pixels);

G_END_DECLS
