/* The pictures that a model is tried on. */
#pragma once

#include <glib.h>

/* Rows of RGB bytes, with no padding. g_free() frees it. */
typedef struct {
  gint width, height;
  guint8 pixels[];
} NpuPicture;

typedef enum {
  NPU_SCENE_BLANK,
  NPU_SCENE_THINGS,   /* a stop sign, a clock, and patches of pure colours */
  NPU_SCENE_PORTRAIT, /* a head and shoulders */
  NPU_N_SCENES,
} NpuScene;

/* The centres of two of the things, in fractions of the square that a scene is drawn in. */
#define NPU_SIGN_X 0.27f
#define NPU_SIGN_Y 0.3f
#define NPU_SIGN_RADIUS 0.215f
#define NPU_CLOCK_X 0.75f
#define NPU_CLOCK_Y 0.3f
/* The same for the portrait's face, and half of its height. */
#define NPU_FACE_X 0.5f
#define NPU_FACE_Y 0.39f
#define NPU_FACE_RADIUS 0.185f
/* The middle of the portrait's whole figure. */
#define NPU_PERSON_X 0.5f
#define NPU_PERSON_Y 0.55f

/* A black picture. */
NpuPicture *npu_picture_new(gint width, gint height);

/* Draws @scene in the square of @side pixels at the picture's bottom left. */
NpuPicture *npu_picture_draw(NpuScene scene, gint width, gint height, gint side);

/* A copy with its left and right swapped. */
NpuPicture *npu_picture_mirror(const NpuPicture *self);

/* A copy in which everything lies further to the right and further up. Edges are repeated. */
NpuPicture *npu_picture_shift(const NpuPicture *self, gint right, gint up);
