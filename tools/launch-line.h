/* A stage table as the arguments of gst-launch-1.0, quoted for a POSIX shell. */
#pragma once

#include <npu/stage-abi.h>

#include "tools/media/input.h"

typedef struct {
  const gchar *manifest;
  GPtrArray *inputs; /* an Input for each open input; NULL for test patterns and zeros */
  gchar **outputs;   /* a file for each open output; NULL prints results and drops tensors */
  gboolean bare;     /* no sources and no sinks */
} LaunchEnds;

/* The video and the other pads that no stage feeds, and the stages that feed none. */
void launch_count_ends(const NpuStageTable *table, guint *inputs, guint *outputs);

/* Appends " NAME=VALUE". */
gboolean launch_append_property(GString *text, const gchar *name, const gchar *value,
                                GError **error);

gchar *launch_line_new(const NpuStageTable *table, const LaunchEnds *ends, GError **error);
