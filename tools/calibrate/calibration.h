/* Makes an int8, tiled contract on the emulator from a manifest and its model's own values. */
#pragma once

#include <npu/plan.h>

#include "runtime/base/private.h"

typedef struct NpuCalibration NpuCalibration;

/* @heads names the tensors that the device is to give, and ends in NULL. If it is NULL, a detector
 * is cut ahead of its decode arithmetic. */
NpuCalibration *npu_calibration_new(const gchar *manifest, const gchar *const *heads,
                                    GError **error);
void npu_calibration_free(NpuCalibration *self);

/* What to run the samples through: it ends in the heads, not yet quantised.
 * Returns: (transfer none) */
NpuPlan *npu_calibration_get_plan(const NpuCalibration *self);

/* Takes that plan's output for one frame. */
gboolean npu_calibration_add_frame(NpuCalibration *self, gconstpointer data, gsize size,
                                   GError **error);

/* The new manifest. Its paths are absolute. */
gchar *npu_calibration_finish(const NpuCalibration *self, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuCalibration, npu_calibration_free)
