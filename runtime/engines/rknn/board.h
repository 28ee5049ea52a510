/* What the kernel says about a Rockchip NPU. It needs no library. */
#pragma once

#include <glib.h>

/* In both functions @root is "/", or a folder that holds the same files. */

/* The chip's name, such as "RK3588"; NULL on another maker's machine. */
gchar *npu_rknn_board_get_chip(const gchar *root);

/* Why Rockchip's library cannot reach an NPU, with a hint; NULL if it can. */
gchar *npu_rknn_board_find_obstacle(const gchar *root);
