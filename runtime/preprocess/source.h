/* Reads the picture from a frame: scaled, and as levels of the model's channels. */
#pragma once

#include "runtime/kernels/preprocess.h"
#include "runtime/preprocess/geometry.h"

/* The most pixels that are read at a time. */
#define NPU_CHUNK 256

typedef struct NpuSource NpuSource;

/* For pictures of up to @width by @height, read by up to @n_threads at once. */
NpuSource *npu_source_new(const NpuPreprocessKernels *kernels, NpuColor color, NpuScaling scaling,
                          gint width, gint height, guint n_threads);
void npu_source_free(NpuSource *self);

/* Whether @image has a known format, a sane matrix, and planes that hold its rows. */
gboolean npu_source_check(const NpuImage *image, GError **error);

void npu_source_plan(NpuSource *self, const NpuImageFormat *format, const NpuGeometry *geometry);

/* Pixels @x (a multiple of NPU_CHUNK) to @x + @n of the picture's row @y. */
void npu_source_read(const NpuSource *self, guint thread, const NpuImage *image, gint x, gint y,
                     gint n, guint8 *const levels[3]);
