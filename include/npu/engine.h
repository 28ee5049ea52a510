/* The interface of an engine: a module, libnpu-engine-NAME.so, that exports npu_engine_get().
 *
 * An engine only runs requests in its own form. The runtime does the queueing, the threads, the
 * sharing and the conversions. Reserved fields are zero; a config and a request may gain fields at
 * their end. */
#pragma once

#include <npu/model.h>

G_BEGIN_DECLS

#define NPU_ENGINE_ABI_VERSION 1

typedef struct {
  const gchar *name;
  /* The engine's own form, with no address. One with free sizes is dense. */
  sima_ev_tensor_desc desc;
  const gchar *axis_names[SIMA_EV_MAX_RANK]; /* of free axes; may be NULL */
  /* An output whose rank, and perhaps type, only a run can tell. @desc then has one free axis, and
   * its axis_semantics are those that it would have with rank 4. */
  gboolean any_shape;
  guint64 reserved[2];
} NpuEngineTensor;

/* One side of a stage. Each tensor's storage offset is its place in a frame of a dump. */
typedef struct {
  const NpuEngineTensor *tensors;
  guint n_tensors;
  guint64 frame_bytes;
  guint64 reserved[2];
} NpuEngineContract;

/* Valid during the call that it is given to. */
typedef struct {
  const gchar *path;   /* NULL for a stage that names no file */
  const gchar *device; /* one that the engine listed */
  const NpuOption *options;
  guint n_options;
  /* NULL, or the tensors to give in place of the model's outputs, then NULL. */
  const gchar *const *outputs;
  /* By NpuDirection. Empty without a stage, or without NPU_ENGINE_TAKES_CONTRACT. */
  NpuEngineContract contract[2];
} NpuEngineConfig;

/* Where an engine describes a model. Both functions copy what they are given. */
typedef struct NpuModelInfo NpuModelInfo;

NPU_API void npu_model_info_add_tensor(NpuModelInfo *info, NpuDirection direction,
                                       const NpuEngineTensor *tensor);
NPU_API void npu_model_info_add_metadata(NpuModelInfo *info, const gchar *key, const gchar *value);

typedef struct {
  const gchar *name;
  /* In the engine's own form, with every size fixed, a host address and no storage offset. An
   * output with no address has none of that: the engine gives it to deliver(). */
  sima_ev_tensor_desc desc;
  gint fd; /* the memfd or dma-buf that holds it, or -1 */
  guint64 fd_offset;
  guint64 reserved[4];
} NpuEngineBinding;

typedef struct NpuEngineRequest NpuEngineRequest;
struct NpuEngineRequest {
  guint lane;
  guint64 serial;                 /* counts from 0, in the order that requests leave the queue */
  const NpuEngineBinding *inputs; /* all of them, in any order */
  guint n_inputs;
  const NpuEngineBinding *outputs; /* those that are wanted, in any order */
  guint n_outputs;
  /* Copies output @index from the engine's own dense host memory. */
  gboolean (*deliver)(const NpuEngineRequest *request, guint index,
                      const sima_ev_tensor_desc *tensor, GError **error);
};

typedef enum {
  /* The engine's own form is the stage's, so it is told the contract. */
  NPU_ENGINE_TAKES_CONTRACT = 1 << 0,
} NpuEngineFlags;

/* With no @name, @description says why some device cannot be had. Returns FALSE once the caller has
 * found what it wants, so that the engine need not wake the drivers of the rest. */
typedef gboolean (*NpuEngineDeviceFunc)(const gchar *name, const gchar *description, gpointer data);

/* Errors are in the NPU_ERROR domain; the runtime adds the model's path. Any thread may call. */
typedef struct {
  guint abi_version; /* NPU_ENGINE_ABI_VERSION */
  const gchar *name;
  guint flags;
  guint alignment; /* that tensors' addresses need: a power of two up to 64, or 0 for natural */

  /* Nullable. How well the engine suits a file when none is named: the highest wins, 0 never. */
  guint (*rate_file)(const gchar *path);
  /* Calls @add for each device, the default first. Fails if the engine's library is missing. */
  gboolean (*list_devices)(NpuEngineDeviceFunc add, gpointer data, GError **error);
  /* Checks the options and describes the model, as cheaply as it can. */
  gboolean (*describe)(const NpuEngineConfig *config, NpuModelInfo *info, GError **error);

  /* Makes a loaded copy on which @n_lanes requests can run at once, each with @n_threads threads.
   * An engine whose device has its own queue changes @n_lanes to that queue's depth. */
  gpointer (*load)(const NpuEngineConfig *config, guint n_threads, guint *n_lanes, GError **error);
  /* Runs one request to its end. A lane has one request at a time. */
  gboolean (*run)(gpointer copy, const NpuEngineRequest *request, GError **error);
  /* Nullable; must not block. While it is on, run() on @lane should fail as soon as it can. */
  void (*set_interrupted)(gpointer copy, guint lane, gboolean interrupted);
  /* No request is running. */
  void (*unload)(gpointer copy);
  /* Nullable. What the device has left to the CPU, such as "3 of 90 operators (2 Resize, 1 TopK)";
   * NULL if nothing. The copy keeps the text. */
  const gchar *(*get_fallback)(gpointer copy);

  gpointer reserved[7];
} NpuEngine;

/* What a module defines. The engine lives as long as the process. */
NPU_API const NpuEngine *npu_engine_get(void);

/* Opens a maker's library for good, and gives its dlopen() handle. It looks in NPU_LIBRARY_PATH and
 * then where "gst-npu install" writes for @name ("libfoo.so"), with or without a version after it;
 * then it asks the system for @soname and @name. */
NPU_API gpointer npu_engine_open_library(const gchar *name, const gchar *soname, GError **error);
/* The paths of the files in those two places whose names match @pattern ("libfoo_*.so"), in the
 * order of the search and each name once.
 * Returns: (transfer full) */
NPU_API gchar **npu_engine_find_libraries(const gchar *pattern);

G_END_DECLS
