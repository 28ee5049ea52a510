#include "tools/accuracy/choices.h"

#include <math.h>

/* As a part of the span from black to white. */
#define ALIKE 0.01

static void add_levels(const Setting *current, NpuLevelsKind kind, GArray *settings) {
  Setting setting = *current;

  npu_levels_apply(npu_levels_get(kind), &setting);
  g_array_append_val(settings, setting);
}

static void vary_levels(const Setting *current, const NpuUsual *usual, GArray *settings) {
  add_levels(current, usual->levels, settings);
  for (NpuLevelsKind kind = 0; kind <= NPU_LEVELS_CENTRED_BYTES; kind++)
    add_levels(current, kind, settings);
}

static gchar *describe_levels(const Setting *setting) {
  g_autofree gchar *range = npu_preprocess_write_key(setting, "range");
  g_autofree gchar *mean = npu_preprocess_write_key(setting, "mean");
  g_autofree gchar *std = npu_preprocess_write_key(setting, "std");
  GString *text = g_string_new(NULL);

  g_string_append_printf(text, "range %s", range);
  if (!g_str_equal(mean, "[0, 0, 0]"))
    g_string_append_printf(text, ", mean %s", mean);
  if (!g_str_equal(std, "[1, 1, 1]"))
    g_string_append_printf(text, ", std %s", std);
  return g_string_free(text, FALSE);
}

/* Each colour keeps its mean and deviation. */
static void add_color(const Setting *current, NpuColor color, GArray *settings) {
  Setting setting = *current;

  setting.color = color;
  for (guint i = 0; color != current->color && i < 3; i++) {
    setting.mean[i] = current->mean[2 - i];
    setting.std[i] = current->std[2 - i];
  }
  g_array_append_val(settings, setting);
}

static void vary_color(const Setting *current, const NpuUsual *usual, GArray *settings) {
  if (current->color == NPU_COLOR_GRAY)
    return;
  add_color(current, usual->color, settings);
  add_color(current, usual->color == NPU_COLOR_RGB ? NPU_COLOR_BGR : NPU_COLOR_RGB, settings);
}

static gchar *describe_color(const Setting *setting) {
  return npu_preprocess_write_key(setting, "color");
}

static void add_resize(const Setting *current, NpuResize resize, NpuAlign align, gfloat pad,
                       GArray *settings) {
  Setting setting = *current;

  setting.resize = resize;
  if (resize != current->resize)
    setting.crop_fraction = 0;
  if (resize == NPU_RESIZE_LETTERBOX) {
    setting.align = align;
    setting.pad = pad;
  }
  g_array_append_val(settings, setting);
}

static void vary_resize(const Setting *current, const NpuUsual *usual, GArray *settings) {
  Setting habit = npu_usual_preprocess(usual);

  /* The others would need a size. */
  if (current->resize == NPU_RESIZE_NONE)
    return;
  add_resize(current, habit.resize, habit.align, habit.pad, settings);
  add_resize(current, NPU_RESIZE_LETTERBOX, NPU_ALIGN_CENTER, habit.pad, settings);
  add_resize(current, NPU_RESIZE_LETTERBOX, NPU_ALIGN_TOP_LEFT, habit.pad, settings);
  add_resize(current, NPU_RESIZE_STRETCH, 0, 0, settings);
  add_resize(current, NPU_RESIZE_CROP, 0, 0, settings);
}

static gchar *describe_resize(const Setting *setting) {
  g_autofree gchar *resize = npu_preprocess_write_key(setting, "resize");
  g_autofree gchar *align = npu_preprocess_write_key(setting, "align");
  g_autofree gchar *pad = npu_preprocess_write_key(setting, "pad");

  return setting->resize == NPU_RESIZE_LETTERBOX
             ? g_strdup_printf("%s, align %s, pad %s", resize, align, pad)
             : g_steal_pointer(&resize);
}

const Question questions[] = {
    {"range and normalisation", {"range", "mean", "std"}, vary_levels, describe_levels, 0.05},
    {"channel order", {"color"}, vary_color, describe_color, 0.1},
    /* A mode that makes things larger finds more of them, without being more right. */
    {"resize mode", {"resize", "align", "pad"}, vary_resize, describe_resize, 0.3},
    {NULL},
};

static gdouble find_level(const Setting *setting, guint channel, guint end) {
  return (setting->range[end] - setting->mean[channel]) / setting->std[channel];
}

gboolean settings_are_alike(const Setting *a, const Setting *b) {
  for (guint channel = 0; channel < (a->color == NPU_COLOR_GRAY ? 1u : 3u); channel++) {
    gdouble slack = ALIKE * fabs(find_level(a, channel, 1) - find_level(a, channel, 0));

    for (guint end = 0; end < 2; end++) {
      if (fabs(find_level(a, channel, end) - find_level(b, channel, end)) > slack)
        return FALSE;
    }
  }
  return a->color == b->color && a->resize == b->resize &&
         (a->resize != NPU_RESIZE_LETTERBOX || (a->align == b->align && a->pad == b->pad));
}
