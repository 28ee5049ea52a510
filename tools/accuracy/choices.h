/* The settings that "tune" tries, a question at a time. */
#pragma once

#include "tools/guess/usual.h"

typedef SimaPluginProcessCvuStagePayload Setting;

typedef struct {
  const gchar *name;
  const gchar *keys[4]; /* the manifest's keys that it is about, then NULL */
  /* Appends variations of @current to @settings. The first is as in @usual, if that can be. */
  void (*vary)(const Setting *current, const NpuUsual *usual, GArray *settings);
  gchar *(*describe)(const Setting *setting);
  gdouble slack; /* without labels, the part of the best score that a gap must pass */
} Question;

/* In the order of how much a wrong answer costs. The last has no name. */
extern const Question questions[];

/* Whether the two give the model the same input, or nearly. */
gboolean settings_are_alike(const Setting *a, const Setting *b);
