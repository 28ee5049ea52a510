/* One connection to a source, and its decoding.
 *
 * It runs uridecodebin in a pipeline of its own. The errors and the end of a camera that is lost
 * therefore never reach the application's pipeline, and the next connection starts clean.
 */
#pragma once

#include "gst/source/address.h"
#include "gst/source/decoded.h"

typedef struct NpuStreamDecoder NpuStreamDecoder;

typedef enum {
  NPU_READ_ALL_FRAMES,
  NPU_READ_KEY_FRAMES,
  NPU_READ_BYTES, /* the file as it is, in pieces with no caps */
} NpuReadMode;

/* Opens the source, but takes nothing from a live one yet. @address must outlive the result. */
NpuStreamDecoder *npu_stream_decoder_new(const NpuAddress *address, NpuReadMode mode,
                                         GError **error);
void npu_stream_decoder_free(NpuStreamDecoder *self);

gboolean npu_stream_decoder_is_live(const NpuStreamDecoder *self);

/* Waits for the next frame for up to @patience, which may be GST_CLOCK_TIME_NONE. FALSE with no
 * error is the end, or that @cancelled became true. A file that lost frames ends with an error. */
gboolean npu_stream_decoder_next(NpuStreamDecoder *self, GstClockTime patience,
                                 const _Atomic gboolean *cancelled, NpuDecoded *frame,
                                 GError **error);

/* These two work once a frame has come. The duration is GST_CLOCK_TIME_NONE if none is stated. */
GstClockTime npu_stream_decoder_get_duration(const NpuStreamDecoder *self);
gboolean npu_stream_decoder_seek(NpuStreamDecoder *self, GstClockTime time);
