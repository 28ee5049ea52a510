/* Models, inference and jobs.
 *
 * A model is created, which is cheap; adjusted; launched; and disposed of. Until it is launched it
 * is for one thread at a time; after that every function is thread-safe. Models made from the same
 * file and settings share one loaded copy, which serves them in turn. */
#pragma once

#include <npu/buffer.h>
#include <npu/kv-cache.h>
#include <npu/stage-abi.h>
#include <npu/tensor.h>

G_BEGIN_DECLS

/* Tensors */

/* Describes the @nbytes bytes at @data as a row-major, unquantised tensor. @axes is NULL, or a
 * letter of "NCDHW?" for each axis. An output may have free sizes: see npu_model_infer(). */
NPU_API gboolean npu_tensor_wrap(sima_ev_tensor_desc *desc, gpointer data, gsize nbytes,
                                 sima_ev_dtype dtype, guint rank, const gint64 *sizes,
                                 const gchar *axes, GError **error);

/* Copies the values of one host tensor to another, converting type, layout and quantisation. */
NPU_API gboolean npu_tensor_convert(const sima_ev_tensor_desc *from, const sima_ev_tensor_desc *to,
                                    GError **error);

/* Devices */

/* Only the library makes these, and it may add fields. */
typedef struct {
  guint id; /* its place in the list */
  gchar *engine;
  gchar *name;        /* NULL for an engine, or a part of one, that did not load */
  gchar *description; /* or why it did not load */
} NpuDevice;

/* Returns: (transfer full) (element-type NpuDevice) */
NPU_API GPtrArray *npu_list_devices(void);

/* Creating a model */

typedef struct NpuModel NpuModel;

typedef enum {
  NPU_INPUT,
  NPU_OUTPUT,
} NpuDirection;

/* Reads what the model says of itself, without loading its weights. @engine is NULL to choose by
 * the file's type, and @device is NULL for the engine's default. The options "core-mode" and
 * "cores" are the runtime's (see npu_model_set_cores()), as is "fallback" (see
 * npu_model_get_fallback()); the others go to the engine.
 * Returns: (transfer full) (nullable) */
NPU_API NpuModel *npu_model_new(const gchar *path, const gchar *engine, const gchar *device,
                                const NpuOption *options, guint n_options, GError **error);

/* The model of a processmla row. Its inputs and outputs are the row's logical tensors, in the row's
 * order and under their engine names, checked against the file. @stage, a row of a plan, is copied.
 * Returns: (transfer full) (nullable) */
NPU_API NpuModel *npu_model_new_for_stage(const SimaPluginStageSpec *stage, GError **error);

NPU_API NpuModel *npu_model_ref(NpuModel *model);
/* The last reference disposes of the model, allowing the engine two seconds. */
NPU_API void npu_model_unref(NpuModel *model);

/* What a model is. Pointers are the model's, valid until it is adjusted or freed. */

/* Counts from 0 in each process. */
NPU_API guint32 npu_model_get_id(const NpuModel *model);
/* NULL for a stage that names no file. */
NPU_API const gchar *npu_model_get_path(const NpuModel *model);
NPU_API const gchar *npu_model_get_engine(const NpuModel *model);
NPU_API const gchar *npu_model_get_device(const NpuModel *model);
/* NULL if the model has no such key. */
NPU_API const gchar *npu_model_get_metadata(const NpuModel *model, const gchar *key);

NPU_API guint npu_model_get_n_tensors(const NpuModel *model, NpuDirection direction);
/* The tensor's index, or -1. */
NPU_API gint npu_model_find_tensor(const NpuModel *model, NpuDirection direction,
                                   const gchar *name);
/* These three return NULL for an index out of range. */
NPU_API const gchar *npu_model_get_tensor_name(const NpuModel *model, NpuDirection direction,
                                               guint index);
/* The tensor in the device's form, with its quantisation and no address. Its axes have meanings
 * where the model shows them. An output whose file gives no shape has one free axis. */
NPU_API const sima_ev_tensor_desc *npu_model_get_tensor(const NpuModel *model,
                                                        NpuDirection direction, guint index);
/* The file's name for a free axis, such as "batch", or NULL. */
NPU_API const gchar *npu_model_get_axis_name(const NpuModel *model, NpuDirection direction,
                                             guint index, guint axis);

/* Adjusting a model before it is launched. A call that fails changes nothing. */

/* Makes the named tensors the outputs, in that order. They may be inner tensors of the graph, whose
 * types and shapes npu_model_resolve_outputs() finds. Call it before fixing shapes.
 * @names: (array zero-terminated=1) */
NPU_API gboolean npu_model_select_outputs(NpuModel *model, const gchar *const *names,
                                          GError **error);

/* Fixes the free axes of an input, and the other inputs' axes of the same names. Axes left
 * free take their sizes from each request. */
NPU_API gboolean npu_model_set_input_shape(NpuModel *model, guint index, guint rank,
                                           const gint64 *sizes, GError **error);

/* Fixes the outputs' free axes, if there are any, by running the model once on zeros. The inputs
 * must be fixed. The loaded copy is kept for the next launch, even by another NpuModel. */
NPU_API gboolean npu_model_resolve_outputs(NpuModel *model, GError **error);

typedef enum {
  NPU_CORES_SINGLE, /* each core runs whole requests alone, for throughput; the default */
  NPU_CORES_MULTI,  /* the cores share the items of a batch */
  NPU_CORES_GLOBAL, /* the cores share one request, for latency */
} NpuCoreMode;

/* @cores are processor numbers, to which the work is pinned. With none, the model uses as many
 * cores as the process's affinity and CPU quota allow. */
NPU_API gboolean npu_model_set_cores(NpuModel *model, NpuCoreMode mode, const guint *cores,
                                     guint n_cores, GError **error);
NPU_API NpuCoreMode npu_model_get_core_mode(const NpuModel *model);
/* The processors that the model may run on. */
NPU_API const guint *npu_model_get_cores(const NpuModel *model, guint *n_cores);

/* How many of this model's jobs may be unfinished at once. The default is 64, or the depth if that
 * is more. */
NPU_API gboolean npu_model_set_queue_size(NpuModel *model, guint n_jobs, GError **error);

/* Running a model */

/* Loads the model on its device, or joins the copy that is loaded. A model is launched once. */
NPU_API gboolean npu_model_launch(NpuModel *model, GError **error);
NPU_API gboolean npu_model_is_launched(NpuModel *model);

/* Once launched, a sentence on the operators that the device has left to the CPU; NULL if there are
 * none. With the option "fallback" at "forbid", not "warn", such a launch fails. */
NPU_API const gchar *npu_model_get_fallback(const NpuModel *model);

/* How many jobs in flight keep the engine busy: one running and one waiting for each of its lanes.
 * 0 unless launched. */
NPU_API guint npu_model_get_depth(NpuModel *model);

/* Cancels the unfinished jobs, waits for their callbacks, and gives up the device. If the engine
 * still holds a job after @timeout_us, that job ends with NPU_ERROR_TIMED_OUT, as this call does;
 * its memory is then in use until its destroy function is called. Disposing again only waits for
 * the first call. */
NPU_API gboolean npu_model_dispose(NpuModel *model, gint64 timeout_us, GError **error);

/* Runs one request, and waits for it. There is a descriptor with a host address for each of the
 * model's tensors, in the model's order.
 *
 * A tensor in the engine's own form is not copied. Any other type, axis order, layout or
 * quantisation is converted; unquantised integers of the model's own type are taken as they are.
 * The descriptors' shapes fill the model's free axes, and the first axis may hold a batch even if
 * the model's is 1. An output with free sizes offers storage.nbytes bytes, and is rewritten with
 * the shape that came out; that costs a copy. A failure leaves the model usable. */
NPU_API gboolean npu_model_infer(NpuModel *model, const sima_ev_tensor_desc *inputs, guint n_inputs,
                                 sima_ev_tensor_desc *outputs, guint n_outputs, GError **error);

/* Makes a buffer for one tensor in the device's form, and describes it in @desc. @sizes is NULL, or
 * the tensor's shape, which gives a batch or the lengths of free axes.
 * Returns: (transfer full) (nullable) */
NPU_API NpuBuffer *npu_model_new_buffer(const NpuModel *model, NpuDirection direction, guint index,
                                        const gint64 *sizes, NpuMemoryKind kind,
                                        sima_ev_tensor_desc *desc, GError **error);

/* Times are in seconds, over the jobs that succeeded. Latency runs from submission to completion;
 * its percentiles are of the last 1024 jobs. */
typedef struct {
  guint64 completed, failed, cancelled;
  guint64 converted; /* tensors that were not in the engine's form */
  gdouble rate;      /* jobs a second, from the first submission to the last completion */
  gdouble engine_mean;
  gdouble latency_mean, latency_median, latency_p99, latency_max;
  guint64 reserved[6];
} NpuModelStats;

NPU_API void npu_model_get_stats(NpuModel *model, NpuModelStats *stats);

/* Keeps the engine busy with @n_requests requests of zeros in its own form, moving no data: the
 * bound for any pipeline. The inputs must be fixed. @stats covers these requests alone. */
NPU_API gboolean npu_model_speed_run(NpuModel *model, guint n_requests, NpuModelStats *stats,
                                     GError **error);

/* Jobs: requests that run while the caller goes on. A job is set up by one thread and submitted
 * once; after that it is thread-safe, and ends exactly once, whether or not it is still referenced.
 */

typedef struct NpuJob NpuJob;

/* @error is NULL on success. Called with no lock held, on one of the runtime's threads or on the
 * thread that cancelled the job. It must not wait for the model's jobs or dispose of it. */
typedef void (*NpuJobFunc)(NpuJob *job, const GError *error, gpointer user_data);

/* Checks and copies the descriptors, which are as for npu_model_infer(). The model is launched.
 * Returns: (transfer full) (nullable) */
NPU_API NpuJob *npu_job_new(NpuModel *model, const sima_ev_tensor_desc *inputs, guint n_inputs,
                            const sima_ev_tensor_desc *outputs, guint n_outputs, GError **error);
NPU_API NpuJob *npu_job_ref(NpuJob *job);
NPU_API void npu_job_unref(NpuJob *job);

/* Both functions may be NULL. @destroy is called after @func, once the engine has let go of the
 * job's memory; or, if the job was never submitted, when it is freed. It may drop the last
 * reference to the model. */
NPU_API void npu_job_set_callback(NpuJob *job, NpuJobFunc func, gpointer user_data,
                                  GDestroyNotify destroy);
/* Keeps @buffer until the engine has let go of the job's memory. The engine is given its file
 * descriptor for the tensors in it, and the CPU's access to it is bracketed. */
NPU_API void npu_job_hold_buffer(NpuJob *job, NpuBuffer *buffer);
/* Higher runs first, among all the users of the loaded copy. The default is 0. */
NPU_API void npu_job_set_priority(NpuJob *job, gint priority);
/* At @time, as g_get_monotonic_time() counts, the job is stopped with NPU_ERROR_TIMED_OUT. Among a
 * model's jobs of one priority, the earliest deadline runs first. */
NPU_API void npu_job_set_deadline(NpuJob *job, gint64 time);

/* Waits up to @timeout_us for room in the queue. After a failure the job is not submitted. */
NPU_API gboolean npu_job_submit(NpuJob *job, gint64 timeout_us, GError **error);

/* A waiting job ends with NPU_ERROR_CANCELLED before this returns. A running one is interrupted,
 * and ends so when the engine stops. An ended one is left alone. */
NPU_API void npu_job_cancel(NpuJob *job);

/* Whether the job has ended, and its callback returned, within @timeout_us. */
NPU_API gboolean npu_job_wait(NpuJob *job, gint64 timeout_us);
/* Waits for the job and gives its result, as often as asked. */
NPU_API gboolean npu_job_finish(NpuJob *job, GError **error);
/* A descriptor of the job's own that polls readable once the job has ended; -1 on failure. */
NPU_API gint npu_job_get_fd(NpuJob *job, GError **error);
/* An output of a job that succeeded, with its final shape; NULL for an index out of range. */
NPU_API const sima_ev_tensor_desc *npu_job_get_output(const NpuJob *job, guint index);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuModel, npu_model_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuJob, npu_job_unref)

G_END_DECLS
