/* The options of the engine, of LiteRT's parts, and of delegates. */
#pragma once

#include "litert/library.h"

NpuOptionKind npu_litert_get_option_kind(const NpuEngineConfig *config, const NpuOption *option);
gboolean npu_litert_check_options(const NpuEngineConfig *config, GError **error);

/* Gives LiteRT's parts their options, which have been checked. */
gboolean npu_litert_add_options(LiteRtOptions *options, const NpuEngineConfig *config,
                                guint n_threads, GError **error);
