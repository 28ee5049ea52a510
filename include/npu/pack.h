/* Packs: several models with their manifests, weights and labels in one file, as "gst-npu pack"
 * makes them. A pack is immutable and thread-safe, and owns all that it returns unless stated.
 * Only the library makes these structs, and it may add fields. */
#pragma once

#include <npu/model.h>

G_BEGIN_DECLS

typedef struct NpuPack NpuPack;

typedef struct {
  const gchar *name;
  NpuDirection direction;
  sima_ev_dtype dtype;
  guint rank;
  gint64 sizes[SIMA_EV_MAX_RANK]; /* NPU_FREE_SIZE for an axis that is not fixed */
  guint64 nbytes;                 /* in the device's form; 0 if an axis is free */
} NpuPackTensor;

typedef enum {
  NPU_SECTION_MANIFEST,
  NPU_SECTION_MODEL,
  NPU_SECTION_WEIGHTS,
  NPU_SECTION_LABELS,
  NPU_SECTION_DATA,
} NpuSectionType;

/* Sections of different models may share one file. The lists end in NULL. */
typedef struct {
  NpuSectionType type;
  const gchar *name;
  const gchar *file; /* its path in the archive */
  guint64 offset;    /* of its bytes in the pack */
  guint64 size;
  const gchar *sha256;
  const gchar *const *devices; /* that hold it; none if it stays on the host */
  const NpuPackTensor *const *tensors;
} NpuPackSection;

/* Each layer has a key and a value tensor of [batch, heads, sequence, head size]. */
typedef struct {
  guint max_batch_size;
  guint max_seq_len; /* 0 if it was not stated */
  sima_ev_dtype cache_dtype;
  guint cache_layers, cache_heads, cache_head_size;
  guint64 cache_bytes; /* at both limits */
} NpuPackLlm;

typedef struct {
  const gchar *name;
  const gchar *architecture;
  const gchar *engine;
  NpuCoreMode core_mode;
  const gchar *const *devices; /* that it is meant for */
  const NpuPackLlm *llm;       /* NULL unless it is a language model */
  const NpuPackSection *const *sections;
} NpuPackModel;

/* Reads and checks the index, and that every section is there. Contents are checked when used.
 * Returns: (transfer full) (nullable) */
NPU_API NpuPack *npu_pack_open(const gchar *path, GError **error);
NPU_API void npu_pack_free(NpuPack *pack);

NPU_API const gchar *npu_pack_get_name(const NpuPack *pack);
/* Returns: (array zero-terminated=1) */
NPU_API const NpuPackModel *const *npu_pack_get_models(const NpuPack *pack);
/* @name may be NULL if the pack holds one model. */
NPU_API const NpuPackModel *npu_pack_find_model(const NpuPack *pack, const gchar *name,
                                                GError **error);

/* Checks every section against its checksum. The error names the first that differs. */
NPU_API gboolean npu_pack_verify(const NpuPack *pack, GError **error);

/* Returns: (transfer full) (nullable): the checked bytes, uncopied */
NPU_API GBytes *npu_pack_read_section(const NpuPack *pack, const NpuPackSection *section,
                                      GError **error);

/* Verifies the pack, and writes its files into @folder, which is new or empty. */
NPU_API gboolean npu_pack_unpack(const NpuPack *pack, const gchar *folder, GError **error);

/* Verifies the pack, unpacks it into the user's cache, and creates the model with its settings.
 * npu_plan_load() does the same for a pipeline, given "PACK" or "PACK#MODEL".
 * Returns: (transfer full) (nullable) */
NPU_API NpuModel *npu_pack_new_model(const NpuPack *pack, const NpuPackModel *model,
                                     GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuPack, npu_pack_free)

G_END_DECLS
