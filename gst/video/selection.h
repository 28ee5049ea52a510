/* The properties that say which frames, and which parts of them, npuprocesscvu works on. */
#pragma once

#include <gst/video/video.h>

#include "gst/plugin/elapsed.h"
#include "gst/video/motion.h"
#include "runtime/cascade/regions.h"

/* The ids of these properties are below this. */
#define NPU_PROP_AFTER_SELECTION 16

typedef struct {
  /* For the last frame, and only for the streaming thread. */
  GArray *regions;    /* NpuRegion, in the picture's pixels */
  NpuResult *earlier; /* what they refer to; may be NULL */
  GArray *parents;    /* the detections with the chosen labels, run or not; NULL for the frame */
  GArray *carried;    /* the answers that go with it; may be NULL */
  gboolean passed;    /* it had regions to run, but the engine was busy */

  /* For the stream, and likewise. */
  guint64 n_frames;
  gboolean after_detector;
  GHashTable *answers;
  NpuMotion motion;
  NpuElapsed elapsed;
  guint64 reference_frame;
  gdouble reference_age; /* in seconds */

  /* Guarded by the element's object lock. */
  guint interval, track_interval;
  gdouble least_motion;
  guint refresh_ms;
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

/* Starts the count of frames again, and forgets all answers. */
void npu_selection_restart(NpuSelection *self);

/* Forgets the answers, which are about pictures of another kind than these @caps'. */
void npu_selection_set_caps(NpuSelection *self, const GstCaps *caps);

/* Sets the first group of members for the next frame. While the engine @is_busy, no region runs. */
gboolean npu_selection_choose(NpuSelection *self, GstElement *element, const GstVideoFrame *frame,
                              const GstVideoInfo *caps_info, gboolean is_busy, GError **error);
