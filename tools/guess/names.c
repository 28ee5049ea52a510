/* Finds names for a model's classes. The planner judges whether a source fits. */
#include "tools/guess/draft.h"

#include "runtime/base/text.h"
#include "tools/emit/write.h"

#define MAX_LABEL_FILES 16

static gboolean try_labels(NpuDraft *self, const gchar *yaml, const gchar *why) {
  self->labels = yaml;
  self->why_labels = why;

  g_autoptr(NpuPlan) plan = npu_draft_plan(self, NULL);
  if (!plan)
    self->labels = NULL;
  return plan != NULL;
}

static gboolean try_file(NpuDraft *self, const gchar *path, const gchar *why) {
  g_autoptr(GString) yaml = g_string_new(NULL);

  if (!path || !g_utf8_validate(path, -1, NULL))
    return FALSE;
  npu_write_text(yaml, path);
  return try_labels(self, npu_arena_text(self->arena, yaml->str), why);
}

static gboolean try_beside(NpuDraft *self, const gchar *name) {
  return try_file(self, npu_draft_find_beside(self, name), NPU_GUESS "found beside the model");
}

static gboolean try_usual_files(NpuDraft *self) {
  static const gchar *const endings[] = {".labels.txt", "_labels.txt", ".labels", ".names", ".txt"};
  static const gchar *const names[] = {"labels.txt", "classes.txt", "labelmap.txt",
                                       "synset.txt", "data.yaml",   "metadata.yaml"};

  for (guint i = 0; i < G_N_ELEMENTS(endings); i++) {
    if (try_beside(self, npu_draft_printf(self, "%s%s", self->stem, endings[i])))
      return TRUE;
  }
  for (guint i = 0; i < G_N_ELEMENTS(names); i++) {
    if (try_beside(self, names[i]))
      return TRUE;
  }
  return FALSE;
}

static gboolean try_labels_folder(NpuDraft *self) {
  g_autoptr(GDir) dir = g_dir_open(npu_draft_printf(self, "%s/labels", self->folder), 0, NULL);
  g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

  /* A folder of many files holds a data set's boxes, not names. */
  for (const gchar *name; dir && (name = g_dir_read_name(dir));) {
    if (names->len == MAX_LABEL_FILES)
      return FALSE;
    g_ptr_array_add(names, g_build_filename("labels", name, NULL));
  }
  npu_strings_sort(names);
  for (guint i = 0; i < names->len; i++) {
    if (try_beside(self, names->pdata[i]))
      return TRUE;
  }
  return FALSE;
}

static gboolean try_built_in(NpuDraft *self, guint classes) {
  const gchar *why = npu_draft_printf(self, NPU_GUESS "by the number of classes, %u", classes);
  const gchar *subject = self->usual->subject;
  gboolean map = g_str_equal(self->type, "semantic");

  if (g_str_equal(self->type, "classification"))
    return FALSE;
  if (classes == 80 || classes == 81 || classes == 90 || classes == 91)
    return try_labels(self, "coco", why);
  if (classes == 20 || classes == 21)
    return try_labels(self, classes == 20 ? "voc20" : "voc21", why);
  if (subject && (classes == 1 || classes == 2))
    return (classes == 1 || map || g_str_equal(self->type, "ultraface")) &&
           try_labels(self,
                      npu_draft_printf(self, "[%s%s]", classes == 2 ? "background, " : "", subject),
                      NPU_GUESS "what this family usually finds");
  return classes == 0 && !map &&
         try_labels(self, g_str_has_prefix(self->type, "ssd") ? "coco90" : "coco",
                    NPU_GUESS "the outputs do not show how many classes there are");
}

void npu_draft_find_labels(NpuDraft *self, const NpuExported *exported, guint classes) {
  if (g_str_equal(self->type, "embedding"))
    return;
  if (exported->classes > 0 && exported->classes == classes) {
    self->why_labels = npu_draft_printf(self, "the %u stored in the model are used", classes);
    return;
  }
  if (classes == 0 && g_str_equal(self->type, "semantic"))
    classes = npu_draft_count_last_channels(self);
  if (!try_file(self, exported->labels, "from config.json") && !try_usual_files(self) &&
      !try_built_in(self, classes) && !(classes > 2 && try_labels_folder(self)))
    self->why_labels = "names.txt   # none were found, so classes are shown as numbers";
}
