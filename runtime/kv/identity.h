/* What ties a dump to its model: a digest of the model's file and of its external weights. */
#pragma once

#include <glib.h>

#define NPU_KV_DIGEST_SIZE 32

typedef struct NpuKvIdentity NpuKvIdentity;

/* Notes which files the model at @path (nullable) has now, without reading its weights. */
NpuKvIdentity *npu_kv_identity_new(const gchar *path);
void npu_kv_identity_free(NpuKvIdentity *identity);

/* Reads the files the first time. NULL if they cannot be read, or are no longer those noted. */
const guint8 *npu_kv_identity_get_digest(NpuKvIdentity *identity, GError **error);
