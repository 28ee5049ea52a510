/* The metadata of Ultralytics' exports. */
#include "tools/guess/exporters.h"

#include "runtime/base/python.h"
#include "tools/guess/settings.h"

#define SOURCE "the model's Ultralytics metadata"
#define HABIT "as Ultralytics trains its models"
#define USUAL_ROWS 300

static const gchar *get(const NpuDraft *self, const gchar *key) {
  return npu_model_get_metadata(self->model, key);
}

static gboolean is_ultralytics(const NpuDraft *self) {
  return get(self, "names") && get(self, "stride");
}

static NpuDocument *parse(const NpuDraft *self, const gchar *key) {
  const gchar *text = get(self, key);

  return npu_document_parse("", "", text && g_utf8_validate(text, -1, NULL) ? text : "");
}

/* Exports from before these keys show it only by their shape: a raw head has its channels first. */
static gboolean lists_finished_boxes(const NpuDraft *self) {
  const sima_ev_strided_desc *shape = &npu_model_get_tensor(self->model, NPU_OUTPUT, 0)->logical;

  return g_strcmp0(get(self, "end2end"), "True") == 0 ||
         npu_python_has_true(get(self, "args"), "nms") ||
         (shape->rank == 3 && shape->sizes[1] == USUAL_ROWS && shape->sizes[2] > 0 &&
          shape->sizes[2] < USUAL_ROWS);
}

/* The description names the model only until somebody renames its file. */
static const gchar *find_version(const NpuDraft *self) {
  static const NpuRule heads[] = {
      {"RTDETR*", "rt-detr"}, {"v10*", "yolov10"}, {"*26", "yolo26"}, {0}};
  static const NpuRule descriptions[] = {{"Ultralytics YOLO26*", "yolo26"},
                                         {"Ultralytics YOLOv10*", "yolov10"},
                                         {"Ultralytics*RT*DETR* model*", "rt-detr"},
                                         {"Ultralytics*rtdetr* model*", "rt-detr"},
                                         {0}};
  const gchar *version = npu_rules_apply(heads, get(self, "head"));

  if (!version)
    version = npu_rules_apply(descriptions, get(self, "description"));
  return version ? version : lists_finished_boxes(self) ? "yolo26" : "yolov8";
}

gboolean npu_ultralytics_read(NpuDraft *self, NpuExported *exported) {
  static const NpuRule endings[] = {
      {"detect", ""}, {"segment", "-seg"}, {"pose", "-pose"}, {"obb", "-obb"}, {0}};
  static const NpuRule others[] = {
      {"classify", "classification"}, {"semantic", "semantic"}, {"depth", "depth"}, {0}};

  if (!is_ultralytics(self))
    return FALSE;

  g_autoptr(NpuDocument) size = parse(self, "imgsz");
  g_autoptr(NpuDocument) keypoints = parse(self, "kpt_shape");
  guint sides = npu_node_count(size->root);
  if (sides > 0)
    npu_draft_set_size(self, npu_settings_read_side(npu_node_item(size->root, 0)),
                       npu_settings_read_side(npu_node_item(size->root, sides - 1)),
                       "from " SOURCE);
  self->keypoints = npu_settings_read_side(npu_node_item(keypoints->root, 0));
  exported->source = SOURCE;
  exported->task = get(self, "task");
  exported->ending = npu_rules_apply(endings, exported->task);
  if (exported->ending) {
    exported->type = npu_draft_printf(self, "%s%s", find_version(self), exported->ending);
  } else if (exported->task) {
    exported->type = npu_rules_apply(others, exported->task);
  } else { /* the first YOLOv5, which also has classifiers */
    exported->task = "detect";
    exported->type =
        npu_model_get_n_tensors(self->model, NPU_OUTPUT) == 2 ? "yolov5-seg" : "yolov5";
    exported->open = TRUE;
  }
  return TRUE;
}

gboolean npu_ultralytics_read_preprocess(NpuDraft *self) {
  SimaPluginProcessCvuStagePayload *payload = &self->preprocess;
  gboolean classifier = g_strcmp0(self->type, "classification") == 0;

  if (!is_ultralytics(self))
    return FALSE;
  /* The first YOLOv5's classifiers, which name no task, have ImageNet's mean. */
  if (classifier && !get(self, "task"))
    return TRUE;
  npu_draft_set_color(self, NPU_COLOR_RGB, HABIT);
  npu_levels_apply(npu_levels_get(NPU_LEVELS_UNIT), payload);
  self->why_levels = self->why_resize = self->why_scaling = HABIT;
  if (classifier) {
    payload->resize = NPU_RESIZE_CROP;
    payload->scaling = NPU_SCALING_ANTIALIASED_BILINEAR;
    payload->crop_fraction = 1;
  } else if (g_strcmp0(self->type, "semantic") == 0 || g_strcmp0(self->type, "depth") == 0) {
    payload->resize = NPU_RESIZE_LETTERBOX;
  }
  return TRUE;
}
