/* The types and numbers of HailoRT 4, under Hailo's names. With Hailo's own header on the include
 * path the stand-in is built against that instead, which checks our engine against it. */
#pragma once

#pragma GCC visibility push(default)
#if __has_include(<hailo/hailort.h>)
#include <hailo/hailort.h>
#else
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int hailo_status, hailo_format_type_t;
typedef void hailo_scan_devices_params_t, hailo_vdevice_params_t, hailo_configure_params_t;
typedef void *hailo_hef, *hailo_vdevice, *hailo_configured_network_group;
typedef void *hailo_input_vstream, *hailo_output_vstream;

enum {
  HAILO_SUCCESS = 0,
  HAILO_TIMEOUT = 4,
  HAILO_OPEN_FILE_FAILURE = 13,
  HAILO_STREAM_ABORT = 63,
  HAILO_OUT_OF_PHYSICAL_DEVICES = 74,
  HAILO_HEF_FILE_CORRUPTED = 91,
  HAILO_HEF_NOT_SUPPORTED = 92,
  HAILO_FORMAT_TYPE_AUTO = 0,
  HAILO_FORMAT_TYPE_UINT8 = 1,
  HAILO_FORMAT_TYPE_UINT16 = 2,
  HAILO_FORMAT_TYPE_FLOAT32 = 3,
  HAILO_FORMAT_ORDER_AUTO = 0,
  HAILO_FORMAT_ORDER_NHWC = 1,
  HAILO_FORMAT_ORDER_HAILO_NMS_BY_CLASS = 22,
  HAILO_FORMAT_ORDER_HAILO_NMS_BY_SCORE = 23,
};

typedef struct {
  uint32_t major, minor, revision;
} hailo_version_t;

typedef struct {
  char id[32];
} hailo_device_id_t;

typedef struct {
  uint32_t type, order, flags;
} hailo_format_t;

typedef struct {
  char name[128], network_name[257];
  uint32_t direction;
  hailo_format_t format;
  union {
    struct {
      uint32_t height, width, features;
    } shape;
    struct {
      uint32_t number_of_classes, max_bboxes_per_class, max_bboxes_total, max_accumulated_mask_size;
    } nms_shape;
  };
  struct {
    float qp_zp, qp_scale, limvals_min, limvals_max;
  } quant_info;
} hailo_vstream_info_t;

typedef struct {
  hailo_format_t user_buffer_format;
  uint32_t timeout_ms, queue_size, vstream_stats_flags, pipeline_elements_stats_flags;
} hailo_vstream_params_t;

typedef struct {
  char name[128];
  hailo_vstream_params_t params;
} hailo_input_vstream_params_by_name_t, hailo_output_vstream_params_by_name_t;

hailo_status hailo_get_library_version(hailo_version_t *version);
const char *hailo_get_status_message(hailo_status status);
hailo_status hailo_scan_devices(hailo_scan_devices_params_t *params, hailo_device_id_t *ids,
                                size_t *count);
hailo_status hailo_create_hef_file(hailo_hef *hef, const char *path);
hailo_status hailo_release_hef(hailo_hef hef);
hailo_status hailo_hef_get_all_vstream_infos(hailo_hef hef, const char *network,
                                             hailo_vstream_info_t *infos, size_t *count);
hailo_status hailo_get_vstream_frame_size(hailo_vstream_info_t *info, hailo_format_t *format,
                                          size_t *size);
hailo_status hailo_create_vdevice(hailo_vdevice_params_t *params, hailo_vdevice *device);
hailo_status hailo_release_vdevice(hailo_vdevice device);
hailo_status hailo_configure_vdevice(hailo_vdevice device, hailo_hef hef,
                                     hailo_configure_params_t *params,
                                     hailo_configured_network_group *groups, size_t *count);
hailo_status hailo_shutdown_network_group(hailo_configured_network_group handle);
hailo_status hailo_make_input_vstream_params(hailo_configured_network_group handle, bool unused,
                                             hailo_format_type_t type,
                                             hailo_input_vstream_params_by_name_t *params,
                                             size_t *count);
hailo_status hailo_make_output_vstream_params(hailo_configured_network_group handle, bool unused,
                                              hailo_format_type_t type,
                                              hailo_output_vstream_params_by_name_t *params,
                                              size_t *count);
hailo_status hailo_create_input_vstreams(hailo_configured_network_group handle,
                                         const hailo_input_vstream_params_by_name_t *params,
                                         size_t count, hailo_input_vstream *streams);
hailo_status hailo_create_output_vstreams(hailo_configured_network_group handle,
                                          const hailo_output_vstream_params_by_name_t *params,
                                          size_t count, hailo_output_vstream *streams);
hailo_status hailo_get_input_vstream_info(hailo_input_vstream handle, hailo_vstream_info_t *info);
hailo_status hailo_get_output_vstream_info(hailo_output_vstream handle, hailo_vstream_info_t *info);
hailo_status hailo_release_input_vstreams(const hailo_input_vstream *streams, size_t count);
hailo_status hailo_release_output_vstreams(const hailo_output_vstream *streams, size_t count);
hailo_status hailo_vstream_write_raw_buffer(hailo_input_vstream handle, const void *data,
                                            size_t size);
hailo_status hailo_vstream_read_raw_buffer(hailo_output_vstream handle, void *data, size_t size);
#endif
#pragma GCC visibility pop
