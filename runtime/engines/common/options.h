/* The options that an engine passes on to its maker's library. Some of the makers' own write files,
 * load libraries or take pointers, so only those that are listed pass. */
#pragma once

#include <npu/engine.h>

/* Keys are separated by spaces, and are written without @prefix. */
typedef struct {
  const gchar *prefix;
  const gchar *settings;
  const gchar *locals; /* nullable: those that name a library, or a path to read */
} NpuMakerOptions;

/* @lists ends with one that has no prefix. A key that the user has named in NPU_TRUSTED_OPTIONS is
 * local. */
NpuOptionKind npu_maker_get_option_kind(const NpuMakerOptions *lists, const gchar *key);

/* Fails if @key is unknown, with a hint that gives the keys of the list with the longest prefix
 * that fits. */
gboolean npu_maker_check_option(const NpuMakerOptions *lists, const gchar *engine, const gchar *key,
                                GError **error);
