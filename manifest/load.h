/* More ways to make a plan. */
#pragma once

#include <npu/plan.h>

#include "manifest/yaml/document.h"
#include "runtime/base/private.h"

/* Plans the manifest in the @length bytes at @text (-1: up to its NUL). Messages call it @name, and
 * its relative paths start from @folder.
 * Returns: (transfer full) (nullable) */
NPU_PRIVATE NpuPlan *npu_plan_load_text(const gchar *text, gssize length, const gchar *name,
                                        const gchar *folder, GError **error);

/* npu_plan_load(), which on success also gives the manifest as it was read, if @document is not
 * NULL. That lists the files that it names, a downloaded model among them. */
NPU_PRIVATE NpuPlan *npu_plan_load_document(const gchar *path, NpuDocument **document,
                                            GError **error);

/* The same for a manifest that goes into a pack, which may set fewer options. With @any_device, its
 * devices may be absent from this machine. */
NPU_PRIVATE NpuPlan *npu_plan_load_to_pack(const gchar *path, gboolean any_device,
                                           NpuDocument **document, GError **error);

/* Every file that the plan was made from or will read, which no output may overwrite: the manifest
 * or pack, models and their weights, labels and so on. A compiled-in plan has none.
 * Returns: (transfer none) (array zero-terminated=1) */
const gchar *const *npu_plan_get_files(const NpuPlan *plan);

/* Whether the table changes with the frame's size: "resize: none" on a model of free size. Until
 * npu_plan_for_frame() is called, such a table is for a nominal frame. */
gboolean npu_plan_depends_on_frame(const NpuPlan *plan);

/* The plan for frames of this size, with the same stages: @plan itself if nothing would change.
 * Otherwise this asks the model again, which may run it once. The model and the labels are those
 * that @plan was made from, even if their files have since changed or gone.
 * Returns: (transfer full) (nullable) */
NPU_PRIVATE NpuPlan *npu_plan_for_frame(NpuPlan *plan, guint width, guint height, GError **error);

/* Fails for such a plan, of which no one table can be written down. */
gboolean npu_plan_check_fixed(const NpuPlan *plan, GError **error);

/* Whether @stage is a conversion that the planner fused away, and kept only for dumps. */
gboolean npu_plan_is_for_dumps(const NpuPlan *plan, const SimaPluginStageSpec *stage);

/* The planner's notes on settings that are allowed, but almost surely wrong.
 * Returns: (transfer container) (array zero-terminated=1) */
const gchar **npu_plan_list_warnings(const NpuPlan *plan);
