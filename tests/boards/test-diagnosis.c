/* What is concluded from a board's /sys, /dev and /proc, here laid out in a folder. */
#include "hailo/board.h"
#include "rknn/board.h"
#include "runtime/model/big-cores.h"
#include "tests/support/support.h"

static void add_file(const gchar *name, const gchar *contents, gssize length) {
  g_autofree gchar *path = test_tmp_path(name), *folder = g_path_get_dirname(path);

  ck_assert_int_eq(g_mkdir_with_parents(folder, 0700), 0);
  ck_assert(g_file_set_contents(path, contents, length, NULL));
}

static void assert_obstacle(const gchar *root, const gchar *expected) {
  g_autofree gchar *obstacle = npu_rknn_board_find_obstacle(root);

  ck_assert_ptr_nonnull(obstacle);
  assert_contains(obstacle, expected);
  assert_contains(obstacle, "\nhint: ");
}

START_TEST(a_rockchip_board_says_what_it_lacks) {
  static const gchar compatible[] = "rockchip,rk3588s-orangepi-5\0rockchip,rk3588";
  g_autofree gchar *root = test_tmp_path("rockchip");

  assert_obstacle(root, "the device is missing");
  add_file("rockchip/proc/device-tree/compatible", compatible, sizeof compatible);
  assert_obstacle(root, "the driver is missing: this RK3588's kernel");
  add_file("rockchip/sys/bus/platform/drivers/rocket/bind", "", 0);
  assert_obstacle(root, "mainline driver");
  add_file("rockchip/sys/bus/platform/drivers/RKNPU/fdab0000.npu/drm/card1/dev", "", 0);
  assert_obstacle(root, "/dev/dri/card1 cannot be opened");
  add_file("rockchip/dev/dri/card1", "", 0);
  ck_assert_ptr_null(npu_rknn_board_find_obstacle(root));
}
END_TEST

START_TEST(a_hailo_host_says_what_it_lacks) {
  g_autofree gchar *root = test_tmp_path("pi");

  add_file("pi/sys/bus/pci/devices/0000:00:00.0/vendor", "0x14e4\n", -1);
  assert_contains(npu_hailo_board_explain_absence(root), "the device is missing");
  add_file("pi/sys/bus/pci/devices/0000:01:00.0/vendor", "0x1e60\n", -1);
  add_file("pi/sys/bus/pci/devices/0000:01:00.0/device", "0x2864\n", -1);
  assert_contains(npu_hailo_board_explain_absence(root), "the driver is missing");
  add_file("pi/sys/bus/pci/devices/0000:01:00.0/device", "0x45c4\n", -1);
  assert_contains(npu_hailo_board_explain_absence(root), "Hailo-10 is not supported");
}
END_TEST

/* The capacities of an RK3588, whose first four cores are little. */
START_TEST(lanes_keep_to_the_big_cores) {
  static const gchar *const capacities[] = {"414\n",  "414\n",  "414\n",  "414\n",
                                            "1002\n", "1002\n", "1024\n", "1024\n"};
  g_autofree gchar *folder = test_tmp_path("cpu");
  cpu_set_t all = {0}, little = {0};

  for (guint id = 0; id < 8; id++)
    CPU_SET(id, &all);
  ck_assert(!npu_drop_little_cores(&all, folder) && CPU_COUNT(&all) == 8);
  for (guint id = 0; id < 8; id++) {
    g_autofree gchar *name = g_strdup_printf("cpu/cpu%u/cpu_capacity", id);

    add_file(name, capacities[id], -1);
  }
  ck_assert(npu_drop_little_cores(&all, folder));
  for (guint id = 0; id < 8; id++)
    ck_assert_int_eq(CPU_ISSET(id, &all), id >= 4);

  CPU_SET(1, &little);
  CPU_SET(2, &little);
  ck_assert(!npu_drop_little_cores(&little, folder) && CPU_COUNT(&little) == 2);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("diagnosis");

  tcase_add_test(tcase, a_rockchip_board_says_what_it_lacks);
  tcase_add_test(tcase, a_hailo_host_says_what_it_lacks);
  tcase_add_test(tcase, lanes_keep_to_the_big_cores);
  return test_run("diagnosis", tcase);
}
