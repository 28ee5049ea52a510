/* Builds a stage table from names: it places tensors in segments, binds inputs, numbers pads and
 * interns strings. The same calls always give the same table. Arguments are copied.
 *
 * Add the stages in order, each as: begin, segments, inputs, outputs, order, end. Descriptors are
 * valid; their per-axis addresses are read, and their storage's address and offset are not. An
 * origin is the caller's tag for where a thing was written. */
#pragma once

#include <npu/model.h>
#include <npu/plan.h>

#include "manifest/table/check.h"
#include "runtime/base/private.h"

typedef struct NpuBuilder NpuBuilder;

/* A segment need be declared only to change a default. */
typedef struct {
  const gchar *name;
  guint64 size;                /* 0: as far as its tensors reach, or the rest of what it views */
  SimaPluginDeviceKind device; /* UNKNOWN: MLA for what a model writes, else CPU */
  const gchar *source_stage;   /* for an input that views an earlier stage's segment */
  const gchar *source_segment;
  guint64 source_offset;
  gconstpointer origin;
} NpuSegmentDraft;

typedef struct {
  const gchar *name;               /* a fed input's default is its source's */
  const gchar *engine_name;        /* NULL: @name */
  const sima_ev_tensor_desc *desc; /* a fed input's default is its source's */
  const gchar *segment;            /* NULL: one of its own, or a view of its source's */
  /* Unless @has_offset, it follows the segment's other tensors. A fed input's offset counts from
   * the start of its source tensor, and is 0 by default. */
  gboolean has_offset;
  guint64 offset;
  gconstpointer origin;

  /* For an input. */
  const gchar *source_stage; /* NULL for bytes from outside the table */
  const gchar *source_tensor;
  gboolean has_pad; /* if not, each source has a pad, in their order, and so have constants */
  guint pad;
  gboolean optional;
  gconstpointer value; /* a constant's bytes, which make it optional */

  /* For an output. */
  const gchar *cm_name; /* NULL: @name */
  gboolean varies;
} NpuTensorDraft;

NPU_PRIVATE NpuBuilder *npu_builder_new(const gchar *name);
NPU_PRIVATE void npu_builder_free(NpuBuilder *self);

/* @element is NULL for the kernel's own. Returns the row, with its payload's defaults. Until the
 * stage ends, the caller may set its element name, required meta and payload. */
NPU_PRIVATE SimaPluginStageSpec *npu_builder_begin_stage(NpuBuilder *self, const gchar *id,
                                                         const gchar *kernel, const gchar *element,
                                                         gconstpointer origin, GError **error);
NPU_PRIVATE gboolean npu_builder_add_segment(NpuBuilder *self, NpuDirection direction,
                                             const NpuSegmentDraft *draft, GError **error);
NPU_PRIVATE gboolean npu_builder_add_input(NpuBuilder *self, const NpuTensorDraft *draft,
                                           GError **error);
NPU_PRIVATE gboolean npu_builder_add_output(NpuBuilder *self, const NpuTensorDraft *draft,
                                            GError **error);
/* Gives the output its turn. With no such call, outputs are published as they were added. */
gboolean npu_builder_publish(NpuBuilder *self, const gchar *output, GError **error);
NPU_PRIVATE void npu_builder_end_stage(NpuBuilder *self);

/* The stages that have ended, unchecked. */
const NpuStageTable *npu_builder_get_table(const NpuBuilder *self);

/* The output @tensor of the ended stage @stage, which is also stored in @source. */
const SimaPluginLogicalTensor *npu_builder_find_output(const NpuBuilder *self, const gchar *stage,
                                                       const gchar *tensor,
                                                       const SimaPluginStageSpec **source,
                                                       GError **error);

/* Records what was detected or chosen for stage @id, which npu_plan_describe() shows. */
void npu_builder_note(NpuBuilder *self, const gchar *id, const gchar *format, ...)
    G_GNUC_PRINTF(3, 4);

/* @origin is the faulty part's, else its stage's, else NULL. */
typedef void (*NpuOriginFaultFunc)(gconstpointer origin, const gchar *message, gpointer data);

/* Checks the table. Faults go to @func if there is one, and always to @error.
 * Returns: (transfer full) (nullable) */
NPU_PRIVATE NpuPlan *npu_builder_finish(NpuBuilder *self, NpuOriginFaultFunc func, gpointer data,
                                        GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuBuilder, npu_builder_free)
