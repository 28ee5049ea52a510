#include "tools/selftest/host.h"

#include <gst/gst.h>
#include <npu/buffer.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "runtime/kernels/kernels.h"
#include "tools/installation.h"
#include "tools/selftest/child.h"

#define BUFFER_SIZE (1 << 20)

void selftest_describe_machine(SelftestReport *report) {
  g_autofree gchar *system = g_get_os_info(G_OS_INFO_KEY_PRETTY_NAME), *board = NULL;
  g_autofree gchar *gstreamer = gst_version_string();
  g_autofree gchar *memory = g_format_size_full(
      (guint64)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), G_FORMAT_SIZE_IEC_UNITS);
  struct utsname kernel = {0};

  uname(&kernel);
  if (g_file_get_contents("/proc/device-tree/model", &board, NULL, NULL))
    selftest_report_print(report, 2, board);
  g_autofree gchar *text =
      g_strdup_printf("%s, %u cores, kernels for %s, %s of memory\n%s, Linux %s, %s",
                      kernel.machine, g_get_num_processors(), npu_cpu_name(npu_cpu_detect()),
                      memory, system ? system : "An unknown system", kernel.release, gstreamer);
  selftest_report_print(report, 2, text);
}

static SelftestChild run_kernel_program(const gchar *family, const gchar *job, gint64 deadline) {
  g_autofree gchar *name = g_strdup_printf("kernels/%s-%s", family, job);
  g_autofree gchar *program = installation_find_test(name, name);

  return selftest_child_run((const gchar *[]){program, NULL}, deadline);
}

void selftest_check_kernels(SelftestReport *report, gint64 deadline) {
  static const gchar *const families[] = {"preprocess", "convert", "scan", "maps"};

  if (npu_cpu_detect() == NPU_CPU_C) {
    selftest_report_add(report, SELFTEST_SKIPPED, "all",
                        "this build or processor has only the C kernels");
    return;
  }
  for (gsize i = 0; i < G_N_ELEMENTS(families); i++) {
    g_auto(SelftestChild) twins = run_kernel_program(families[i], "twins", deadline);
    g_auto(SelftestChild) times = run_kernel_program(families[i], "times", deadline);
    g_autofree gchar *detail =
        g_strdup_printf("against the C twins: %s\n%s", g_strchomp(twins.output), times.output);

    selftest_report_add(report, MAX(twins.verdict, times.verdict), families[i], detail);
  }
}

/* Writes a buffer, and reads it back; through its descriptor, if it has one. */
static gboolean try_memory(NpuMemoryKind kind, GError **error) {
  g_autoptr(NpuBuffer) buffer = npu_buffer_new(kind, BUFFER_SIZE, error);
  gboolean same = TRUE;

  if (!buffer || !npu_buffer_begin_access(buffer, error))
    return FALSE;
  for (guint i = 0; i < BUFFER_SIZE; i++)
    ((guint8 *)npu_buffer_get_data(buffer))[i] = i % 251;
  if (!npu_buffer_end_access(buffer, error))
    return FALSE;

  gint fd = npu_buffer_get_fd(buffer);
  g_autoptr(NpuBuffer) reader = fd < 0 ? npu_buffer_ref(buffer) : npu_buffer_import(fd, 0, error);
  if (!reader || !npu_buffer_begin_access(reader, error))
    return FALSE;
  for (guint i = 0; i < BUFFER_SIZE; i++)
    same &= ((const guint8 *)npu_buffer_get_data(reader))[i] == i % 251;
  if (!npu_buffer_end_access(reader, error))
    return FALSE;
  if (!same)
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "it does not hold what was written");
  return same;
}

void selftest_check_memory(SelftestReport *report) {
  static const gchar *const names[] = {
      [NPU_MEMORY_HOST] = "host", [NPU_MEMORY_MEMFD] = "memfd", [NPU_MEMORY_DMABUF] = "dmabuf"};

  for (NpuMemoryKind kind = 0; kind < G_N_ELEMENTS(names); kind++) {
    g_autoptr(GError) error = NULL;

    if (try_memory(kind, &error))
      selftest_report_add(report, SELFTEST_PASSED, names[kind], "");
    else if (g_error_matches(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED))
      selftest_report_add(report, SELFTEST_SKIPPED, names[kind], error->message);
    else
      selftest_report_add(report, SELFTEST_FAILED, names[kind], error->message);
  }
}
