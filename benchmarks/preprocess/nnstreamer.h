/* NNStreamer's chain. It makes the whole tensor, with a black border, in a buffer of its own. */
#pragma once

#include "benchmarks/preprocess/gstreamer.h"

/* A harness for feed_frame(), or NULL if NNStreamer is not installed. */
GstHarness *nnstreamer_chain_new(const Work *work);
