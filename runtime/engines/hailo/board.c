#include "hailo/board.h"

/* As sysfs writes the PCI numbers. */
#define HAILO_VENDOR "0x1e60\n"
#define HAILO_8 "0x2864\n"

static gboolean holds(const gchar *folder, const gchar *entry, const gchar *name,
                      const gchar *wanted) {
  g_autofree gchar *path = g_build_filename(folder, entry, name, NULL), *text = NULL;

  return g_file_get_contents(path, &text, NULL, NULL) && g_str_equal(text, wanted);
}

const gchar *npu_hailo_board_explain_absence(const gchar *root) {
  g_autofree gchar *folder = g_build_filename(root, "sys/bus/pci/devices", NULL);
  g_autoptr(GDir) devices = g_dir_open(folder, 0, NULL);
  const gchar *entry;

  while (devices && (entry = g_dir_read_name(devices))) {
    if (!holds(folder, entry, "vendor", HAILO_VENDOR))
      continue;
    if (!holds(folder, entry, "device", HAILO_8))
      return NPU_HAILO_NO_HAILO_10;
    return "the driver is missing: a Hailo-8 is on the PCIe bus, but \"hailo_pci\" has not taken "
           "it\nhint: on Raspberry Pi OS, run \"sudo apt install dkms hailo-all\" and restart; "
           "\"dmesg | grep hailo\" shows why a driver failed";
  }
  return "the device is missing: no Hailo module is on the PCIe bus\n"
         "hint: check its cable and that PCIe is enabled; \"lspci\" should list it";
}
