#pragma once

typedef struct {
  int unused;
} NpuConvertKernels;
