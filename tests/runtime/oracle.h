/* A slow model of tensors that shares no code with the runtime. Layouts are the vendors' formulas,
 * and numbers are long doubles, which hold every value of every type. */
#pragma once

#include "runtime/tensor/tensor.h"

/* Sizes and coordinates are in the order N, D, H, W, C. */
typedef struct {
  guint32 dtype;
  gint64 size[5];
  gboolean channels_first; /* the logical order is NCDHW */
  NpuLayout layout;
} OracleTensor;

gint oracle_element(guint32 dtype);

/* The offset of each byte of each element, in NDHWC order, the least significant byte first. */
gsize *oracle_offsets(const OracleTensor *tensor, gsize *nbytes);

/* The number that some bits stand for, and the bits of the nearest number that a type holds. */
long double oracle_decode(guint32 dtype, guint64 bits);
guint64 oracle_encode(guint32 dtype, long double value);

long double oracle_round(long double value, sima_ev_round_mode rounding);
