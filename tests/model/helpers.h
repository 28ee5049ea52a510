/* What the model runtime's tests share. */
#pragma once

#include <npu/model.h>

#include "tests/model/spy.h"
#include "tests/support/support.h"

#define SIZES(...) G_N_ELEMENTS(((const gint64[]){__VA_ARGS__})), ((const gint64[]){__VA_ARGS__})
#define NAMES(...) ((const gchar *const[]){__VA_ARGS__, NULL})

/* For a call whose last argument is &error. */
#define assert_ok(call)                                                                            \
  do {                                                                                             \
    g_autoptr(GError) error = NULL;                                                                \
    gboolean succeeded = !!(call);                                                                 \
    assert_no_error(error);                                                                        \
    ck_assert(succeeded);                                                                          \
  } while (0)

#define assert_fails(call, expected_code, text)                                                    \
  do {                                                                                             \
    g_autoptr(GError) error = NULL;                                                                \
    ck_assert(!(call));                                                                            \
    ck_assert_ptr_nonnull(error);                                                                  \
    assert_contains(error->message, text);                                                         \
    ck_assert(g_error_matches(error, NPU_ERROR, expected_code));                                   \
  } while (0)

/* If not, says why the tests that need it are skipped. Leaves the library unloaded. */
gboolean have_onnxruntime(void);

/* Makes the engines "spy" and "old" visible. */
Spy *use_spy(void);
/* Waits until one of its counters reaches @count. */
void spy_wait_for(Spy *spy, const guint *counter, guint count);
void spy_allow(Spy *spy, guint n_runs);

/* @options is "key=value key=value". A @file with no "/" is a fixture; it may be NULL. */
NpuModel *try_model(const gchar *file, const gchar *engine, const gchar *options, GError **error);
NpuModel *new_model(const gchar *file, const gchar *engine, const gchar *options);
NpuModel *launch_model(const gchar *file, const gchar *engine, const gchar *options);

/* A stage with one input and two outputs. Each has a segment of its own, and the second output is
 * published first. */
NpuModel *try_stage(const gchar *file, const gchar *engine, const gchar *options,
                    const gchar *const *names, const sima_ev_tensor_desc descs[3], GError **error);

sima_ev_tensor_desc wrap_bytes(gpointer data, gsize nbytes, sima_ev_dtype dtype, const gchar *axes,
                               guint rank, const gint64 *sizes);
#define WRAP(array, dtype, axes, ...)                                                              \
  wrap_bytes(array, sizeof(array), SIMA_EV_DTYPE_##dtype, axes, SIZES(__VA_ARGS__))

void set_quant(sima_ev_tensor_desc *desc, gfloat scale, gint32 zero_point);
void assert_form(const sima_ev_tensor_desc *desc, const gchar *text);
