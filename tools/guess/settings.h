/* Reading the settings that exporters write. A value that is absent or unsound states nothing. */
#pragma once

#include "manifest/yaml/value.h"
#include "tools/guess/draft.h"

typedef struct {
  const gchar *pattern; /* for g_pattern_match_simple(); NULL ends a list */
  const gchar *value;
} NpuRule;

/* The value of the first rule that matches @text, which may be NULL; or NULL. */
const gchar *npu_rules_apply(const NpuRule *rules, const gchar *text);

/* The JSON object in the file @name beside the model, or NULL. @path may be NULL. */
NpuDocument *npu_settings_open(NpuDraft *draft, const gchar *name, const gchar **path);

/* The text of @map's @key, or NULL if that is absent or null. */
const gchar *npu_settings_get_text(const NpuNode *map, const gchar *key);
gboolean npu_settings_get_flag(const NpuNode *map, const gchar *key, gboolean otherwise);
/* A picture's width or height, or 0. */
guint npu_settings_read_side(const NpuNode *node);
/* One number for all three channels, or one for each. */
gboolean npu_settings_read_three(const NpuNode *node, gdouble least, gfloat values[3]);

/* Gives the draft a size for its free axes, unless a side is 0. */
gboolean npu_draft_set_size(NpuDraft *self, guint height, guint width, const gchar *why);
/* Sets the colour, unless the input has one channel. */
void npu_draft_set_color(NpuDraft *self, NpuColor color, const gchar *why);
/* A crop would hide the frame's edges from any model but one that judges the whole picture. */
gboolean npu_draft_may_crop(const NpuDraft *self);
