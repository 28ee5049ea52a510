/* A HEF file, with its inputs and outputs as our descriptors. It needs no device. */
#pragma once

#include <sys/stat.h>

#include "hailo/library.h"

typedef struct {
  gchar name[HAILO_NAME_SIZE];
  HailoFormat format; /* that the host's tensor has */
  sima_ev_tensor_desc desc;
  gboolean raw_pixels, is_nms;
} NpuHailoPort;

typedef struct {
  HailoFile *file;
  gchar *path;
  struct stat status;
  NpuHailoPort ports[2][HAILO_MAX_STREAMS]; /* by NpuDirection */
  guint n_ports[2];
} NpuHailoNetwork;

/* @path is nullable. */
NpuHailoNetwork *npu_hailo_network_open(const gchar *path, GError **error);
void npu_hailo_network_free(NpuHailoNetwork *network);

/* Puts the network on the acquired device. HailoRT may read the weights from the file again, so
 * this fails if the file has changed. */
HailoGroup *npu_hailo_network_configure(const NpuHailoNetwork *network, GError **error);

/* The index of the port with that name, or -1. */
gint npu_hailo_network_find(const NpuHailoNetwork *network, NpuDirection direction,
                            const gchar *name);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuHailoNetwork, npu_hailo_network_free)
