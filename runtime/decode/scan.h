/* The one scan: finds a field's high values by their stored bits, where they lie. */
#pragma once

#include "runtime/decode/head.h"
#include "runtime/kernels/scan.h"

typedef struct NpuScan NpuScan;

typedef struct {
  guint cell;
  guint channel; /* from the field's first */
} NpuHit;

/* @field's head is prepared, and has values of at most four bytes. */
NpuScan *npu_scan_new(const NpuField *field, const NpuScanKernels *kernels);
void npu_scan_free(NpuScan *self);

/* Fills @hits with every value of the current frame that is at least @bound. Some lower values and
 * NaNs may be among them, so the caller reads each, and what it then does cannot depend on how the
 * head is stored. */
void npu_scan_run(NpuScan *self, gdouble bound, GArray *hits);
