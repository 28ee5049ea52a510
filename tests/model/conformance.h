/* What the two halves of the conformance suite share. */
#pragma once

#include <npu/model.h>

#define assert_ok(call)                                                                            \
  G_STMT_START {                                                                                   \
    g_autoptr(GError) error = NULL;                                                                \
    gboolean succeeded = !!(call);                                                                 \
    g_assert_no_error(error);                                                                      \
    g_assert_true(succeeded);                                                                      \
  }                                                                                                \
  G_STMT_END

/* Runs a model of which nothing is known, on made-up inputs. It must give the same outputs when
 * several requests are in flight as when each runs alone. Its tensors must have fixed shapes. */
void check_any_model(NpuModel *launched);
