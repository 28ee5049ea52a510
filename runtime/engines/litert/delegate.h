/* TensorFlow Lite's external delegates, each made to look like one of LiteRT's accelerators. */
#pragma once

#include "litert/library.h"

/* Options that start so are the delegate's. */
#define NPU_DELEGATE_PREFIX "delegate."

typedef struct NpuDelegate NpuDelegate;

/* Whether @name is the short name of a delegate that we know, in any case. */
gboolean npu_delegate_is_known(const gchar *name);
/* Whether @device is one of those, or "delegate", which stands for any other. */
gboolean npu_delegate_is_device(const gchar *device);

/* The device that the option "delegate" calls for, or else the one that the file is compiled for;
 * NULL if there is neither. */
const gchar *npu_delegate_imply_device(const NpuEngineConfig *config);
gboolean npu_delegate_check_options(const NpuEngineConfig *config, GError **error);

/* Offers the known delegates whose libraries are installed. */
void npu_delegate_list_devices(NpuEngineDeviceFunc add, gpointer data);

/* Opens the configured delegate's device, for the next model that this thread compiles in
 * @environment. The delegate must outlive that model. */
NpuDelegate *npu_delegate_new(const NpuEngineConfig *config, LiteRtEnvironment *environment,
                              GError **error);
void npu_delegate_free(NpuDelegate *delegate);
