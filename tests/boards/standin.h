/* What the stand-ins for the makers' libraries share. They know nothing of our engines.
 *
 * A stand-in cannot run a compiled model. It looks for SHA256.ini in the folder STANDIN_MODELS,
 * named for the model's bytes, and takes any other file for a damaged one:
 *
 *   [model]           compute=detector, for the arithmetic of detector.onnx; keys of the maker's
 *   [input NAME]      shape (NHWC); values: a file of the floats that the input must be close to
 *   [output NAME]     shape; values: a file of the floats to give. Any other input gives zeros
 *
 * STANDIN_FAULT=CALL:STATUS:AFTER:COUNT makes COUNT calls of that name fail, after AFTER good ones.
 * The status "hang" never answers. STANDIN_LOG names a file that events are added to. */
#pragma once

#include <glib.h>

#define STANDIN_HANG G_MAXINT

/* The permissions of a buffer from heap-standin.c. */
#define STANDIN_CPU_IS_OUT 0600
#define STANDIN_CPU_IS_IN 0700

/* A caller that breaks the library's rules ends the process. */
#define require(condition, rule)                                                                   \
  G_STMT_START {                                                                                   \
    if (!(condition))                                                                              \
      g_error("stand-in: %s: %s", __func__, rule);                                                 \
  }                                                                                                \
  G_STMT_END

typedef struct {
  gchar *group;
  const gchar *name;
  guint rank, sizes[8];
  gsize count;
  gfloat scale; /* 0 if it is not quantised */
  gint zero_point;
  gfloat *values; /* nullable */
} StandinTensor;

typedef struct {
  GKeyFile *keys;
  StandinTensor tensors[2][16]; /* inputs, then outputs */
  guint n_tensors[2];
} StandinModel;

/* NULL for unknown bytes. A model is kept for as long as the process lives. */
const StandinModel *standin_find_model(gconstpointer bytes, gsize size);
/* 0 for an absent key. */
gint standin_get_number(const StandinModel *model, const gchar *group, const gchar *key);

/* The values of output @index, for those of the first input. */
gfloat *standin_compute(const StandinModel *model, const gfloat *input, guint index);
gint standin_quantise(const StandinTensor *tensor, gfloat value, gint lowest, gint highest);

/* The status that this call is to fail with, STANDIN_HANG, or 0. */
gint standin_get_fault(const gchar *call);
gint standin_get_setting(const gchar *variable, gint otherwise);
void standin_log(const gchar *format, ...) G_GNUC_PRINTF(1, 2);

/* Handles are never reused, so one that has been released is always caught. */
gpointer standin_new_handle(const gchar *kind, gsize size);
gboolean standin_is_live(gconstpointer handle, const gchar *kind);
void standin_release(gpointer handle);
