/* The part of librknnrt.so's interface that we use, as of release 2.3. */
#pragma once

#include <assert.h>
#include <glib.h>

#ifdef __arm__
typedef guint32 RknnContext;
#else
typedef guint64 RknnContext;
#endif

/* Without it the library raises the whole process's priority. */
#define RKNN_INIT_KEEP_PRIORITY 0x2000

enum {
  RKNN_FAILED = -1,
  RKNN_TIMED_OUT = -2,
  RKNN_NO_DEVICE = -3,
  RKNN_NO_MEMORY = -4,
  RKNN_BAD_PARAMETER = -5,
  RKNN_BAD_MODEL = -6,
  RKNN_BAD_CONTEXT = -7,
  RKNN_BAD_INPUT = -8,
  RKNN_BAD_OUTPUT = -9,
  RKNN_WRONG_DRIVER = -10,
  RKNN_WRONG_PRECOMPILATION = -11,
  RKNN_WRONG_OPTIMISATION = -12,
  RKNN_WRONG_CHIP = -13,
};

/* Each query of an input is followed by that of an output. */
enum {
  RKNN_QUERY_COUNTS = 0,
  RKNN_QUERY_INPUT = 1,
  RKNN_QUERY_NATIVE_INPUT = 8,
};

enum {
  RKNN_FLOAT32,
  RKNN_FLOAT16,
  RKNN_INT8,
  RKNN_UINT8,
  RKNN_INT16,
  RKNN_UINT16,
  RKNN_INT32,
  RKNN_UINT32,
  RKNN_INT64,
  RKNN_BOOL,
  RKNN_INT4,
  RKNN_BFLOAT16,
};

enum {
  RKNN_NCHW,
  RKNN_NHWC,
  RKNN_NC1HWC2,
  RKNN_NO_FORMAT,
};

enum {
  RKNN_NOT_QUANTISED,
  RKNN_FIXED_POINT,
  RKNN_AFFINE,
};

enum {
  RKNN_SYNC_TO_DEVICE = 1,
  RKNN_SYNC_FROM_DEVICE = 2,
};

typedef struct {
  guint32 index, rank, sizes[16];
  gchar name[256];
  guint32 n_elements, bytes;
  guint32 format, type, quantisation;
  gint8 fraction_bits;
  gint32 zero_point;
  gfloat scale;
  guint32 row_pixels; /* with padding; 0 for the width */
  guint32 padded_bytes;
  guint8 pass_through;
  guint32 padded_height;
} RknnAttribute;

typedef struct {
  guint32 index;
  gpointer data;
  guint32 bytes;
  guint8 pass_through;
  guint32 type, format;
} RknnInput;

typedef struct {
  guint8 as_float, preallocated;
  guint32 index;
  gpointer data;
  guint32 bytes;
} RknnOutput;

typedef struct {
  gpointer data;
  guint64 physical;
  gint32 fd, offset;
  guint32 bytes, flags;
  gpointer private_data;
} RknnMemory;

static_assert(sizeof(RknnAttribute) == 376, "the library checks this size");

/* The result, the name after "rknn_", and the parameters. */
#define NPU_RKNN_CALLS(X)                                                                          \
  X(int, init, RknnContext *, gpointer model, guint32 bytes, guint32 flags, gpointer more)         \
  X(int, dup_context, RknnContext *from, RknnContext *to)                                          \
  X(int, destroy, RknnContext)                                                                     \
  X(int, query, RknnContext, int query, gpointer answer, guint32 bytes)                            \
  X(int, set_core_mask, RknnContext, int mask)                                                     \
  X(int, inputs_set, RknnContext, guint32 count, RknnInput *)                                      \
  X(int, run, RknnContext, gpointer more)                                                          \
  X(int, outputs_get, RknnContext, guint32 count, RknnOutput *, gpointer more)                     \
  X(int, outputs_release, RknnContext, guint32 count, RknnOutput *)

/* Those that only native tensors need, and that old libraries lack. */
#define NPU_RKNN_MEMORY_CALLS(X)                                                                   \
  X(RknnMemory *, create_mem, RknnContext, guint32 bytes)                                          \
  X(RknnMemory *, create_mem_from_fd, RknnContext, gint32 fd, gpointer start, guint32 bytes,       \
    gint32 offset)                                                                                 \
  X(int, set_io_mem, RknnContext, RknnMemory *, RknnAttribute *)                                   \
  X(int, mem_sync, RknnContext, RknnMemory *, int direction)                                       \
  X(int, destroy_mem, RknnContext, RknnMemory *)
