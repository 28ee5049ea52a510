/* Finding an element's row in a stage table. */
#pragma once

#include <gst/gst.h>
#include <npu/stage-abi.h>

typedef struct {
  const gchar *element_name;
  const gchar *factory_name;
  const gchar *stage_id;    /* the property, or NULL */
  const gchar *upstream_id; /* the stage that feeds the pad "sink", or NULL */
  gboolean has_video;       /* whether that pad receives video */
} NpuRowQuery;

/* By the stage id (as a logical id, then as an element name), then by the element's name, then as
 * the one row that fits best. */
const SimaPluginStageSpec *npu_row_find(const NpuStageTable *table, const NpuRowQuery *query,
                                        GError **error);
