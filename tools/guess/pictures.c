#include "tools/guess/pictures.h"

#include <math.h>
#include <string.h>

#define RGB_BYTES ((gsize)3)
#define BACKGROUND 114

typedef enum {
  END,
  BOX,     /* a centre, and half of each side */
  OVAL,    /* the same */
  BALL,    /* an oval that darkens towards its rim */
  OCTAGON, /* the same as a box */
  LINE,    /* two ends, and half of its width */
} Kind;

typedef struct {
  Kind kind;
  guint32 colour;
  gfloat x, y, a, b, width;
} Shape;

#define WHITE 0xf8f8f8
#define INK 0x181414
#define SKIN 0xe8b494
#define HAIR 0x38241c

/* A stroke of the sign's lettering, on a grid of hundredths from the sign's centre. */
#define STROKE(x1, y1, x2, y2)                                                                     \
  {                                                                                                \
    LINE, WHITE, NPU_SIGN_X + (x1) / 100.f, NPU_SIGN_Y + (y1) / 100.f, NPU_SIGN_X + (x2) / 100.f,  \
        NPU_SIGN_Y + (y2) / 100.f, 0.0095f                                                         \
  }
/* A stroke on the clock's face, between two distances from its centre in one direction. */
#define SPOKE(x, y, from, to)                                                                      \
  {                                                                                                \
    LINE, INK, NPU_CLOCK_X + (x) * (from), NPU_CLOCK_Y + (y) * (from), NPU_CLOCK_X + (x) * (to),   \
        NPU_CLOCK_Y + (y) * (to), 0.006f                                                           \
  }
#define HOURS(x, y) SPOKE(x, y, 0.115f, 0.145f), SPOKE(x, y, -0.115f, -0.145f)

/* clang-format off */
static const Shape things[] = {
    {BOX, 0x404448, NPU_SIGN_X, 0.55f, 0.012f, 0.15f},
    {OCTAGON, WHITE, NPU_SIGN_X, NPU_SIGN_Y, NPU_SIGN_RADIUS, NPU_SIGN_RADIUS},
    {OCTAGON, 0xc0202c, NPU_SIGN_X, NPU_SIGN_Y, 0.2f, 0.2f},
    STROKE(-11, -5, -14, -7), STROKE(-14, -7, -17, -4), STROKE(-17, -4, -11, 3),
    STROKE(-11, 3, -14, 7), STROKE(-14, 7, -17, 5),
    STROKE(-8, -7, -2, -7), STROKE(-5, -7, -5, 7),
    {OVAL, WHITE, NPU_SIGN_X + 0.04f, NPU_SIGN_Y, 0.04f, 0.08f},
    {OVAL, 0xc0202c, NPU_SIGN_X + 0.04f, NPU_SIGN_Y, 0.021f, 0.06f},
    STROKE(11, -7, 11, 7), STROKE(11, -7, 15, -7), STROKE(15, -7, 17, -3), STROKE(17, -3, 15, 1),
    STROKE(15, 1, 11, 1),
    {OVAL, INK, NPU_CLOCK_X, NPU_CLOCK_Y, 0.18f, 0.18f},
    {OVAL, WHITE, NPU_CLOCK_X, NPU_CLOCK_Y, 0.16f, 0.16f},
    HOURS(1, 0), HOURS(0.866f, 0.5f), HOURS(0.5f, 0.866f),
    HOURS(0, 1), HOURS(-0.866f, 0.5f), HOURS(-0.5f, 0.866f),
    SPOKE(0.866f, -0.5f, -0.02f, 0.11f), SPOKE(-0.8f, -0.6f, -0.02f, 0.075f),
    {BOX, 0x00ff00, 0.5f, 0.83f, 0.16f, 0.16f},
    {BOX, 0xffffff, 0.84f, 0.83f, 0.16f, 0.16f},
    {BOX, 0x0000ff, 0.16f, 0.83f, 0.16f, 0.16f},
    {END},
};

static const Shape portrait[] = {
    {BALL, 0x28406c, 0.5f, 0.86f, 0.29f, 0.24f},
    {BOX, 0x243a60, 0.5f, 0.92f, 0.2f, 0.08f},
    {LINE, 0x203458, 0.28f, 0.74f, 0.22f, 0.94f, 0.055f},
    {LINE, 0x203458, 0.72f, 0.74f, 0.78f, 0.94f, 0.055f},
    {OVAL, WHITE, 0.5f, 0.66f, 0.085f, 0.08f},
    {BALL, 0xc89474, 0.5f, 0.57f, 0.07f, 0.11f},
    {LINE, 0x902020, 0.5f, 0.71f, 0.5f, 0.92f, 0.018f},
    {BALL, HAIR, 0.5f, 0.29f, 0.17f, 0.19f},
    {BALL, SKIN, 0.35f, 0.38f, 0.025f, 0.045f},
    {BALL, SKIN, 0.65f, 0.38f, 0.025f, 0.045f},
    {BALL, SKIN, 0.5f, 0.375f, 0.148f, 0.2f},
    {BALL, HAIR, 0.49f, 0.18f, 0.13f, 0.06f},
    {OVAL, 0xc89478, 0.44f, 0.345f, 0.042f, 0.026f},
    {OVAL, 0xc89478, 0.56f, 0.345f, 0.042f, 0.026f},
    {OVAL, 0xe0d8d0, 0.44f, 0.35f, 0.028f, 0.011f},
    {OVAL, 0xe0d8d0, 0.56f, 0.35f, 0.028f, 0.011f},
    {OVAL, INK, 0.44f, 0.348f, 0.014f, 0.013f},
    {OVAL, INK, 0.56f, 0.348f, 0.014f, 0.013f},
    {LINE, HAIR, 0.405f, 0.315f, 0.47f, 0.312f, 0.007f},
    {LINE, HAIR, 0.595f, 0.315f, 0.53f, 0.312f, 0.007f},
    {LINE, 0xd49c80, 0.512f, 0.36f, 0.52f, 0.42f, 0.007f},
    {OVAL, 0xa87058, 0.5f, 0.435f, 0.03f, 0.01f},
    {OVAL, 0xb86058, 0.5f, 0.49f, 0.052f, 0.017f},
    {LINE, 0x602828, 0.455f, 0.488f, 0.545f, 0.488f, 0.003f},
    {END},
};
/* clang-format on */

NpuPicture *npu_picture_new(gint width, gint height) {
  NpuPicture *self = g_malloc0(sizeof *self + RGB_BYTES * width * height);

  self->width = width;
  self->height = height;
  return self;
}

/* How far the point lies inside the shape; negative outside it. */
static gfloat measure_depth(const Shape *shape, gfloat x, gfloat y) {
  gfloat across = x - shape->x, down = y - shape->y;

  if (shape->kind == LINE) {
    gfloat run = shape->a - shape->x, rise = shape->b - shape->y;
    gfloat along = (across * run + down * rise) / (run * run + rise * rise);

    along = CLAMP(along, 0, 1);
    return shape->width - hypotf(across - along * run, down - along * rise);
  }
  if (shape->kind == OVAL || shape->kind == BALL)
    return (1 - hypotf(across / shape->a, down / shape->b)) * MIN(shape->a, shape->b);

  gfloat depth = MIN(shape->a - fabsf(across), shape->b - fabsf(down));
  gfloat diagonal = shape->a - (fabsf(across) + fabsf(down)) / (gfloat)G_SQRT2;
  return shape->kind == OCTAGON ? MIN(depth, diagonal) : depth;
}

static void paint(guint8 *pixel, const Shape *shape, gfloat depth, gfloat side) {
  gfloat cover = CLAMP(depth * side + 0.5f, 0, 1);
  gfloat rim = shape->kind == BALL ? 1 - depth / MIN(shape->a, shape->b) : 0;
  gfloat light = 1 - 0.3f * rim * rim * rim;

  for (guint i = 0; i < RGB_BYTES; i++)
    pixel[i] = (guint8)lroundf(pixel[i] * (1 - cover) +
                               (shape->colour >> (16 - 8 * i) & 0xff) * light * cover);
}

static void draw_shape(NpuPicture *self, const Shape *shape, gint side) {
  gboolean line = shape->kind == LINE;
  gfloat left = line ? MIN(shape->x, shape->a) - shape->width : shape->x - shape->a;
  gfloat right = line ? MAX(shape->x, shape->a) + shape->width : shape->x + shape->a;
  gfloat top = line ? MIN(shape->y, shape->b) - shape->width : shape->y - shape->b;
  gfloat bottom = line ? MAX(shape->y, shape->b) + shape->width : shape->y + shape->b;

  for (gint y = MAX((gint)(top * side), 0); y < MIN((gint)(bottom * side) + 1, side); y++) {
    guint8 *row = self->pixels + RGB_BYTES * self->width * (self->height - side + y);

    for (gint x = MAX((gint)(left * side), 0); x < MIN((gint)(right * side) + 1, side); x++)
      paint(row + RGB_BYTES * x, shape, measure_depth(shape, (x + 0.5f) / side, (y + 0.5f) / side),
            (gfloat)side);
  }
}

NpuPicture *npu_picture_draw(NpuScene scene, gint width, gint height, gint side) {
  static const Shape nothing = {END};
  static const Shape *const scenes[NPU_N_SCENES] = {&nothing, things, portrait};
  NpuPicture *self = npu_picture_new(width, height);

  memset(self->pixels, BACKGROUND, RGB_BYTES * width * height);
  for (const Shape *shape = scenes[scene]; shape->kind != END; shape++)
    draw_shape(self, shape, side);
  return self;
}

NpuPicture *npu_picture_mirror(const NpuPicture *self) {
  NpuPicture *copy = npu_picture_new(self->width, self->height);

  for (gsize y = 0; y < (gsize)self->height; y++) {
    for (gsize x = 0; x < (gsize)self->width; x++)
      memcpy(copy->pixels + RGB_BYTES * (y * self->width + x),
             self->pixels + RGB_BYTES * ((y + 1) * self->width - 1 - x), RGB_BYTES);
  }
  return copy;
}

NpuPicture *npu_picture_shift(const NpuPicture *self, gint right, gint up) {
  NpuPicture *copy = npu_picture_new(self->width, self->height);
  gsize stride = RGB_BYTES * self->width;

  right = MIN(right, self->width);
  for (gint y = 0; y < self->height; y++) {
    const guint8 *from = self->pixels + stride * MIN(y + up, self->height - 1);
    guint8 *to = copy->pixels + stride * y;

    for (gint x = 0; x < right; x++)
      memcpy(to + RGB_BYTES * x, from, RGB_BYTES);
    memcpy(to + RGB_BYTES * right, from, stride - RGB_BYTES * right);
  }
  return copy;
}
