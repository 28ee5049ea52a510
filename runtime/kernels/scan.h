#pragma once

typedef struct {
  int unused;
} NpuScanKernels;
