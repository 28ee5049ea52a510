/* The base class of every element that runs a row of a stage table. It finds the row, negotiates,
 * gathers one frame from each sink pad, and leaves the subclass one call into the runtime. */
#pragma once

#include "gst/stage/caps.h"
#include "gst/stage/input.h"
#include "gst/stage/outlet.h"
#include "gst/stage/plan-source.h"

#define GST_TYPE_NPU_STAGE (gst_npu_stage_get_type())
#define GST_NPU_STAGE(object) ((GstNpuStage *)(object))
#define GST_NPU_STAGE_CLASS(klass) ((GstNpuStageClass *)(klass))
#define GST_NPU_STAGE_GET_CLASS(object) GST_NPU_STAGE_CLASS(G_OBJECT_GET_CLASS(object))

typedef struct {
  GstElement element;
  GstPad *srcpad;

  /* A subclass reads these in its virtual functions, which run under the stream lock. */
  NpuPlan *plan;
  const SimaPluginStageSpec *row;
  GstCaps *source; /* the video that the input is or came from, or NULL */

  /* A subclass that finishes frames later sets these. The base class then sends events through the
   * outlet, and frees it. */
  NpuOutlet *outlet;
  gint frames_held; /* atomic */

  /* Atomic. When set, upstream never waits: another thread runs the stage, and of two frames that
   * wait for it the older is dropped. */
  gint leaky;

  /* Set by a subclass that can do without the preprocess meta that its row requires. */
  gboolean has_own_meta;

  /*< private >*/
  GMutex stream_lock;
  NpuInlet *inlets[SIMA_EV_MAX_IO]; /* by pad; written under both locks, as is @pool */
  NpuBufferPool *pool;
  NpuWire wire;
  NpuBuffer *defaults;
  gulong output_probe; /* once downstream has been NNStreamer */
  gboolean negotiated;
  gboolean failed; /* and said so; nothing new has come since */
  gboolean ended;  /* EOS has been sent */
  GQueue pending;  /* events that wait for the caps */

  gint scheduled;         /* atomic: a pool's thread has been called to run the stage */
  GstQuery *plain_answer; /* downstream's allocation, if only metas; for the thread of "sink" */

  /* Guarded by the object lock. */
  NpuPlanSource plan_source;
  gchar *stage_id;
  guint max_buffers;
  NpuMemoryKind memory;
  gboolean flushing;
  guint64 n_frames, n_dropped;
  GstClockTime busy_time;
} GstNpuStage;

typedef struct {
  GstElementClass parent_class;

  gboolean (*can_run)(const SimaPluginStageSpec *row);

  /* Prepares to run the row. close() follows even if this fails. */
  gboolean (*open)(GstNpuStage *stage, GError **error);
  void (*close)(GstNpuStage *stage);

  /* The row or the source has changed: gives the output's caps. The default is the row's tensors.
   */
  GstCaps *(*negotiate)(GstNpuStage *stage, GError **error);

  /* Takes @input. Gives the buffer to push, unless that goes through the outlet. A failure other
   * than the flow's own sets @error. Only a stage with no outputs sees a skipped frame. */
  GstFlowReturn (*process)(GstNpuStage *stage, NpuStageInput *input, GstBuffer **output,
                           GError **error);

  /* Optional: the frames that follow have nothing to do with those before. */
  void (*flush)(GstNpuStage *stage);

  /* Optional: the stream is over for good, so a request must not outlast this call. */
  void (*abort)(GstNpuStage *stage);

  /* Optional: adds fields to "stats", under the object lock. */
  void (*add_stats)(GstNpuStage *stage, GstStructure *stats);
} GstNpuStageClass;

GType gst_npu_stage_get_type(void);

/* For class_init: adds the pads' templates, and the element's description. */
void gst_npu_stage_class_describe(GstNpuStageClass *klass, const gchar *sink_caps,
                                  const gchar *src_caps, const gchar *long_name,
                                  const gchar *description);

/* Waits for memory for the row's outputs. It has the times and the source of @input. */
GstFlowReturn gst_npu_stage_acquire(GstNpuStage *stage, const NpuStageInput *input,
                                    NpuWireBuffer *output, GError **error);

/* Counts a frame in the statistics, and gives its time. From any thread. */
GstClockTime gst_npu_stage_count_frame(GstNpuStage *stage, GstClockTime started);

/* Counts a frame that gets no results for want of time, and posts a QoS message. */
void gst_npu_stage_count_drop(GstNpuStage *stage, GstBuffer *buffer);

/* Whether a frame sent now would have to wait for a stage downstream. */
gboolean gst_npu_stage_would_wait(GstNpuStage *stage);
