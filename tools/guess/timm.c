/* The recipe that timm saves in config.json. */
#include "tools/guess/exporters.h"

#include "tools/guess/settings.h"

#define CONFIG "config.json"
#define FROM "from timm's " CONFIG
#define DEFAULT_CROP 0.875f

/* Older files have the recipe's keys at the top. */
static const NpuNode *find_recipe(const NpuDocument *config) {
  const NpuNode *recipe = config ? npu_node_get(config->root, "pretrained_cfg") : NULL;

  if (config && !recipe && npu_node_get(config->root, "architecture") &&
      npu_node_get(config->root, "input_size"))
    return config->root;
  return recipe;
}

/* @axis is 1 for the height, and 2 for the width. */
static guint read_side(const NpuNode *recipe, const gchar *key, guint axis) {
  return npu_settings_read_side(npu_node_item(npu_node_get(recipe, key), axis));
}

gboolean npu_timm_read(NpuDraft *self, NpuExported *exported) {
  const sima_ev_strided_desc *output = &npu_model_get_tensor(self->model, NPU_OUTPUT, 0)->logical;
  const gchar *path = NULL;
  g_autoptr(NpuDocument) config = npu_settings_open(self, CONFIG, &path);
  const NpuNode *recipe = find_recipe(config);
  gint64 classes = -1, features = -1, width = output->sizes[MAX(output->rank, 1) - 1];

  if (!recipe)
    return FALSE;
  npu_draft_set_size(self, read_side(recipe, "input_size", 1), read_side(recipe, "input_size", 2),
                     FROM);
  npu_node_int(npu_node_get(config->root, "num_classes"), 0, G_MAXINT, &classes);
  npu_node_int(npu_node_get(config->root, "num_features"), 0, G_MAXINT, &features);

  gboolean headless = classes == 0 || (width > 0 && width == features && width != classes);
  exported->source = "timm's " CONFIG;
  exported->task = exported->type = headless ? "embedding" : "classification";
  if (npu_node_get(config->root, "label_names") || npu_node_get(config->root, "id2label"))
    exported->labels = path;
  return TRUE;
}

static void read_geometry(NpuDraft *self, const NpuNode *recipe) {
  SimaPluginProcessCvuStagePayload *payload = &self->preprocess;
  const gchar *mode = npu_settings_get_text(recipe, "crop_mode");
  guint side = npu_draft_get_side(self, SIMA_EV_AXIS_H);

  payload->resize = g_strcmp0(mode, "squash") == 0 ? NPU_RESIZE_STRETCH : NPU_RESIZE_CROP;
  payload->crop_fraction = DEFAULT_CROP;
  self->why_resize = FROM;
  npu_node_float(npu_node_get(recipe, "crop_pct"), 0.01, 1, &payload->crop_fraction);
  if (side == read_side(recipe, "test_input_size", 1) && side != read_side(recipe, "input_size", 1))
    npu_node_float(npu_node_get(recipe, "test_crop_pct"), 0.01, 1, &payload->crop_fraction);
  if (g_strcmp0(mode, "border") == 0) {
    payload->resize = NPU_RESIZE_LETTERBOX;
    payload->crop_fraction = 0;
    self->why_resize = NPU_GUESS "the nearest to timm's \"border\"";
  }
}

gboolean npu_timm_read_preprocess(NpuDraft *self) {
  g_autoptr(NpuDocument) config = npu_settings_open(self, CONFIG, NULL);
  const NpuNode *recipe = find_recipe(config);
  const gchar *filter = npu_settings_get_text(recipe, "interpolation");
  NpuLevels levels = *npu_levels_get(NPU_LEVELS_UNIT);

  if (!recipe)
    return FALSE;
  npu_draft_set_color(self, NPU_COLOR_RGB, FROM);
  if (npu_settings_read_three(npu_node_get(recipe, "mean"), -1e6, levels.mean) &&
      npu_settings_read_three(npu_node_get(recipe, "std"), 1e-6, levels.std)) {
    npu_levels_apply(&levels, &self->preprocess);
    self->why_levels = FROM;
  }
  self->preprocess.scaling = g_strcmp0(filter, "bilinear") == 0  ? NPU_SCALING_ANTIALIASED_BILINEAR
                             : g_strcmp0(filter, "nearest") == 0 ? NPU_SCALING_NEAREST
                                                                 : NPU_SCALING_ANTIALIASED_BICUBIC;
  self->why_scaling = FROM;
  if (npu_draft_may_crop(self))
    read_geometry(self, recipe);
  return TRUE;
}
