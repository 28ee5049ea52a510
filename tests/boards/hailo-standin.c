/* A strict stand-in for libhailort.so, for models with one picture as their input; see standin.h.
 *
 * STANDIN_DEVICES is how many chips there are, and STANDIN_VERSION is 423 for 4.23. A tensor's
 * shape is 1, height, width, features; or for NMS 1, classes, 1 + 5 * boxes, or 1, bytes. It may
 * name its "type" and "order". With STANDIN_GATHER=N no frame is read until N are on the device. */
#include <pthread.h>

#include "tests/boards/hailo-types.h"
#include "tests/boards/standin.h"

typedef struct {
  const StandinModel *model;
} File;

typedef struct Stream Stream;

typedef struct {
  const StandinModel *model;
  Stream *outputs[16];
  guint n_written;
  gboolean shut_down;
} Group;

struct Stream {
  Group *group;
  guint index;
  gboolean is_output, busy;
  hailo_vstream_params_t params;
  GQueue frames; /* of an output: its values, the oldest first */
};

/* One lock for all that changes. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static gpointer open_device;
static guint n_streams;

#define FAIL_IF_ASKED()                                                                            \
  G_STMT_START {                                                                                   \
    gint fault = standin_get_fault(__func__);                                                      \
    if (fault)                                                                                     \
      return fault;                                                                                \
  }                                                                                                \
  G_STMT_END

hailo_status hailo_get_library_version(hailo_version_t *version) {
  guint number = standin_get_setting("STANDIN_VERSION", 423);

  require(g_strcmp0(g_getenv("HAILORT_LOGGER_PATH"), "NONE") == 0, "it would write hailort.log");
  *version = (hailo_version_t){number / 100, number % 100, 0};
  return HAILO_SUCCESS;
}

const char *hailo_get_status_message(hailo_status status) {
  return status <= 93 ? "HAILO_STATUS" : NULL;
}

hailo_status hailo_scan_devices(hailo_scan_devices_params_t *params, hailo_device_id_t *ids,
                                size_t *count) {
  require(!params && *count > 0, "it takes no parameters, and room for the devices");
  FAIL_IF_ASKED();
  *count = standin_get_setting("STANDIN_DEVICES", 1);
  *ids = (hailo_device_id_t){"0000:01:00.0"};
  return HAILO_SUCCESS;
}

hailo_status hailo_create_hef_file(hailo_hef *hef, const char *path) {
  g_autofree gchar *bytes = NULL;
  gsize size;

  if (!g_file_get_contents(path, &bytes, &size, NULL))
    return HAILO_OPEN_FILE_FAILURE;
  const StandinModel *model = standin_find_model(bytes, size);
  if (!model)
    return g_str_has_prefix(bytes, "\1HEF") ? HAILO_HEF_FILE_CORRUPTED : HAILO_HEF_NOT_SUPPORTED;
  File *file = standin_new_handle("file", sizeof *file);
  file->model = model;
  *hef = (hailo_hef)file;
  return HAILO_SUCCESS;
}

static const StandinModel *get_model(hailo_hef hef) {
  require(standin_is_live(hef, "file"), "the file must be live");
  return ((File *)hef)->model;
}

hailo_status hailo_release_hef(hailo_hef hef) {
  get_model(hef);
  standin_release(hef);
  return HAILO_SUCCESS;
}

static hailo_vstream_info_t describe(const StandinModel *model, gboolean is_output, guint index) {
  const StandinTensor *tensor = &model->tensors[is_output][index];
  hailo_vstream_info_t info = {.direction = is_output};

  g_strlcpy(info.name, tensor->name, sizeof info.name);
  info.format.type = MAX(standin_get_number(model, tensor->group, "type"), HAILO_FORMAT_TYPE_UINT8);
  info.format.order =
      MAX(standin_get_number(model, tensor->group, "order"), HAILO_FORMAT_ORDER_NHWC);
  info.quant_info.qp_zp = (gfloat)tensor->zero_point;
  info.quant_info.qp_scale = tensor->scale;
  if (info.format.order == HAILO_FORMAT_ORDER_HAILO_NMS_BY_CLASS) {
    info.nms_shape.number_of_classes = tensor->sizes[1];
    info.nms_shape.max_bboxes_per_class = tensor->sizes[2] / 5;
  } else if (info.format.order == HAILO_FORMAT_ORDER_HAILO_NMS_BY_SCORE) {
    info.nms_shape.max_bboxes_total = tensor->sizes[1] / 22;
  } else {
    info.shape.height = tensor->sizes[1];
    info.shape.width = tensor->sizes[2];
    info.shape.features = tensor->sizes[3];
  }
  return info;
}

hailo_status hailo_hef_get_all_vstream_infos(hailo_hef hef, const char *network,
                                             hailo_vstream_info_t *infos, size_t *count) {
  const StandinModel *model = get_model(hef);

  require(!network && *count >= model->n_tensors[0] + model->n_tensors[1], "there must be room");
  FAIL_IF_ASKED();
  *count = 0;
  for (guint side = 0; side < 2; side++) {
    for (guint i = 0; i < model->n_tensors[side]; i++)
      infos[(*count)++] = describe(model, (gboolean)side, i);
  }
  return HAILO_SUCCESS;
}

static guint get_type(const hailo_vstream_info_t *info, const hailo_format_t *format) {
  return format->type == HAILO_FORMAT_TYPE_AUTO ? info->format.type : format->type;
}

hailo_status hailo_get_vstream_frame_size(hailo_vstream_info_t *info, hailo_format_t *format,
                                          size_t *size) {
  if (info->format.order == HAILO_FORMAT_ORDER_HAILO_NMS_BY_SCORE) {
    *size = 2 + 22UL * info->nms_shape.max_bboxes_total;
    return HAILO_SUCCESS;
  }
  *size = info->format.order == HAILO_FORMAT_ORDER_HAILO_NMS_BY_CLASS
              ? info->nms_shape.number_of_classes * (1 + 5UL * info->nms_shape.max_bboxes_per_class)
              : (gsize)info->shape.height * info->shape.width * info->shape.features;
  *size <<= get_type(info, format) - HAILO_FORMAT_TYPE_UINT8;
  return HAILO_SUCCESS;
}

hailo_status hailo_create_vdevice(hailo_vdevice_params_t *params, hailo_vdevice *device) {
  require(!params, "the defaults have the scheduler");
  FAIL_IF_ASKED();
  if (open_device || standin_get_setting("STANDIN_DEVICES", 1) == 0)
    return HAILO_OUT_OF_PHYSICAL_DEVICES;
  *device = open_device = standin_new_handle("device", 1);
  return HAILO_SUCCESS;
}

hailo_status hailo_release_vdevice(hailo_vdevice device) {
  require(standin_is_live(device, "device"), "the device must be live");
  require(n_streams == 0, "its streams must go first");
  standin_release(g_steal_pointer(&open_device));
  return HAILO_SUCCESS;
}

hailo_status hailo_configure_vdevice(hailo_vdevice device, hailo_hef hef,
                                     hailo_configure_params_t *params,
                                     hailo_configured_network_group *groups, size_t *count) {
  require(standin_is_live(device, "device") && !params && *count > 0, "it needs a live device");
  FAIL_IF_ASKED();
  Group *group = standin_new_handle("group", sizeof *group);
  group->model = get_model(hef);
  groups[0] = (hailo_configured_network_group)group;
  *count = 1;
  return HAILO_SUCCESS;
}

static Group *get_group(gpointer handle) {
  require(standin_is_live(handle, "group"), "the group must not have been shut down");
  return handle;
}

hailo_status hailo_shutdown_network_group(hailo_configured_network_group handle) {
  pthread_mutex_lock(&lock);
  get_group(handle)->shut_down = TRUE;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
  standin_release(handle);
  return HAILO_SUCCESS;
}

/* The two kinds of parameters have one layout. */
static hailo_status make_params(const Group *group, gboolean is_output, hailo_format_type_t type,
                                hailo_input_vstream_params_by_name_t *params, size_t *count) {
  require(*count >= group->model->n_tensors[is_output], "there must be room");
  *count = group->model->n_tensors[is_output];
  for (gsize i = 0; i < *count; i++) {
    params[i].params = (hailo_vstream_params_t){{type}, .timeout_ms = 10000, .queue_size = 2};
    g_strlcpy(params[i].name, group->model->tensors[is_output][i].name, sizeof params[i].name);
  }
  return HAILO_SUCCESS;
}

hailo_status hailo_make_input_vstream_params(hailo_configured_network_group handle, bool unused,
                                             hailo_format_type_t type,
                                             hailo_input_vstream_params_by_name_t *params,
                                             size_t *count) {
  return make_params(get_group(handle), FALSE, type, params, count);
}

hailo_status hailo_make_output_vstream_params(hailo_configured_network_group handle, bool unused,
                                              hailo_format_type_t type,
                                              hailo_output_vstream_params_by_name_t *params,
                                              size_t *count) {
  return make_params(get_group(handle), TRUE, type, (gpointer)params, count);
}

static Stream *new_stream(Group *group, gboolean is_output, const char *name,
                          const hailo_vstream_params_t *params) {
  Stream *stream = standin_new_handle("stream", sizeof *stream);

  *stream = (Stream){group, .is_output = is_output, .params = *params};
  while (!g_str_equal(group->model->tensors[is_output][stream->index].name, name))
    stream->index++;
  hailo_vstream_info_t info = describe(group->model, is_output, stream->index);
  guint order = params->user_buffer_format.order,
        type = get_type(&info, &params->user_buffer_format);
  require(order == HAILO_FORMAT_ORDER_AUTO || order == info.format.order, "the order must be kept");
  require(type == HAILO_FORMAT_TYPE_FLOAT32 ||
              (type == info.format.type && info.quant_info.qp_scale > 0),
          "only floats can be had without one valid scale");
  require(params->timeout_ms > 0 && params->queue_size > 0, "the parameters must be set");
  pthread_mutex_lock(&lock);
  n_streams++;
  pthread_mutex_unlock(&lock);
  return stream;
}

hailo_status hailo_create_input_vstreams(hailo_configured_network_group handle,
                                         const hailo_input_vstream_params_by_name_t *params,
                                         size_t count, hailo_input_vstream *streams) {
  require(count == 1, "every input needs a stream");
  FAIL_IF_ASKED();
  streams[0] = (gpointer)new_stream(get_group(handle), FALSE, params->name, &params->params);
  return HAILO_SUCCESS;
}

/* As in HailoRT, the streams are not in the order of their parameters. */
hailo_status hailo_create_output_vstreams(hailo_configured_network_group handle,
                                          const hailo_output_vstream_params_by_name_t *params,
                                          size_t count, hailo_output_vstream *streams) {
  Group *group = get_group(handle);

  require(count == group->model->n_tensors[1], "every output needs a stream");
  FAIL_IF_ASKED();
  for (gsize i = 0; i < count; i++) {
    Stream *stream = new_stream(group, TRUE, params[i].name, &params[i].params);

    streams[count - 1 - i] = (gpointer)(group->outputs[stream->index] = stream);
  }
  return HAILO_SUCCESS;
}

static Stream *get_stream(gpointer handle, gboolean is_output) {
  require(standin_is_live(handle, "stream"), "the stream must be live");
  require(((Stream *)handle)->is_output == is_output, "the stream must go this way");
  return handle;
}

hailo_status hailo_get_input_vstream_info(hailo_input_vstream handle, hailo_vstream_info_t *info) {
  *info = describe(get_stream(handle, FALSE)->group->model, FALSE, 0);
  return HAILO_SUCCESS;
}

hailo_status hailo_get_output_vstream_info(hailo_output_vstream handle,
                                           hailo_vstream_info_t *info) {
  const Stream *stream = get_stream(handle, TRUE);

  *info = describe(stream->group->model, TRUE, stream->index);
  return HAILO_SUCCESS;
}

static void release_stream(Stream *stream) {
  pthread_mutex_lock(&lock);
  require(!stream->busy, "the stream must not be in use");
  g_queue_clear_full(&stream->frames, g_free);
  n_streams--;
  pthread_mutex_unlock(&lock);
  standin_release(stream);
}

hailo_status hailo_release_input_vstreams(const hailo_input_vstream *streams, size_t count) {
  for (gsize i = 0; i < count; i++)
    release_stream(get_stream(streams[i], FALSE));
  return HAILO_SUCCESS;
}

hailo_status hailo_release_output_vstreams(const hailo_output_vstream *streams, size_t count) {
  for (gsize i = 0; i < count; i++)
    release_stream(get_stream(streams[i], TRUE));
  return HAILO_SUCCESS;
}

static gboolean is_ready(const Stream *stream) {
  const Group *group = stream->group;

  if (stream->is_output)
    return stream->frames.length > 0 &&
           group->n_written >= (guint)standin_get_setting("STANDIN_GATHER", 0);
  for (guint i = 0; i < group->model->n_tensors[1]; i++) {
    if (group->outputs[i]->frames.length >= group->outputs[i]->params.queue_size)
      return FALSE;
  }
  return TRUE;
}

/* Checks a transfer, and waits until it can be made. It returns with the lock held. */
static hailo_status begin_transfer(Stream *stream, gsize size, gint fault, guint *type) {
  hailo_vstream_info_t info = describe(stream->group->model, stream->is_output, stream->index);
  gint64 end_us = g_get_real_time() + stream->params.timeout_ms * G_TIME_SPAN_MILLISECOND;
  struct timespec end = {end_us / G_USEC_PER_SEC, end_us % G_USEC_PER_SEC * 1000};
  gboolean timed_out = FALSE;
  size_t frame_size;

  hailo_get_vstream_frame_size(&info, &stream->params.user_buffer_format, &frame_size);
  require(size == frame_size, "the size must be a frame's");
  *type = get_type(&info, &stream->params.user_buffer_format);
  pthread_mutex_lock(&lock);
  require(!stream->busy, "a stream is for one thread at a time");
  if (fault && fault != STANDIN_HANG)
    return fault;
  stream->busy = TRUE;
  while (!timed_out && !stream->group->shut_down && (fault || !is_ready(stream)))
    timed_out = pthread_cond_timedwait(&changed, &lock, &end) != 0;
  stream->busy = FALSE;
  return stream->group->shut_down ? HAILO_STREAM_ABORT : timed_out ? HAILO_TIMEOUT : HAILO_SUCCESS;
}

static hailo_status end_transfer(hailo_status status) {
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
  return status;
}

hailo_status hailo_vstream_write_raw_buffer(hailo_input_vstream handle, const void *data,
                                            size_t size) {
  Stream *stream = get_stream(handle, FALSE);
  Group *group = stream->group;
  guint type;
  hailo_status status = begin_transfer(stream, size, standin_get_fault(__func__), &type);

  if (status != HAILO_SUCCESS)
    return end_transfer(status);
  require(type == HAILO_FORMAT_TYPE_UINT8, "a picture is bytes");
  g_autofree gfloat *picture = g_new(gfloat, size);
  for (gsize i = 0; i < size; i++)
    picture[i] = ((const guint8 *)data)[i];
  for (guint i = 0; i < group->model->n_tensors[1]; i++)
    g_queue_push_tail(&group->outputs[i]->frames, standin_compute(group->model, picture, i));
  group->n_written++;
  return end_transfer(HAILO_SUCCESS);
}

/* A read that fails leaves its frame in the stream, where the next read would find it. */
hailo_status hailo_vstream_read_raw_buffer(hailo_output_vstream handle, void *data, size_t size) {
  Stream *stream = get_stream(handle, TRUE);
  const StandinTensor *tensor = &stream->group->model->tensors[1][stream->index];
  guint type;
  hailo_status status = begin_transfer(stream, size, standin_get_fault(__func__), &type);

  if (status != HAILO_SUCCESS)
    return end_transfer(status);
  g_autofree gfloat *values = g_queue_pop_head(&stream->frames);
  for (gsize i = 0; i < tensor->count; i++) {
    if (stream->params.user_buffer_format.order == HAILO_FORMAT_ORDER_HAILO_NMS_BY_SCORE)
      ((guint8 *)data)[i] = (guint8)values[i];
    else if (type == HAILO_FORMAT_TYPE_FLOAT32)
      ((gfloat *)data)[i] = values[i];
    else if (type == HAILO_FORMAT_TYPE_UINT16)
      ((guint16 *)data)[i] = (guint16)standin_quantise(tensor, values[i], 0, G_MAXUINT16);
    else
      ((guint8 *)data)[i] = (guint8)standin_quantise(tensor, values[i], 0, G_MAXUINT8);
  }
  return end_transfer(HAILO_SUCCESS);
}
