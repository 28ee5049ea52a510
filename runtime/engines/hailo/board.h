/* What the kernel says about a Hailo module. It needs no library. */
#pragma once

#include <glib.h>

#define NPU_HAILO_NO_HAILO_10                                                                      \
  "Hailo-10 is not supported, because HailoRT's C interface cannot run it; Hailo-8 and 8L are"

/* Why HailoRT finds no device, with a hint. @root is "/", or a folder that holds the same files. */
const gchar *npu_hailo_board_explain_absence(const gchar *root);
