/* Finds out whether a recording lost frames on its way through the demuxer and the decoder.
 *
 * A gap in time alone proves nothing, since many videos have a variable frame rate. The caller
 * serialises the calls.
 */
#pragma once

#include <gst/gst.h>

typedef struct {
  GArray *packets;  /* the stream time of each packet that must give one frame */
  guint n_tracks;   /* of the demuxer, sound included */
  gboolean warned;  /* the demuxer has complained of its input */
  guint64 n_frames; /* that were decoded */
  GstClockTime first, last;
  GstClockTime shortest_step, longest_step; /* from one frame to the next */
} NpuLoss;

void npu_loss_init(NpuLoss *self);
void npu_loss_clear(NpuLoss *self);

/* @packet is leaving the demuxer through @pad. */
void npu_loss_note_packet(NpuLoss *self, GstPad *pad, GstBuffer *packet);
void npu_loss_note_frame(NpuLoss *self, GstClockTime time);

/* Whether the file at @path, which may be NULL, is cut short and has given no frame. */
gboolean npu_loss_is_total(const NpuLoss *self, const gchar *path);

/* At the end of the input, fails if something is missing, and says what. @path is NULL unless the
 * input is a file of this machine. @duration is the one that the container states, or none. */
gboolean npu_loss_check(const NpuLoss *self, const gchar *path, GstClockTime duration,
                        GError **error);
