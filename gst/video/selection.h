/* The properties that say which frames, and which parts of them, npuprocesscvu works on. */
#pragma once

#include <gst/video/video.h>

#include "runtime/cascade/regions.h"

/* The ids of these properties are below this. */
#define NPU_PROP_AFTER_SELECTION 16

typedef struct {
  /* For the last frame, and only for the streaming thread. */
  GArray *regions;    /* NpuRegion, in the picture's pixels */
  NpuResult *earlier; /* what they refer to; may be NULL */
  guint64 n_frames;
  gboolean after_detector;

  /* Guarded by the element's object lock. */
  guint interval;
  gint operate_on;
  gchar *labels_text, *fixed_text;
  GStrv labels;
  GArray *fixed; /* NULL until @fixed_text has been read */
  guint min_size, slice_size;
  gdouble slice_overlap;
} NpuSelection;

void npu_selection_install_properties(GObjectClass *klass);
void npu_selection_init(NpuSelection *self);
void npu_selection_clear(NpuSelection *self);
void npu_selection_set_property(NpuSelection *self, GstElement *element, guint id,
                                const GValue *value, GParamSpec *pspec);
void npu_selection_get_property(NpuSelection *self, GstElement *element, guint id, GValue *value,
                                GParamSpec *pspec);

/* Sets @regions and @earlier for the next frame. */
gboolean npu_selection_choose(NpuSelection *self, GstElement *element, const GstVideoFrame *frame,
                              const GstVideoInfo *caps_info, GError **error);
