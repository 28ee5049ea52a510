/* YOLOv8n as an accelerator has it, with int8 tiles in and out, on the emulator. */
#pragma once

#include <npu/plan.h>

#define EMULATED_CANDIDATES 100

/* Writes the heads that the emulator replays to @dump_path. The first gives the text of a manifest
 * for that file's folder. */
gchar *emulated_describe(const gchar *dump_path, guint latency_ms);
NpuPlan *emulated_load(const gchar *dump_path, guint latency_ms);
