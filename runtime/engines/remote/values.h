/* A dense tensor's type and values as JSON. */
#pragma once

#include <npu/engine.h>

/* The protocol's name for a type, such as "FP32"; and back, or SIMA_EV_DTYPE_INVALID. */
const gchar *remote_dtype_get_name(guint32 dtype);
guint32 remote_dtype_from_name(const gchar *name);

gboolean remote_values_write(GString *out, const sima_ev_tensor_desc *tensor, GError **error);

/* The values of a list that is being read. */
typedef struct {
  guint32 dtype; /* invalid if the list came before the tensor's type */
  gsize count;
  GString *bytes; /* the values so far, up to the first that is not of the type */
  GString *texts; /* or, with no type, the text of each and a NUL */
} RemoteValues;

RemoteValues *remote_values_new(void);
void remote_values_free(RemoteValues *self);
void remote_values_reset(RemoteValues *self);
void remote_values_add(RemoteValues *self, const gchar *text);
/* Fails unless the values are those of a tensor like @desc. They are then in @self's bytes. */
gboolean remote_values_finish(RemoteValues *self, const sima_ev_tensor_desc *desc, GError **error);
