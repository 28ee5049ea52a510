/* Reporting a fault, with the part of the row that has it. */
#include "manifest/table/checker.h"

#include "runtime/stage/row.h"

static gchar *describe_part(const SimaPluginStageSpec *stage, NpuPart part, guint index) {
  const gchar *what = "segment";
  const gchar *name;

  switch (part) {
  case NPU_PART_INPUT:
    what = "input";
    name = npu_stage_name(stage, stage->logical_inputs[index].name);
    break;
  case NPU_PART_OUTPUT:
    what = "output";
    name = npu_stage_name(stage, stage->logical_outputs[index].name);
    break;
  case NPU_PART_INPUT_SEGMENT:
    name = npu_stage_name(stage, stage->physical_inputs[index].name);
    break;
  case NPU_PART_OUTPUT_SEGMENT:
    name = npu_stage_name(stage, stage->physical_outputs[index].name);
    break;
  default:
    return g_strdup("");
  }
  return name ? g_strdup_printf(", %s \"%s\"", what, name)
              : g_strdup_printf(", %s %u", what, index);
}

gboolean npu_check_fail(NpuChecker *self, NpuPart part, guint index, const gchar *format, ...) {
  g_autoptr(GString) message = g_string_new(NULL);
  va_list args;

  if (self->stage) {
    g_autofree gchar *where = describe_part(self->stage, part, index);
    const gchar *id = self->stage->logical_stage_id;

    g_string_printf(message, "stage \"%s\"%s: ", id ? id : "", where);
  }
  va_start(args, format);
  g_string_append_vprintf(message, format, args);
  va_end(args);
  self->func(self->stage, part, index, message->str, self->data);
  self->faults++;
  return FALSE;
}
