/* YOLOv8 heads that hold known objects, in as many copies as it takes to pass the cache. */
#pragma once

#include <gst/gst.h>

#include "runtime/decode/decoder.h"
#include "runtime/result/result.h"

enum {
  SCENE_CLASSES = 80,
  SCENE_MAX_HEADS = 6,
};

typedef struct {
  SimaPluginBoxDecodeStagePayload payload;
  guint n_heads;
  sima_ev_tensor_desc descs[SCENE_MAX_HEADS];
  gsize nbytes; /* of one copy: the heads, back to back */
  guint copies;
  guint8 *data;
} Scene;

/* One float head, [1,84,cells], with @per_object candidates jittered around each object. */
Scene scene_new_decoded(guint side, guint objects, guint per_object, gfloat least_score);
/* Six raw heads in the tiles of SiMa's YOLOv8n packs, with 10 candidates for each of 10 objects. */
Scene scene_new_tiled(guint32 dtype);
/* Room for one copy of @tiled's heads as dense floats. */
Scene scene_new_unpacked(const Scene *tiled);
void scene_clear(Scene *self);

const guint8 *scene_get(const Scene *self, guint turn);
/* The same bytes, not copied. */
GstBuffer *scene_wrap(const Scene *self, guint turn);
NpuDecoder *scene_new_decoder(const Scene *self);
NpuResult *scene_decode(const Scene *self, NpuDecoder *decoder, guint turn);
/* The floor: only reads a copy of the scene @data. */
void scene_read(gpointer data, guint turn);
