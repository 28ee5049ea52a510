/* The interface of an engine: a module, libnpu-engine-NAME.so, that exports npu_engine_get().
 *
 * An engine only runs requests in its own form. The runtime does the queueing, the threads, the
 * sharing and the conversions. Reserved fields are zero; a config and a request may gain fields at
 * their end. */
#pragma once

#include <npu/model.h>

G_BEGIN_DECLS

#define NPU_ENGINE_ABI_VERSION 1

/* The most inputs, or outputs, that a model may have. */
#define NPU_MAX_MODEL_TENSORS 4096

typedef enum {
  /* An input that takes pixels from 0 to 255, because its normalisation is compiled into the model.
   */
  NPU_TENSOR_RAW_PIXELS = 1 << 0,
  /* An output whose free sizes may depend on the inputs' values, as after suppression in the graph.
   * In a stage, it is then handed to deliver() with the sizes that it came out with. */
  NPU_TENSOR_VARIES = 1 << 1,
} NpuEngineTensorFlags;

typedef struct {
  const gchar *name;
  /* The engine's own form, with no address. One with free sizes is dense. */
  sima_ev_tensor_desc desc;
  const gchar *axis_names[SIMA_EV_MAX_RANK]; /* of free axes; may be NULL */
  /* An output whose rank, and perhaps type, only a run can tell. @desc then has one free axis, and
   * its axis_semantics are those that it would have with rank 4. */
  gboolean any_shape;
  guint64 flags; /* NpuEngineTensorFlags */
  guint64 reserved[1];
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
  NpuCoreMode core_mode;
} NpuEngineConfig;

/* Options */

/* What an option lets a manifest do. A pack comes from a stranger, so it may set only the kinds
 * that say so. No option may make an engine write to a path that the option gives. */
typedef enum {
  NPU_OPTION_UNKNOWN,   /* the engine does not vouch for it */
  NPU_OPTION_SETTING,   /* a plain value, which a pack may set */
  NPU_OPTION_FILE,      /* a file to read, found from the manifest's folder; a pack carries it */
  NPU_OPTION_ENDPOINTS, /* servers' addresses, separated by commas, which a pack may set */
  NPU_OPTION_LOCAL,     /* a library, or any other path on this machine */
} NpuOptionKind;

/* Fails if an option's key is not in @known, which ends with NULL. A known key that ends in "."
 * stands for all keys that start with it. @engine is the name for the message. */
NPU_API gboolean npu_options_check(const NpuEngineConfig *config, const gchar *engine,
                                   const gchar *const *known, GError **error);
/* The option's value, or NULL if it is not given. */
NPU_API const gchar *npu_options_get(const NpuEngineConfig *config, const gchar *key);
/* These three leave @value alone if the option is not given. A real number is from 0 to @most. A
 * choice is its index in @choices, which ends with NULL. */
NPU_API gboolean npu_options_get_real(const NpuEngineConfig *config, const gchar *key, gdouble most,
                                      gdouble *value, GError **error);
NPU_API gboolean npu_options_get_count(const NpuEngineConfig *config, const gchar *key,
                                       guint64 least, guint64 most, guint64 *value, GError **error);
NPU_API gboolean npu_options_get_choice(const NpuEngineConfig *config, const gchar *key,
                                        const gchar *const *choices, guint *value, GError **error);

/* Describing a model */

/* A model's tensors and metadata. The functions that add to it copy what they are given. */
typedef struct NpuModelInfo NpuModelInfo;

NPU_API NpuModelInfo *npu_model_info_new(void);
NPU_API void npu_model_info_free(NpuModelInfo *info);

NPU_API void npu_model_info_add_tensor(NpuModelInfo *info, NpuDirection direction,
                                       const NpuEngineTensor *tensor);
NPU_API void npu_model_info_add_metadata(NpuModelInfo *info, const gchar *key, const gchar *value);
/* Adds all that @from has to @info. */
NPU_API void npu_model_info_merge(NpuModelInfo *info, const NpuModelInfo *from);

NPU_API guint npu_model_info_get_n_tensors(const NpuModelInfo *info, NpuDirection direction);
/* NULL for an index out of range. The pointer is valid until a tensor is added. */
NPU_API const NpuEngineTensor *npu_model_info_get_tensor(const NpuModelInfo *info,
                                                         NpuDirection direction, guint index);
/* The tensor's index, or -1. */
NPU_API gint npu_model_info_find(const NpuModelInfo *info, NpuDirection direction,
                                 const gchar *name);
/* Returns: (transfer none) (element-type utf8 utf8) */
NPU_API GHashTable *npu_model_info_get_metadata(const NpuModelInfo *info);

/* The engine */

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
  /* It can describe a model that has no file here, as a server can. */
  NPU_ENGINE_NEEDS_NO_FILE = 1 << 1,
  /* The option "cores" numbers the device's own cores. The engine finds it among its options, and
   * the runtime pins no thread to a processor for it. */
  NPU_ENGINE_HAS_CORES = 1 << 2,
  /* Its device reads and writes a binding's dma-buf itself, so the runtime ends the CPU's access
   * before run() and begins it again afterwards. */
  NPU_ENGINE_IMPORTS_MEMORY = 1 << 3,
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

  /* Nullable. How well the engine suits a file when none is named: the highest wins, 0 never.
   * It must answer without the maker's library, since it also tells a model from a manifest. */
  guint (*rate_file)(const gchar *path);
  /* Calls @add for each device, the default first. Fails if the engine's library is missing. */
  gboolean (*list_devices)(NpuEngineDeviceFunc add, gpointer data, GError **error);
  /* Checks the options and describes the model, as cheaply as it can. */
  gboolean (*describe)(const NpuEngineConfig *config, NpuModelInfo *info, GError **error);

  /* Makes a loaded copy on which @n_lanes requests can run at once, each with @n_threads threads.
   * An engine whose device has its own queue changes @n_lanes to that queue's depth. The copy
   * must not read or map the model's files once this has returned: they may be overwritten. */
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

  /* Nullable, and then a pack can give the engine no option. It must answer without the maker's
   * library, and @config may have only its path and options. */
  NpuOptionKind (*get_option_kind)(const NpuEngineConfig *config, const NpuOption *option);
  /* Nullable. The other files that the model at @path reads, such as its weights, as the model
   * names them from its own folder. It must answer without the maker's library. Returns: (transfer
   * full) (element-type utf8) */
  GPtrArray *(*list_files)(const gchar *path, GError **error);
  /* Nullable. When no device is named, the one that the file or the options call for, as a static
   * string; NULL for the default. It may be absent, and load() then says what is missing. */
  const gchar *(*imply_device)(const NpuEngineConfig *config);
  /* Nullable. For an engine that runs a model in whatever layout a manifest's contract states:
   * opens the model with its file's own tensors, from which the planner works out the contract. */
  NpuModel *(*open_original)(const NpuEngineConfig *config, GError **error);

  gpointer reserved[3];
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

/* Asking the installed engines */

/* The engine of that name. With no name, the engine that suits the file at @path best, among those
 * that can start. */
NPU_API const NpuEngine *npu_engine_find(const gchar *name, const gchar *path, GError **error);
/* The engine that rates the file highest, whether or not it can start; NULL if the file is no
 * engine's model. */
NPU_API const NpuEngine *npu_engine_recognise(const gchar *path);
/* What @engine says of an option. The runtime's own options are settings for every engine, and for
 * a NULL one. */
NPU_API NpuOptionKind npu_engine_get_option_kind(const NpuEngine *engine,
                                                 const NpuEngineConfig *config,
                                                 const NpuOption *option);
/* What @engine's list_files() gives. If @engine is NULL or has none, the engine that recognises the
 * file is asked. The names are not checked: they may lead out of the model's folder.
 * Returns: (transfer full) (element-type utf8) (nullable) */
NPU_API GPtrArray *npu_engine_list_files(const NpuEngine *engine, const gchar *path,
                                         GError **error);

/* Running another engine's model */

/* As npu_model_new(), with @config's path, device, options and contract.
 * Returns: (transfer full) (nullable) */
NPU_API NpuModel *npu_model_new_for_config(const gchar *engine, const NpuEngineConfig *config,
                                           GError **error);
/* The model's tensors and metadata, valid until it is adjusted or freed. */
NPU_API const NpuModelInfo *npu_model_get_info(const NpuModel *model);
/* As npu_model_infer(), but an output's descriptor may be all zeros. The finished job then keeps
 * that output, whatever its shape, for npu_job_get_output(). Returns: (transfer full) (nullable) */
NPU_API NpuJob *npu_model_run_open(NpuModel *model, const sima_ev_tensor_desc *inputs,
                                   const sima_ev_tensor_desc *outputs, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuModelInfo, npu_model_info_free)

G_END_DECLS
