/* Running one element, or a short chain, in the caller's thread. */
#pragma once

#include <gst/check/gstharness.h>
#include <npu/stage-abi.h>

/* Around the element that runs the one row of @table, which must outlive it. */
GstHarness *harness_new_for_table(const NpuStageTable *table);

/* A read-only buffer over memory that the caller keeps. */
GstBuffer *harness_wrap(gconstpointer data, gsize size);

/* Takes @input, and gives what comes out for it. Ends the program if nothing does. */
GstBuffer *harness_pass(GstHarness *harness, GstBuffer *input);
