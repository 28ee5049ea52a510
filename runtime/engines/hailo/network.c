#include "hailo/network.h"

#include <errno.h>
#include <math.h>

#include "common/makers.h"

#define VALUES_PER_BOX 5

static gboolean set_shape(NpuHailoPort *port, guint rank, const gint64 *sizes, const gchar *axes,
                          GError **error) {
  static const sima_ev_dtype dtypes[] = {[HAILO_UINT8] = SIMA_EV_DTYPE_UINT8,
                                         [HAILO_UINT16] = SIMA_EV_DTYPE_UINT16,
                                         [HAILO_FLOAT32] = SIMA_EV_DTYPE_FP32};
  static const gchar letters[] = "?NCDHW";

  for (guint i = 0; axes[i]; i++)
    port->desc.logical.axis_semantics[i] = strchr(letters, axes[i]) - letters;
  port->desc.dtype = dtypes[port->format.type];
  return npu_tensor_set_shape(&port->desc, rank, sizes, error);
}

/* The shape gives the most that the buffer holds; the boxes in it are packed end to end. */
static gboolean read_nms(NpuHailoPort *port, const HailoStreamInfo *info, gsize bytes,
                         GError **error) {
  const gint64 by_class[] = {1, info->nms.n_classes,
                             1 + VALUES_PER_BOX * (gint64)info->nms.boxes_per_class};

  if (info->format.order != HAILO_NMS_BY_SCORE)
    return set_shape(port, 3, by_class, "", error);
  port->desc.dtype = SIMA_EV_DTYPE_UINT8;
  return npu_tensor_set_shape(&port->desc, 2, (const gint64[]){1, (gint64)bytes}, error);
}

static gboolean read_shape(NpuHailoPort *port, const HailoStreamInfo *info, GError **error) {
  gint64 height = info->shape.height, width = info->shape.width, features = info->shape.features;

  switch (info->format.order) {
  case HAILO_NHWC:
  case HAILO_FCR:
  case HAILO_F8CR:
  case HAILO_NHW:
    /* The compiler turns a tensor of rank 3 into a map of one row. */
    if (height == 1 && width > 1)
      return set_shape(port, 3, (const gint64[]){1, width, features}, "", error);
    return set_shape(port, 4, (const gint64[]){1, height, width, features}, "NHWC", error);
  case HAILO_NCHW:
    return set_shape(port, 4, (const gint64[]){1, features, height, width}, "NCHW", error);
  case HAILO_NC:
    return set_shape(port, 2, (const gint64[]){1, features}, "", error);
  case HAILO_NMS_WITH_MASKS:
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "NMS with masks is not supported\n"
                    "hint: compile the model without nms_postprocess, to decode its heads here");
  default:
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "Hailo's format order %u is not supported\n"
                    "hint: compile the model without an input conversion, so that it takes RGB",
                    info->format.order);
  }
}

/* A stream with a scale for each channel reports zeros. HailoRT then does the arithmetic, and we
 * exchange floats with it; likewise if the zero point is no value of the stream's type. */
static gboolean has_usable_quant(const HailoStreamInfo *info) {
  gfloat most = info->format.type == HAILO_UINT8 ? G_MAXUINT8 : G_MAXUINT16;

  return (info->format.type == HAILO_UINT8 || info->format.type == HAILO_UINT16) &&
         isnormal(info->scale) && info->scale > 0 && info->zero_point >= 0 &&
         info->zero_point <= most && info->zero_point == floorf(info->zero_point);
}

static gboolean read_port(NpuHailoPort *port, HailoStreamInfo *info, GError **error) {
  guint32 order = info->format.order;
  size_t bytes;

  port->is_nms = order == HAILO_NMS || order == HAILO_NMS_BY_CLASS || order == HAILO_NMS_BY_SCORE;
  gboolean quantised = !port->is_nms && has_usable_quant(info);
  port->format = (HailoFormat){quantised ? info->format.type : HAILO_FLOAT32, order};
  if (!npu_hailo_call(error, get_vstream_frame_size, info, &port->format, &bytes) ||
      !(port->is_nms ? read_nms(port, info, bytes, error) : read_shape(port, info, error)))
    return FALSE;
  if (bytes != port->desc.storage.nbytes)
    return npu_fail(error, NPU_ERROR_ENGINE, "HailoRT gives it %zu bytes, which its shape denies",
                    bytes);

  port->raw_pixels = !info->is_output && port->format.type == HAILO_UINT8 &&
                     port->desc.logical.rank == 4 && info->scale == 1 && info->zero_point == 0;
  if (quantised && !port->raw_pixels)
    port->desc.quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, .scale = info->scale,
                                            .zero_point = (gint32)info->zero_point};
  return TRUE;
}

static gboolean read_ports(NpuHailoNetwork *network, GError **error) {
  g_autofree HailoStreamInfo *infos = g_new0(HailoStreamInfo, HAILO_MAX_STREAMS);
  size_t count = HAILO_MAX_STREAMS;

  if (!npu_hailo_call(error, hef_get_all_vstream_infos, network->file, NULL, infos, &count))
    return FALSE;
  for (HailoStreamInfo *info = infos; info < infos + count; info++) {
    NpuDirection side = info->is_output ? NPU_OUTPUT : NPU_INPUT;
    NpuHailoPort *port = &network->ports[side][network->n_ports[side]++];

    memcpy(port->name, info->name, sizeof port->name - 1);
    if (!read_port(port, info, error)) {
      g_prefix_error(error, "%s \"%s\": ", npu_maker_name_side(side), port->name);
      return FALSE;
    }
  }
  return TRUE;
}

static gboolean open_file(NpuHailoNetwork *network, GError **error) {
  HailoFile *file;

  if (!network->path)
    return npu_fail(error, NPU_ERROR_INVALID, "engine \"hailo\" needs a model's file");
  if (stat(network->path, &network->status) != 0)
    return npu_fail(error, NPU_ERROR_NOT_FOUND, "%s", g_strerror(errno));
  if (!npu_hailo_call(error, create_hef_file, &file, network->path))
    return FALSE;
  network->file = file;
  return TRUE;
}

NpuHailoNetwork *npu_hailo_network_open(const gchar *path, GError **error) {
  g_autoptr(NpuHailoNetwork) network = g_new0(NpuHailoNetwork, 1);

  network->path = path ? g_canonicalize_filename(path, NULL) : NULL;
  return open_file(network, error) && read_ports(network, error) ? g_steal_pointer(&network) : NULL;
}

void npu_hailo_network_free(NpuHailoNetwork *network) {
  if (network->file)
    npu_hailo.release_hef(network->file);
  g_free(network->path);
  g_free(network);
}

HailoGroup *npu_hailo_network_configure(const NpuHailoNetwork *network, GError **error) {
  const struct stat *then = &network->status;
  struct stat now;

  if (stat(network->path, &now) == 0 && now.st_ino == then->st_ino &&
      now.st_size == then->st_size && memcmp(&now.st_mtim, &then->st_mtim, sizeof now.st_mtim) == 0)
    return npu_hailo_configure(network->file, error);
  g_set_error(error, NPU_ERROR, NPU_ERROR_ENGINE,
              "the file has changed since it was opened, so it cannot be put on the device");
  return NULL;
}

gint npu_hailo_network_find(const NpuHailoNetwork *network, NpuDirection direction,
                            const gchar *name) {
  for (guint i = 0; i < network->n_ports[direction]; i++) {
    if (strncmp(network->ports[direction][i].name, name, HAILO_NAME_SIZE) == 0)
      return (gint)i;
  }
  return -1;
}
