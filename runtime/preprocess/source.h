/* Where in a frame each row of the picture comes from, and how its colours are converted. */
#pragma once

#include "runtime/kernels/preprocess.h"
#include "runtime/preprocess/geometry.h"

typedef struct NpuSource NpuSource;

/* For pictures of up to @width by @height, read by up to @n_threads at once. */
NpuSource *npu_source_new(const NpuPreprocessKernels *kernels, NpuColor color, NpuScaling scaling,
                          gint width, gint height, guint n_threads);
void npu_source_free(NpuSource *self);

void npu_source_plan(NpuSource *self, const NpuImageFormat *format, const NpuGeometry *geometry);

/* Forgets what was kept of the last frame. */
void npu_source_begin_frame(NpuSource *self);

/* Three lines of the thread's, each of whole steps that hold the widest picture. */
gint16 *const *npu_source_get_samples(const NpuSource *self, guint thread);

/* Fills the input side of @row for the picture's row @y, until the thread's next call. */
void npu_source_get_row(const NpuSource *self, guint thread, const NpuImage *image, gint y,
                        NpuRow *row);
