/* What Ultralytics stores in a model, and Hugging Face beside it. */
#include "tools/guess/draft.h"

#include "manifest/read/labels.h"
#include "manifest/yaml/text.h"
#include "manifest/yaml/value.h"

#define ULTRALYTICS "from the model's Ultralytics metadata"
#define CONFIG "config.json"
#define PREPROCESSOR "preprocessor_config.json"
#define MAX_SIDE 16384

typedef struct {
  const gchar *pattern;
  const gchar *types;
} Rule;

static const gchar *apply_rules(const Rule *rules, const gchar *text) {
  for (; text && rules->pattern; rules++) {
    if (g_pattern_match_simple(rules->pattern, text))
      return rules->types;
  }
  return NULL;
}

static NpuDocument *parse_metadata(const NpuDraft *self, const gchar *key) {
  const gchar *text = npu_model_get_metadata(self->model, key);

  return npu_document_parse("", "", text && g_utf8_validate(text, -1, NULL) ? text : "");
}

static gboolean read_side(const NpuNode *node, guint *side) {
  gint64 value;

  if (!npu_node_int(node, 1, MAX_SIDE, &value))
    return FALSE;
  *side = (guint)value;
  return TRUE;
}

/* A number, [height, width], or a mapping. */
static gboolean read_size(NpuDraft *self, const NpuNode *node, const gchar *why) {
  const NpuNode *height = npu_node_item(node, 0), *width = height;
  guint sides[2];

  if (node && node->kind == NPU_NODE_MAP) {
    height = npu_node_get(node, "height");
    width = npu_node_get(node, "width");
    if (!height) {
      height = width = npu_node_get(node, "shortest_edge");
      why = NPU_GUESS "a square of the shortest edge in " PREPROCESSOR;
    }
  } else if (npu_node_count(node) == 2) {
    width = npu_node_item(node, 1);
  }
  if (!read_side(height, &sides[0]) || !read_side(width, &sides[1]))
    return FALSE;
  self->height = sides[0];
  self->width = sides[1];
  self->why_size = why;
  return TRUE;
}

static gboolean is_ultralytics(const NpuDraft *self) {
  return npu_model_get_metadata(self->model, "names") &&
         npu_model_get_metadata(self->model, "stride");
}

static void read_ultralytics(NpuDraft *self, NpuExported *exported) {
  static const Rule tasks[] = {
      {"detect", ""}, {"segment", "-seg"}, {"pose", "-pose"}, {"obb", "-obb"}, {NULL}};
  static const Rule versions[] = {{"*YOLO26*", "yolo26"},   {"*YOLOv10*", "yolov10"},
                                  {"*RT*DETR*", "rt-detr"}, {"*rtdetr*", "rt-detr"},
                                  {"*", "yolov8"},          {NULL}};
  const gchar *task = npu_model_get_metadata(self->model, "task");
  const gchar *suffix = apply_rules(tasks, task);
  const gchar *version = apply_rules(versions, npu_model_get_metadata(self->model, "description"));
  g_autoptr(NpuDocument) size = parse_metadata(self, "imgsz");
  g_autoptr(NpuDocument) keypoints = parse_metadata(self, "kpt_shape");

  read_size(self, size->root, ULTRALYTICS);
  read_side(npu_node_item(keypoints->root, 0), &self->keypoints);
  exported->why_type = ULTRALYTICS;
  if (suffix) {
    /* An export with NMS in it ends as YOLO26 does. */
    exported->types[0] = npu_draft_printf(self, "%s%s", version ? version : "yolov8", suffix);
    exported->types[1] = npu_draft_printf(self, "yolo26%s", suffix);
  } else if (g_strcmp0(task, "classify") == 0) {
    exported->types[0] = "classification";
  } else if (!task) {
    exported->types[0] =
        npu_model_get_n_tensors(self->model, NPU_OUTPUT) == 2 ? "yolov5-seg" : "yolov5";
  }
}

/* Optimum and Transformers.js keep models in a folder "onnx", below these files. */
static NpuDocument *open_beside(NpuDraft *self, const gchar *name, const gchar **path) {
  g_autofree gchar *above = g_build_filename("..", name, NULL);
  g_autoptr(NpuDocument) document = NULL;
  const gchar *text;

  *path = npu_draft_find_beside(self, name);
  if (!*path && g_str_has_suffix(self->folder, "/onnx"))
    *path = npu_draft_find_beside(self, above);
  if (!*path)
    return NULL;
  text = npu_arena_take(self->arena, npu_text_read(*path, NULL));
  document = text ? npu_document_parse(name, self->folder, text) : NULL;
  if (document && document->root && document->root->kind == NPU_NODE_MAP)
    return g_steal_pointer(&document);
  if (!strstr(self->remarks->str, npu_draft_printf(self, "# %s", name)))
    g_string_append_printf(self->remarks, "# %s is left out: it cannot be read as JSON.\n", name);
  return NULL;
}

static const gchar *get_text(const NpuNode *node) {
  return node ? node->text : NULL;
}

static gboolean get_flag(const NpuNode *map, const gchar *key, gboolean otherwise) {
  npu_node_bool(npu_node_get(map, key), &otherwise);
  return otherwise;
}

static void read_hugging_face(NpuDraft *self, NpuExported *exported) {
  static const Rule architectures[] = {
      {"RTDetr*ForObjectDetection", "rt-detr"},
      {"DFine*ForObjectDetection", "rt-detr"},
      {"Detr*ForObjectDetection", "detr"},
      {"Yolos*ForObjectDetection", "detr"},
      {"TableTransformer*ForObjectDetection", "detr"},
      {"RfDetr*ForObjectDetection", "rf-detr"},
      {"*Det*ForObjectDetection", "deformable-detr"},
      {"*ForImageClassification*", "classification"},
      {"*ForSemanticSegmentation", "semantic"},
      {NULL},
  };
  const gchar *path;
  g_autoptr(NpuDocument) preprocessor = open_beside(self, PREPROCESSOR, &path);
  g_autoptr(NpuDocument) config = open_beside(self, CONFIG, &path);

  if (config) {
    const NpuNode *architecture = npu_node_item(npu_node_get(config->root, "architectures"), 0);

    exported->types[0] = apply_rules(architectures, get_text(architecture));
    exported->why_type = "from " CONFIG;
    exported->labels = npu_node_get(config->root, "id2label") ? path : NULL;
    read_size(self, npu_node_get(config->root, "image_size"), "from " CONFIG);
  }
  if (preprocessor &&
      !(get_flag(preprocessor->root, "do_center_crop", FALSE) &&
        read_size(self, npu_node_get(preprocessor->root, "crop_size"), "from " PREPROCESSOR)))
    read_size(self, npu_node_get(preprocessor->root, "size"), "from " PREPROCESSOR);
}

NpuExported npu_draft_read_exporter(NpuDraft *self) {
  g_autoptr(NpuDocument) scratch = npu_document_parse("", "", "");
  g_autoptr(GArray) names = g_array_new(FALSE, FALSE, sizeof(NpuLabels));
  NpuExported exported = {0};

  npu_labels_from_model(scratch, self->model, names);
  exported.classes = names->len > 0 ? g_array_index(names, NpuLabels, 0).length : 0;
  if (is_ultralytics(self))
    read_ultralytics(self, &exported);
  else
    read_hugging_face(self, &exported);
  return exported;
}

static gboolean read_three(const NpuNode *node, gdouble least, gfloat values[3]) {
  guint count = npu_node_count(node);
  gboolean sound = count == 1 || count == 3;

  for (guint i = 0; sound && i < 3; i++)
    sound = npu_node_float(npu_node_item(node, i % count), least, 1e6, &values[i]);
  return sound;
}

static void read_preprocessor_levels(NpuDraft *self, const NpuNode *root) {
  NpuLevels levels = *npu_levels_get(NPU_LEVELS_UNIT);
  gboolean stated = npu_node_get(root, "image_mean") != NULL;
  gfloat factor = 1 / 255.f;

  npu_node_float(npu_node_get(root, "rescale_factor"), 1e-6, 1e3, &factor);
  levels.range[1] = get_flag(root, "do_rescale", TRUE) ? (gfloat)(255. * factor) : 255;
  if (ABS(levels.range[1] - 1) < 1e-5)
    levels.range[1] = 1;
  if (get_flag(root, "rescale_offset", FALSE)) {
    levels.range[0] -= 1;
    levels.range[1] -= 1;
  }
  if (get_flag(root, "do_normalize", stated)
          ? !read_three(npu_node_get(root, "image_mean"), -1e6, levels.mean) ||
                !read_three(npu_node_get(root, "image_std"), 1e-6, levels.std)
          : !npu_node_get(root, "do_normalize") && !npu_node_get(root, "do_rescale") &&
                !npu_node_get(root, "do_flip_channel_order") &&
                !npu_node_get(root, "do_flip_channels"))
    return;
  npu_levels_apply(&levels, &self->preprocess);
  self->why_levels = "from " PREPROCESSOR;
}

static void read_preprocessor(NpuDraft *self, const NpuNode *root) {
  /* Pillow's numbers for its filters. */
  static const NpuScaling filters[] = {NPU_SCALING_NEAREST, NPU_SCALING_BICUBIC,
                                       NPU_SCALING_BILINEAR, NPU_SCALING_BICUBIC, NPU_SCALING_AREA};
  SimaPluginProcessCvuStagePayload *payload = &self->preprocess;
  const NpuNode *size = npu_node_get(root, "size");
  gint64 filter;

  if (payload->color != NPU_COLOR_GRAY) {
    payload->color =
        get_flag(root, "do_flip_channel_order", get_flag(root, "do_flip_channels", FALSE))
            ? NPU_COLOR_BGR
            : NPU_COLOR_RGB;
    self->why_color = "from " PREPROCESSOR;
  }
  if (npu_node_int(npu_node_get(root, "resample"), 0, G_N_ELEMENTS(filters) - 1, &filter))
    payload->scaling = filters[filter];
  if (get_flag(root, "do_center_crop", FALSE) || get_text(npu_node_get(root, "crop_pct"))) {
    /* A crop would hide the frame's edges from any model but a classifier. */
    if (g_strcmp0(self->type, "classification") == 0 || g_strcmp0(self->type, "embedding") == 0) {
      payload->resize = NPU_RESIZE_CROP;
      self->why_resize = "from " PREPROCESSOR ", but with no margin cut off";
    }
  } else if (size && size->kind == NPU_NODE_MAP && npu_node_get(size, "height")) {
    payload->resize = NPU_RESIZE_STRETCH;
    self->why_resize = "from " PREPROCESSOR;
  } else if (size && size->text) {
    payload->resize = NPU_RESIZE_STRETCH;
  }
  read_preprocessor_levels(self, root);
}

void npu_draft_read_exporter_preprocess(NpuDraft *self) {
  const gchar *path;
  g_autoptr(NpuDocument) document =
      is_ultralytics(self) ? NULL : open_beside(self, PREPROCESSOR, &path);

  if (document)
    read_preprocessor(self, document->root);
  /* The first YOLOv5's classifiers, which name no task, have ImageNet's mean. */
  if (is_ultralytics(self) && (npu_model_get_metadata(self->model, "task") ||
                               g_strcmp0(self->type, "classification") != 0)) {
    npu_levels_apply(npu_levels_get(NPU_LEVELS_UNIT), &self->preprocess);
    self->why_levels = self->why_resize = "as Ultralytics trains its models";
    if (self->preprocess.color != NPU_COLOR_GRAY) {
      self->preprocess.color = NPU_COLOR_RGB;
      self->why_color = self->why_levels;
    }
  }
}
