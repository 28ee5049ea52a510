/* YOLOv8n as an accelerator has it, with int8 tiles in and out, on the emulator. */
#pragma once

#include <npu/plan.h>

#define EMULATED_CANDIDATES 100

/* Writes the heads that the emulator replays to @dump_path. */
NpuPlan *emulated_load(const gchar *dump_path, guint latency_ms);
