/* The two files that Hugging Face's Transformers saves beside a model. */
#include "tools/guess/exporters.h"

#include "tools/guess/settings.h"

#define CONFIG "config.json"
#define PREPROCESSOR "preprocessor_config.json"
#define FROM "from " PREPROCESSOR
#define CONVNEXT_STRETCHES_FROM 384
#define USUAL_CROP (224 / 256.f)

/* A size as a preprocessor gives it: a number, [height, width], or a mapping. */
typedef struct {
  guint height, width;
  gboolean edge;   /* it is the shorter edge, and the other follows the picture's shape */
  gboolean number; /* each kind of preprocessor takes a bare number in its own way */
} Size;

static Size read_size(const NpuNode *node) {
  guint count = npu_node_count(node);

  if (!node || count == 0)
    return (Size){0};
  if (node->kind != NPU_NODE_MAP)
    return (Size){npu_settings_read_side(npu_node_item(node, 0)),
                  npu_settings_read_side(npu_node_item(node, count - 1)), .number = count == 1};

  guint edge = npu_settings_read_side(npu_node_get(node, "shortest_edge"));
  if (edge > 0)
    return (Size){edge, edge, .edge = TRUE};
  return (Size){npu_settings_read_side(npu_node_get(node, "height")),
                npu_settings_read_side(npu_node_get(node, "width"))};
}

static gboolean take_size(NpuDraft *self, const NpuNode *node, const gchar *why) {
  Size size = read_size(node);

  return npu_draft_set_size(self, size.height, size.width,
                            size.edge ? NPU_GUESS "a square of the shortest edge in " PREPROCESSOR
                                      : why);
}

/* Whether the preprocessor's class starts with one of @names, which end in NULL. */
static gboolean is_one_of(const NpuNode *root, const gchar *const *names) {
  const gchar *kind = npu_settings_get_text(root, "image_processor_type");

  if (!kind)
    kind = npu_settings_get_text(root, "feature_extractor_type");
  while (kind && *names && !g_str_has_prefix(kind, *names))
    names++;
  return kind && *names;
}

#define IS(root, ...) is_one_of((root), (const gchar *const[]){__VA_ARGS__, NULL})

static gboolean crops(const NpuNode *root) {
  return npu_settings_get_flag(
      root, "do_center_crop",
      IS(root, "DeiT", "Beit", "Bit", "CLIP", "Levit", "MobileNet", "MobileViT", "PoolFormer"));
}

/* An encoder gives its tokens too, beside the one vector that stands for the picture. */
static void find_embedding(NpuDraft *self, NpuExported *exported) {
  for (guint i = 0; i < npu_model_get_n_tensors(self->model, NPU_OUTPUT); i++) {
    const gchar *name = npu_model_get_tensor_name(self->model, NPU_OUTPUT, i);

    if (g_str_equal(name, "image_embeds") ||
        (!self->only_output && g_str_equal(name, "pooler_output"))) {
      self->only_output = name;
      exported->source = CONFIG " and the outputs' names";
      exported->task = exported->type = "embedding";
    }
  }
}

static void read_task(NpuDraft *self, const NpuNode *config, NpuExported *exported) {
  static const NpuRule types[] = {
      {"RTDetr*ForObjectDetection", "rt-detr"},
      {"DFine*ForObjectDetection", "rt-detr"},
      {"Detr*ForObjectDetection", "detr"},
      {"Yolos*ForObjectDetection", "detr"},
      {"TableTransformer*ForObjectDetection", "detr"},
      {"RfDetr*ForObjectDetection", "rf-detr"},
      {"*Det*ForObjectDetection", "deformable-detr"},
      {"*ForImageClassification*", "classification"},
      {"*ForSemanticSegmentation", "semantic"},
      {"*ForDepthEstimation", "depth"},
      {0},
  };
  const NpuNode *architecture = npu_node_item(npu_node_get(config, "architectures"), 0);
  const gchar *name = architecture ? architecture->text : NULL;

  /* A bare encoder, such as "ViTModel", names no task. */
  if (!name || !g_pattern_match_simple("*For?*", name) || g_str_has_suffix(name, "Model")) {
    if (npu_model_get_n_tensors(self->model, NPU_INPUT) == 1)
      find_embedding(self, exported);
    return;
  }
  exported->source = CONFIG;
  exported->task = npu_arena_text(self->arena, name);
  exported->type = npu_rules_apply(types, name);
  exported->ending = g_str_has_suffix(name, "ForObjectDetection") ? "" : NULL;
}

gboolean npu_hugging_face_read(NpuDraft *self, NpuExported *exported) {
  const gchar *path = NULL;
  g_autoptr(NpuDocument) preprocessor = npu_settings_open(self, PREPROCESSOR, NULL);
  g_autoptr(NpuDocument) config = npu_settings_open(self, CONFIG, &path);

  if (config) {
    read_task(self, config->root, exported);
    exported->labels = npu_node_get(config->root, "id2label") ? path : NULL;
    take_size(self, npu_node_get(config->root, "image_size"), "from " CONFIG);
  }
  if (preprocessor && !(crops(preprocessor->root) &&
                        take_size(self, npu_node_get(preprocessor->root, "crop_size"), FROM)))
    take_size(self, npu_node_get(preprocessor->root, "size"), FROM);
  return config || preprocessor;
}

static void read_levels(NpuDraft *self, const NpuNode *root) {
  NpuLevels levels = *npu_levels_get(NPU_LEVELS_UNIT);
  gboolean normalises = npu_settings_get_flag(
      root, "do_normalize", npu_node_get(root, "image_mean") && !IS(root, "RTDetr"));
  gboolean twice = npu_settings_get_flag(root, "include_top", IS(root, "EfficientNet"));
  gfloat factor = 1 / 255.f, std[3];

  npu_node_float(npu_node_get(root, "rescale_factor"), 1e-6, 1e3, &factor);
  levels.range[1] = npu_settings_get_flag(root, "do_rescale", TRUE) ? (gfloat)(255. * factor) : 255;
  if (ABS(levels.range[1] - 1) < 1e-5)
    levels.range[1] = 1;
  if (npu_settings_get_flag(root, "rescale_offset", FALSE)) {
    levels.range[0] -= 1;
    levels.range[1] -= 1;
  }
  if (normalises ? !npu_settings_read_three(npu_node_get(root, "image_mean"), -1e6, levels.mean) ||
                       !npu_settings_read_three(npu_node_get(root, "image_std"), 1e-6, levels.std)
                 : !npu_node_get(root, "do_normalize") && !npu_node_get(root, "do_rescale") &&
                       !IS(root, "MobileViT", "RTDetr"))
    return;
  twice = twice && npu_settings_read_three(npu_node_get(root, "image_std"), 1e-6, std);
  for (guint i = 0; twice && i < 3; i++)
    levels.std[i] *= std[i];
  npu_levels_apply(&levels, &self->preprocess);
  self->why_levels = FROM;
}

static void read_filter(NpuDraft *self, const NpuNode *root) {
  /* By Pillow's numbers. We have no Lanczos (1) or Hamming (5) filter. */
  static const NpuScaling filters[] = {
      NPU_SCALING_NEAREST,
      NPU_SCALING_ANTIALIASED_BICUBIC,
      NPU_SCALING_ANTIALIASED_BILINEAR,
      NPU_SCALING_ANTIALIASED_BICUBIC,
      NPU_SCALING_AREA,
      NPU_SCALING_ANTIALIASED_BILINEAR,
  };
  gint64 filter = IS(root, "EfficientNet") ? 0
                  : IS(root, "DeiT", "Beit", "Bit", "CLIP", "Levit", "PoolFormer", "Siglip", "DPT")
                      ? 3
                      : 2;

  npu_node_int(npu_node_get(root, "resample"), 0, G_N_ELEMENTS(filters) - 1, &filter);
  self->preprocess.scaling = filters[filter];
  self->why_scaling =
      filter == 1 || filter == 5 ? NPU_GUESS "the nearest to the filter in " PREPROCESSOR : FROM;
}

static void set_resize(NpuDraft *self, NpuResize resize, gfloat crop_fraction) {
  self->preprocess.resize = resize;
  self->preprocess.crop_fraction = MIN(crop_fraction, 1);
  self->why_resize = FROM;
}

/* The picture is resized to "size", enlarged by "crop_pct", and cut to "crop_size" if there is one.
 */
static void read_geometry(NpuDraft *self, const NpuNode *root) {
  Size size = read_size(npu_node_get(root, "size"));
  Size crop = read_size(npu_node_get(root, "crop_size"));
  gboolean convnext = IS(root, "ConvNext"), enlarges = convnext || IS(root, "Levit", "PoolFormer");
  gboolean square = !size.edge && (!size.number || !crops(root) || IS(root, "DeiT", "Beit"));
  gfloat share = IS(root, "PoolFormer") ? 0.9f : enlarges ? USUAL_CROP : 1;

  enlarges |= npu_node_float(npu_node_get(root, "crop_pct"), 0.01, 1, &share);
  if (size.height == 0)
    return;

  gboolean stretches = convnext && size.height >= CONVNEXT_STRETCHES_FROM;
  if (!stretches && (enlarges || crops(root))) {
    if (npu_draft_may_crop(self))
      set_resize(self, square && !enlarges ? NPU_RESIZE_STRETCH : NPU_RESIZE_CROP,
                 crops(root) && crop.height ? share * crop.height / size.height : share);
  } else if (stretches || (square && !(size.number && npu_node_get(root, "max_size")))) {
    set_resize(self, NPU_RESIZE_STRETCH, 0);
  }
}

gboolean npu_hugging_face_read_preprocess(NpuDraft *self) {
  g_autoptr(NpuDocument) document = npu_settings_open(self, PREPROCESSOR, NULL);
  const NpuNode *root = document ? document->root : NULL;
  gboolean flips = npu_settings_get_flag(root, "do_flip_channels", IS(root, "MobileViT"));

  if (!root)
    return FALSE;
  flips = npu_settings_get_flag(root, "do_flip_channel_order", flips);
  npu_draft_set_color(self, flips ? NPU_COLOR_BGR : NPU_COLOR_RGB, FROM);
  read_filter(self, root);
  read_geometry(self, root);
  read_levels(self, root);
  return TRUE;
}
