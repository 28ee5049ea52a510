#pragma once

typedef struct {
  int unused;
} NpuPreprocessKernels;
