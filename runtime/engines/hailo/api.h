/* The part of HailoRT's C interface that we use. It is the same from release 4.20 to 4.23. */
#pragma once

#include <assert.h>
#include <glib.h>
#include <stdbool.h>

#define HAILO_MAX_STREAMS 40
#define HAILO_MAX_GROUPS 8
#define HAILO_NAME_SIZE 128

typedef struct HailoFile HailoFile;
typedef struct HailoDevice HailoDevice;
typedef struct HailoGroup HailoGroup;
typedef struct HailoStream HailoStream;

enum {
  HAILO_TIMED_OUT = 4,
  HAILO_CANNOT_OPEN_FILE = 13,
  HAILO_BAD_FILE = 26,
  HAILO_DRIVER_FAILED = 36,
  HAILO_NO_DRIVER = 64,
  HAILO_IN_USE = 73,
  HAILO_NO_FREE_DEVICE = 74,
  HAILO_WRONG_DRIVER = 76,
  HAILO_DRIVER_BAD_REPLY = 85,
  HAILO_DRIVER_BAD_REQUEST = 86,
  HAILO_DAMAGED_FILE = 91,
  HAILO_UNSUPPORTED_FILE = 92,
  HAILO_WRONG_CHIP = 93,
};

enum {
  HAILO_AUTOMATIC,
  HAILO_UINT8,
  HAILO_UINT16,
  HAILO_FLOAT32,
};

/* On the host, FCR and F8CR are plain NHWC. */
enum {
  HAILO_NHWC = 1,
  HAILO_FCR = 3,
  HAILO_F8CR = 4,
  HAILO_NHW = 5,
  HAILO_NC = 6,
  HAILO_NMS = 9, /* the older name of HAILO_NMS_BY_CLASS */
  HAILO_NCHW = 11,
  HAILO_NMS_WITH_MASKS = 20,
  HAILO_NMS_BY_CLASS = 22,
  HAILO_NMS_BY_SCORE = 23,
};

typedef struct {
  guint32 major, minor, revision;
} HailoVersion;

typedef struct {
  gchar text[32];
} HailoDeviceId;

typedef struct {
  guint32 type, order, flags;
} HailoFormat;

typedef struct {
  gchar name[HAILO_NAME_SIZE], network[2 * HAILO_NAME_SIZE + 1];
  guint32 is_output;
  HailoFormat format;
  union {
    struct {
      guint32 height, width, features;
    } shape;
    struct {
      guint32 n_classes, boxes_per_class, more[2];
    } nms;
  };
  gfloat zero_point, scale, lowest, highest;
} HailoStreamInfo;

typedef struct {
  gchar name[HAILO_NAME_SIZE];
  HailoFormat format;
  guint32 timeout_ms, queue_size, statistics[2];
} HailoStreamParams;

static_assert(sizeof(HailoStreamInfo) == 436, "the library fills arrays of these");
static_assert(sizeof(HailoStreamParams) == 156, "the library fills arrays of these");

/* The result, the name after "hailo_", and the parameters. A count that is passed by its address
 * gives the array's room, and comes back as the number filled. */
#define NPU_HAILO_CALLS(X)                                                                         \
  X(int, get_library_version, HailoVersion *)                                                      \
  X(const char *, get_status_message, int status)                                                  \
  X(int, scan_devices, gpointer params, HailoDeviceId *, size_t *count)                            \
  X(int, create_hef_file, HailoFile **, const char *path)                                          \
  X(int, release_hef, HailoFile *)                                                                 \
  X(int, hef_get_all_vstream_infos, HailoFile *, const char *network, HailoStreamInfo *,           \
    size_t *count)                                                                                 \
  X(int, get_vstream_frame_size, HailoStreamInfo *, HailoFormat *, size_t *bytes)                  \
  X(int, create_vdevice, gpointer params, HailoDevice **)                                          \
  X(int, release_vdevice, HailoDevice *)                                                           \
  X(int, configure_vdevice, HailoDevice *, HailoFile *, gpointer params, HailoGroup **,            \
    size_t *count)                                                                                 \
  X(int, shutdown_network_group, HailoGroup *)                                                     \
  X(int, make_input_vstream_params, HailoGroup *, bool, int type, HailoStreamParams *,             \
    size_t *count)                                                                                 \
  X(int, make_output_vstream_params, HailoGroup *, bool, int type, HailoStreamParams *,            \
    size_t *count)                                                                                 \
  X(int, create_input_vstreams, HailoGroup *, const HailoStreamParams *, size_t, HailoStream **)   \
  X(int, create_output_vstreams, HailoGroup *, const HailoStreamParams *, size_t, HailoStream **)  \
  X(int, get_input_vstream_info, HailoStream *, HailoStreamInfo *)                                 \
  X(int, get_output_vstream_info, HailoStream *, HailoStreamInfo *)                                \
  X(int, release_input_vstreams, HailoStream *const *, size_t)                                     \
  X(int, release_output_vstreams, HailoStream *const *, size_t)                                    \
  X(int, vstream_write_raw_buffer, HailoStream *, const void *, size_t bytes)                      \
  X(int, vstream_read_raw_buffer, HailoStream *, void *, size_t bytes)
