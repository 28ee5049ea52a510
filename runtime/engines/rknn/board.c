#include "rknn/board.h"

#include <glob.h>
#include <unistd.h>

#define MAKER_PREFIX "rockchip,"

gchar *npu_rknn_board_get_chip(const gchar *root) {
  g_autofree gchar *path = g_build_filename(root, "proc/device-tree/compatible", NULL);
  g_autofree gchar *names = NULL;
  const gchar *chip = NULL;
  gsize size = 0;

  g_file_get_contents(path, &names, &size, NULL);
  /* The names end in zeros, and go from the board's to the chip's. */
  for (gsize at = 0; at < size; at += strlen(names + at) + 1) {
    if (g_str_has_prefix(names + at, MAKER_PREFIX))
      chip = names + at + strlen(MAKER_PREFIX);
  }
  return chip ? g_ascii_strup(chip, -1) : NULL;
}

/* The driver is built either as a device of its own or as a DRM card. */
static gchar *find_node(const gchar *root) {
  g_autofree gchar *own = g_build_filename(root, "dev/rknpu", NULL);
  g_autofree gchar *cards =
      g_build_filename(root, "sys/bus/platform/drivers/RKNPU/*/drm/card*", NULL);
  gchar *node = NULL;
  glob_t found;

  if (g_file_test(own, G_FILE_TEST_EXISTS))
    return g_steal_pointer(&own);
  if (glob(cards, 0, NULL, &found) == 0)
    node = g_build_filename(root, "dev/dri", strrchr(found.gl_pathv[0], '/'), NULL);
  globfree(&found);
  return node;
}

gchar *npu_rknn_board_find_obstacle(const gchar *root) {
  g_autofree gchar *node = find_node(root), *chip = npu_rknn_board_get_chip(root);
  g_autofree gchar *mainline = g_build_filename(root, "sys/bus/platform/drivers/rocket", NULL);

  if (node && access(node, R_OK | W_OK) == 0)
    return NULL;
  if (node)
    return g_strdup_printf("the NPU's device %s cannot be opened\n"
                           "hint: join the groups video and render, and log in again; "
                           "a container must be given the device",
                           node);
  if (!chip)
    return g_strdup("the device is missing: this machine has no Rockchip NPU\n"
                    "hint: a .rknn file runs only on the chip that it was compiled for");
  if (g_file_test(mainline, G_FILE_TEST_EXISTS))
    return g_strdup_printf("the driver is the wrong one: this %s has the mainline driver "
                           "\"rocket\", and librknnrt.so needs \"rknpu\"\n"
                           "hint: boot the board's vendor kernel, or run a TFLite file with the "
                           "option \"delegate: teflon\"",
                           chip);
  return g_strdup_printf("the driver is missing: this %s's kernel has no \"rknpu\" device\n"
                         "hint: boot the board's vendor kernel, with the NPU enabled in its "
                         "device tree",
                         chip);
}
