/* Hand-made model outputs for the decoder's tests. */
#pragma once

#include "runtime/decode/decoder.h"
#include "runtime/result/result.h"
#include "runtime/tensor/tensor.h"
#include "tests/support/support.h"

typedef struct {
  SimaPluginBoxDecodeStagePayload payload;
  NpuDecodeLimits limits;
  guint count;
  sima_ev_tensor_desc descs[SIMA_EV_MAX_IO];
  const gchar *names[SIMA_EV_MAX_IO];
  gpointer data[SIMA_EV_MAX_IO];
} Heads;

Heads heads_new(const gchar *type, guint width, guint height);
void heads_clear(Heads *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Heads, heads_clear)

/* Adds dense float zeros. @sizes ends with 0. */
gfloat *heads_add_shape(Heads *self, const gchar *name, const gchar *axes, const gint64 *sizes);
#define heads_add(self, name, ...) heads_add_shape(self, name, NULL, (gint64[]){__VA_ARGS__, 0})

NpuDecoder *heads_decoder(const Heads *self);
NpuResult *heads_decode(const Heads *self, const NpuPreprocessMeta *meta);
/* The message with which the heads are refused. */
gchar *heads_refusal(const Heads *self);

void assert_detection(const NpuResult *result, guint index, gint class_id, gfloat score,
                      NpuBox box);
