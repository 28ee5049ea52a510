/* The base class of every element that runs a row of a stage table. It finds the row, negotiates,
 * and takes each frame from its chain function through the subclass's process() to a push. */
#pragma once

#include "gst/stage/caps.h"
#include "gst/stage/gate.h"
#include "gst/stage/join.h"
#include "gst/stage/plan-source.h"
#include "gst/stage/report.h"

#define GST_TYPE_NPU_STAGE (gst_npu_stage_get_type())
#define GST_NPU_STAGE(object) ((GstNpuStage *)(object))
#define GST_NPU_STAGE_CLASS(klass) ((GstNpuStageClass *)(klass))
#define GST_NPU_STAGE_GET_CLASS(object) GST_NPU_STAGE_CLASS(G_OBJECT_GET_CLASS(object))

/* One thread at a time streams: upstream's, or the gate's. It owns all that is not marked. */
typedef struct {
  GstElement element;
  GstPad *sinkpad, *srcpad;
  NpuGate gate;
  NpuInput input;
  NpuPlan *plan;
  const SimaPluginStageSpec *row;
  GstCaps *source;         /* the video or sound that the input is or came from, or NULL */
  gboolean gated_upstream; /* set by a bin that applies the policy itself */

  /* A subclass sets these. */
  NpuPadQueue *queue;    /* if it finishes frames later; all output then goes through this */
  gint frames_held;      /* atomic: how many more frames upstream is asked to allocate */
  gboolean has_own_meta; /* it can do without the preprocess meta that its row requires */
  gboolean transposed;   /* the model sees the frame with its width and height exchanged */
  gboolean negotiated;   /* cleared to negotiate again before the next frame */

  /*< private >*/
  NpuJoin *join;
  NpuTensorsInfo output;
  GstEvent *plan_event;   /* the last from upstream */
  gboolean plan_is_new;   /* it came after the last caps */
  gboolean failed;        /* to negotiate, and said so; nothing new has come since */
  gint feeds_nnstreamer;  /* atomic: downstream has had those caps */
  GQueue pending;         /* events that wait for the caps */
  GstQuery *plain_answer; /* downstream's allocation, if it was only metas */

  /* Guarded by the object lock. The streaming thread may read @pool without it. */
  NpuPlanSource plan_source;
  NpuBufferPool *pool;
  gchar *stage_id;
  guint max_buffers;
  NpuMemoryKind memory;
  gboolean flushing;
  guint64 n_frames, n_dropped;
  GstClockTime busy_time, latency;
} GstNpuStage;

typedef struct {
  GstElementClass parent_class;

  /* Prepares to run the row. close() follows even if this fails. */
  gboolean (*open)(GstNpuStage *stage, GError **error);
  void (*close)(GstNpuStage *stage);

  /* Gives the output's caps, when the row or the source is new. The default is the row's tensors.
   */
  GstCaps *(*negotiate)(GstNpuStage *stage, GError **error);

  /* Takes @input, and may give a buffer to send. A failure other than the flow's own sets @error.
   * Only a stage with no outputs sees a skipped frame. */
  GstFlowReturn (*process)(GstNpuStage *stage, NpuInputFrame *input, GstBuffer **output,
                           GError **error);

  /* Optional: sees each serialized event before the base class does. */
  void (*event)(GstNpuStage *stage, GstEvent *event);

  /* Optional: adds fields to "stats", under the object lock. */
  void (*add_stats)(GstNpuStage *stage, GstStructure *stats);
} GstNpuStageClass;

GType gst_npu_stage_get_type(void);

/* For class_init: adds the pads' templates, and the element's description. */
void gst_npu_stage_class_describe(GstNpuStageClass *klass, const gchar *sink_caps,
                                  const gchar *src_caps, const gchar *long_name,
                                  const gchar *description);

/* Waits for memory for the row's outputs. It has the times and the source of @input. */
GstFlowReturn gst_npu_stage_acquire(GstNpuStage *stage, const NpuInputFrame *input,
                                    NpuOutputFrame *output, GError **error);

/* Takes @buffer, and pushes it on the source pad at once. */
GstFlowReturn gst_npu_stage_push(GstNpuStage *stage, GstBuffer *buffer);

/* Says how long the stage holds a frame back. From any thread. */
void gst_npu_stage_set_latency(GstNpuStage *stage, GstClockTime latency);

/* Counts a frame in the statistics, and gives its time. From any thread, as is the next. */
GstClockTime gst_npu_stage_count_frame(GstNpuStage *stage, GstClockTime started);

/* Counts a frame that gets no results, logs the @reason, and posts a QoS message. */
void gst_npu_stage_count_drop(GstNpuStage *stage, GstBuffer *buffer, const gchar *reason);
