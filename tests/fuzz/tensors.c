/* Targets for tensor descriptors, and for the decoders with the JSON and BBOX bytes they end in. */
#include <json-glib/json-glib.h>

#include "runtime/decode/decoder.h"
#include "runtime/result/json.h"
#include "runtime/tensor/converter.h"
#include "runtime/tensor/tensor.h"
#include "tests/fuzz/fuzz.h"

/* Larger tensors are checked, but not filled. */
#define MAX_BYTES 262144
#define MAX_CHANNELS 256
#define MAX_HEADS 12
#define MAX_PARTS 5

static gboolean is_small(const sima_ev_tensor_desc *desc) {
  return desc->physical_kind != SIMA_EV_LAYOUT_OPAQUE && npu_tensor_count(desc) <= MAX_BYTES &&
         desc->storage.nbytes + desc->storage.storage_offset_bytes <= MAX_BYTES;
}

static gpointer fill(const sima_ev_tensor_desc *desc, const guint8 *data, gsize size) {
  return fuzz_repeat(data, size, desc->storage.nbytes + desc->storage.storage_offset_bytes);
}

/* The addresses are the caller's promise, which no check can test. */
static void give_parameters(sima_ev_quant_desc *quant) {
  static gfloat scales[MAX_CHANNELS];
  static const gint32 zero_points[MAX_CHANNELS] = {1, 0, 2};

  for (guint i = 0; scales[MAX_CHANNELS - 1] == 0; i++)
    scales[i] = 1.f / (gfloat)(i + 1);
  quant->param_count = MIN(quant->param_count, MAX_CHANNELS);
  quant->scale_addr = quant->scale_addr ? (guintptr)scales : 0;
  quant->zero_point_addr = quant->zero_point_addr ? (guintptr)zero_points : 0;
}

static void convert(const sima_ev_tensor_desc *from, const sima_ev_tensor_desc *to,
                    const guint8 *data, gsize size) {
  GError *error = NULL;
  g_autoptr(NpuConverter) converter = npu_converter_new(from, to, SIMA_EV_ROUND_DEFAULT, 0, &error);
  g_autofree gpointer input = fill(from, data, size), output = fill(to, data, 0);

  if (fuzz_check(converter != NULL, &error))
    npu_converter_run(converter, input, output);
}

/* A descriptor as it lies in memory, and then its values. */
static void run_tensor(const guint8 *data, gsize size) {
  sima_ev_tensor_desc desc, dense;
  GError *error = NULL;

  fuzz_take(&data, &size, &desc, sizeof desc);
  give_parameters(&desc.quant);
  desc.storage.addr = 0;
  if (!fuzz_check(npu_tensor_validate(&desc, &error), &error))
    return;
  fuzz_accept();
  g_free(npu_tensor_to_string(&desc));
  npu_tensor_get_layout(&desc, &(NpuLayout){0});
  if (!is_small(&desc))
    return;
  g_assert_true(npu_tensor_same_layout(&desc, &desc));
  npu_tensor_init(&dense, SIMA_EV_DTYPE_FP32, desc.logical.rank, desc.logical.sizes, NULL, NULL);
  convert(&desc, &dense, data, size);
  convert(&dense, &desc, data, size);
}

static void make_tensor_seeds(GPtrArray *seeds) {
  static const guint32 dtypes[] = {SIMA_EV_DTYPE_INT8, SIMA_EV_DTYPE_BF16, SIMA_EV_DTYPE_UINT8};

  for (guint kind = 0; npu_layout_names()[kind]; kind++) {
    gboolean has_tile = kind >= NPU_LAYOUT_COMPACT && kind <= NPU_LAYOUT_BLOCKED;
    NpuLayout layout = {kind, {has_tile, has_tile ? 2 : 0, has_tile ? 3 : 0}};
    sima_ev_tensor_desc desc;
    GError *error = NULL;

    npu_tensor_init(&desc, dtypes[kind % 3], 4, (const gint64[]){2, 3, 5, 19}, "NHWC", NULL);
    if (kind % 3 == 0)
      desc.quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, .scale = 0.5f};
    if (kind % 3 == 2)
      desc.quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_AXIS_AFFINE, 3, 0, 0, 1, 1, 19};
    npu_tensor_set_layout(&desc, &layout, &error);
    g_assert_no_error(error);
    g_ptr_array_add(seeds, g_bytes_new(&desc, sizeof desc));
  }
}

/* Of a description. Each number is one of its enum's, or the first past them. */
typedef struct {
  guint8 kind, channels, activation, units, origin, others;
} Part;

typedef struct {
  guint8 rank, dtype, layout, name;
  guint16 sizes[5];
  gint8 zero_point;
  guint8 per_axis;
} Head;

/* The input of the decoders, before its heads and then their values. */
typedef struct {
  gchar type[20];
  guint16 canvas[2];
  guint8 n_heads, head_order, box_units, box_order, scores, flags, top_k, threshold, iou;
  guint8 classes, keypoints, n_strides, strides[3], n_anchors, n_priors;
  gint8 class_offset;
  guint8 zoom, grid;
} Setting;

typedef struct {
  NpuHeadSpec specs[MAX_HEADS];
  NpuHeadPart parts[MAX_HEADS][MAX_PARTS];
  guint anchors_per_cell;
} Description;

static gboolean make_head(const Head *head, sima_ev_tensor_desc *desc) {
  static const gchar *const axes[] = {NULL, "NHWC", "NCHW"};
  guint rank = head->rank % 6, kind = head->layout % 16;
  gint64 sizes[G_N_ELEMENTS(head->sizes)];

  for (guint i = 0; i < rank; i++)
    sizes[i] = head->sizes[i];
  if (kind > NPU_LAYOUT_NHCW ||
      !npu_tensor_init(desc, head->dtype, rank, sizes,
                       rank == 4 ? axes[head->layout / 16 % 3] : NULL, NULL))
    return FALSE;
  if (head->per_axis % 8 > 0 && head->per_axis % 8 <= rank)
    desc->quant =
        (sima_ev_quant_desc){SIMA_EV_QUANT_PER_AXIS_AFFINE, head->per_axis % 8 - 1, 0, 0, 1, 1,
                             sizes[head->per_axis % 8 - 1]};
  else if (head->zero_point)
    desc->quant =
        (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 0, 1 / 64.f, head->zero_point};
  give_parameters(&desc->quant);
  return npu_tensor_set_layout(desc, &(NpuLayout){kind}, NULL) && npu_tensor_validate(desc, NULL) &&
         is_small(desc);
}

static void write_result(const NpuDecoder *decoder, const NpuResult *result, guint top_k) {
  NpuBboxParts parts = npu_decoder_get_bbox_parts(decoder);
  g_autofree guint8 *bbox = g_malloc(npu_bbox_size(top_k, parts));
  g_autoptr(GString) line = g_string_new(NULL);
  GError *error = NULL;

  npu_bbox_write(result, top_k, parts, bbox);
  npu_json_append_frame(line, &(NpuFrameInfo){"input", 0, 0, 640, 480}, result);
  if (line->len < 4096) {
    g_autoptr(JsonNode) parsed = json_from_string(line->str, &error);
  }
  g_assert_no_error(error);
}

static void write_picture(NpuDecoder *decoder, const NpuPreprocessMeta *meta) {
  gint width, height;

  if (npu_decoder_get_picture_size(decoder, meta, &width, &height)) {
    g_autofree guint8 *rgb = g_malloc((gsize)3 * width * height);

    npu_decoder_write_picture(decoder, meta, rgb, (gsize)3 * width);
  }
}

static void decode(NpuDecoder *decoder, const Setting *setting, const sima_ev_tensor_desc *descs,
                   const guint8 *data, gsize size) {
  NpuDecodeLimits limits = {(gfloat)setting->threshold / 255, (gfloat)setting->iou / 255,
                            setting->top_k % 16 + 1};
  gdouble zoom = (setting->zoom + 1) / 16.;
  NpuPreprocessMeta meta = {{0, 0, 640, 480},
                            640,
                            480,
                            setting->canvas[0],
                            setting->canvas[1],
                            setting->canvas[0],
                            setting->canvas[1],
                            .affine = {zoom, 0, -3, 0, zoom, 5}};
  gpointer segments[MAX_HEADS];

  for (guint i = 0; i < setting->n_heads; i++)
    segments[i] = fill(&descs[i], data, size);

  GError *error = NULL;
  g_autoptr(NpuResult) result = npu_decoder_run(decoder, (const gconstpointer *)segments, 0,
                                                setting->zoom ? &meta : NULL, &limits, &error);
  if (fuzz_check(result != NULL, &error)) {
    write_result(decoder, result, limits.top_k);
    npu_decoder_find_violation(decoder);
    write_picture(decoder, setting->zoom ? &meta : NULL);
  }
  for (guint i = 0; i < setting->n_heads; i++)
    g_free(segments[i]);
}

static NpuHeadPart make_part(const Part *part) {
  return (NpuHeadPart){
      .kind = (part->kind - 1) % (NPU_HEAD_PART_ROW_COUNT + 2),
      .channels = part->channels,
      .activation = part->activation % (NPU_ACTIVATION_EXP + 2),
      .units = part->units % (NPU_UNITS_ANCHORS + 2),
      .origin = part->origin % (NPU_ORIGIN_CELL_CENTER + 2),
      .background = part->others & 3,
      .visibility = part->others >> 2 & 3,
      .peaks = part->others >> 4 & 1,
      .order = part->others & 32 ? NPU_BOX_ORDER_YX : NPU_BOX_ORDER_AUTO,
      .power = part->others & 64 ? 0.5f : 0,
      .scale = part->others & 128 ? -2 : 0,
  };
}

/* Each head of the description is of as many outputs as there are strides. */
static void describe(Description *self, const Setting *setting, const gchar *const *names,
                     const guint8 **data, gsize *size, SimaPluginBoxDecodeStagePayload *payload) {
  guint outputs = MAX(payload->strides_len, 1);

  for (guint first = 0; first < setting->n_heads; first += outputs) {
    NpuHeadPart *made = self->parts[payload->heads_len];
    Part parts[MAX_PARTS];
    guint count = 0;

    fuzz_take(data, size, parts, sizeof parts);
    for (; count < MAX_PARTS && parts[count].kind; count++)
      made[count] = make_part(&parts[count]);
    self->specs[payload->heads_len++] =
        (NpuHeadSpec){names + first, MIN(outputs, setting->n_heads - first), made, count};
  }
  self->anchors_per_cell = setting->grid & 3;
  payload->heads = self->specs;
  payload->anchors_per_cell = &self->anchors_per_cell;
  payload->anchors_per_cell_len = self->anchors_per_cell > 0;
  payload->anchor_order = setting->grid >> 2 & 3;
  payload->grid_step = setting->grid >> 4 & 3;
}

static void run_decode(const guint8 *data, gsize size) {
  static const gchar *const words[] = {"output", "box",   "cls",   "obj",   "kpt",
                                       "coef",   "logit", "prob",  "angle", "size",
                                       "offset", "score", "label", "num"};
  static const gfloat numbers[4 * 256] = {0.5f, 0.5f, 0.2f, 0.3f, 10, 13, 16, 30, 33, 23, 1e30f};
  const gchar *names[MAX_HEADS];
  sima_ev_tensor_desc descs[MAX_HEADS];
  Setting setting;
  GError *error = NULL;

  fuzz_take(&data, &size, &setting, sizeof setting);
  setting.type[sizeof setting.type - 1] = '\0';
  setting.n_heads = CLAMP(setting.n_heads, 1, MAX_HEADS);
  for (guint i = 0; i < setting.n_heads; i++) {
    Head head;

    fuzz_take(&data, &size, &head, sizeof head);
    names[i] = words[head.name % G_N_ELEMENTS(words)];
    if (!make_head(&head, &descs[i]))
      return;
  }

  SimaPluginBoxDecodeStagePayload payload = {
      setting.type,
      setting.canvas[0],
      setting.canvas[1],
      setting.head_order % 3,
      setting.box_units % 4,
      setting.scores % 5,
      0.3f,
      0.45f,
      16,
      setting.classes,
      .keep_classes = (const guint[]){1},
      .keep_classes_len = setting.flags & 1,
      .class_thresholds = numbers,
      .class_thresholds_len = setting.flags & 2,
      .agnostic_nms = (setting.flags & 4) != 0,
      .multi_label = (setting.flags & 8) != 0,
      .class_offset = setting.class_offset,
      .num_keypoints = setting.keypoints,
      .box_order = setting.box_order % 3,
      .strides =
          (const guint[]){setting.strides[0] + 1, setting.strides[1] + 1, setting.strides[2] + 1},
      .strides_len = setting.n_strides % 4,
      .anchors = numbers,
      .anchors_len = setting.n_anchors,
      .priors = numbers,
      .priors_len = 4 * setting.n_priors,
  };
  payload.overlaps = setting.flags & 128 ? NPU_OVERLAPS_AVERAGE : NPU_OVERLAPS_AUTO;
  payload.batch = setting.flags >> 4 & 3;
  payload.range[1] = g_str_equal(setting.type, "image") || setting.flags & 64;
  if (g_str_equal(setting.type, "ctc")) {
    payload.labels = words;
    payload.labels_len = 4;
  }

  Description description;
  if (g_str_equal(setting.type, "described"))
    describe(&description, &setting, names, &data, &size, &payload);

  g_autoptr(NpuDecoder) decoder = npu_decoder_new(&payload, descs, names, setting.n_heads, &error);
  if (!fuzz_check(decoder != NULL, &error))
    return;
  fuzz_accept();
  g_free(npu_decoder_describe(decoder));
  decode(decoder, &setting, descs, data, size);
  npu_decoder_write_description(decoder, &payload);
}

/* A family, and the shapes of its heads for a canvas of 64 by 64. */
static const gchar *const forms[] = {
    "yolov5 1x252x8",
    "yolov5 1x24x8x8 1x24x4x4 1x24x2x2",
    "yolov7 1x3x8x8x8 1x3x4x4x8 1x3x2x2x8",
    "yolov6 1x84x8",
    "yolov8 1x7x84",
    "yolov8 1x64x8x8 1x3x8x8 1x64x4x4 1x3x4x4 1x64x2x2 1x3x2x2",
    "yolov10 1x30x6",
    "yolox 1x84x8",
    "yolox 1x4x8x8 1x1x8x8 1x3x8x8 1x4x4x4 1x1x4x4 1x3x4x4 1x4x2x2 1x1x2x2 1x3x2x2",
    "nanodet 1x3x8x8 1x32x8x8 1x3x4x4 1x32x4x4 1x3x2x2 1x32x2x2",
    "ssd 1x20x4 1x20x3",
    "ssd-postprocessed 1x10x4 1x10 1x10 1",
    "postprocessed 1x10x4 1x10 1x10",
    "efficientdet 1x774x4 1x774x3",
    "detr 1x10x4 1x10x6",
    "rt-detr 1x10x4 1x10x3",
    "centernet 1x3x16x16 1x2x16x16 1x2x16x16",
    "yunet 1x64x1 1x16x1 1x4x1 1x64x1 1x16x1 1x4x1 1x64x4 1x16x4 1x4x4 1x64x10 1x16x10 1x4x10",
    "ultraface 1x235x2 1x235x4",
    "yolov8-pose 1x56x84",
    "movenet 1x1x17x3",
    "movenet 1x6x56",
    "yolov8-seg 1x39x84 1x32x16x16",
    "yolov5-seg 1x252x40 1x32x16x16",
    "yolov8-obb 1x8x84",
    "yolov8 1x64x8x8 1x3x8x8 1x1x8x8 1x64x4x4 1x3x4x4 1x1x4x4 1x64x2x2 1x3x2x2 1x1x2x2",
    "yolov8-pose 1x65x8x8 1x65x4x4 1x65x2x2 1x17x3x84",
    "yolov7 30x7",
    "rt-detr 1x50x6",
    "detection-output 1x1x30x7",
    "paddle 30x6 1",
    "scrfd 128x1 32x1 8x1 128x4 32x4 8x4 128x10 32x10 8x10",
    "retinaface 1x168x4 1x168x2 1x168x10",
    "blazeface 1x224x16 1x224x1",
    "described 1x8x4x4",
    "described 1x11x8x8 1x3x16x16",
    "semantic 1x3x16x16",
    "semantic 1x16x16",
    "classification 1x10",
    "embedding 1x16",
    "landmarks 1x63 1x1 1x7",
    "db-text 1x1x32x32",
    "ctc 1x8x5",
    "depth 1x16x16",
    "matte 1x1x16x16",
    "image 1x3x16x16",
    "tensors 1x7 2x3x4",
};

#define PART(name, ...)                                                                            \
  { NPU_HEAD_PART_##name + 1, __VA_ARGS__ }

/* For the forms of one and of two described outputs. */
static const Part descriptions[2][2][MAX_PARTS] = {
    {{PART(OBJECTNESS, 0), PART(CENTER, 0, NPU_ACTIVATION_TANH, NPU_UNITS_CELLS),
      PART(SIZE, 0, NPU_ACTIVATION_SIGMOID, NPU_UNITS_NORMALIZED), PART(CLASSES, 0)}},
    {{PART(DISTANCES, 0, 0, NPU_UNITS_CELLS), PART(SCORE, 0), PART(ANGLE, 0),
      PART(KEYPOINTS, 2, 0, NPU_UNITS_CELLS), PART(MASK_COEFFICIENTS, 0)},
     {PART(PROTOTYPES, 0)}},
};

static GBytes *make_decode_seed(const gchar *form, gboolean quantised) {
  static const gfloat values[] = {0.9f, 0.1f, 0.6f, 0.8f, 1, 0.4f, 20, 0.7f, 2, 0.5f, 0.3f};
  g_auto(GStrv) words = g_strsplit(form, " ", -1);
  Setting setting = {.canvas = {64, 64},
                     .n_heads = g_strv_length(words) - 1,
                     .top_k = 3,
                     .threshold = 70,
                     .iou = 110,
                     .zoom = quantised ? 40 : 0,
                     .n_priors = g_str_equal(words[0], "ssd") ? 20 : 0};
  GByteArray *seed = g_byte_array_new();
  gboolean described = g_str_equal(words[0], "described");

  g_strlcpy(setting.type, words[0], sizeof setting.type);
  g_byte_array_append(seed, (const guint8 *)&setting, sizeof setting);
  for (guint i = 1; words[i]; i++) {
    g_auto(GStrv) sizes = g_strsplit(words[i], "x", -1);
    Head head = {g_strv_length(sizes), quantised ? SIMA_EV_DTYPE_INT8 : SIMA_EV_DTYPE_FP32,
                 .name = described ? i : 0, .zero_point = quantised ? -9 : 0};

    for (guint j = 0; sizes[j]; j++)
      head.sizes[j] = g_ascii_strtoull(sizes[j], NULL, 10);
    if (quantised && head.rank == 4 && head.sizes[2] == head.sizes[3])
      head.layout = 2 * 16 + NPU_LAYOUT_BLOCKED;
    g_byte_array_append(seed, (const guint8 *)&head, sizeof head);
  }
  if (described)
    g_byte_array_append(seed, (const guint8 *)descriptions[setting.n_heads - 1],
                        setting.n_heads * sizeof **descriptions);
  return g_byte_array_free_to_bytes(
      g_byte_array_append(seed, (const guint8 *)values, sizeof values));
}

static void make_decode_seeds(GPtrArray *seeds) {
  for (guint i = 0; i < 2 * G_N_ELEMENTS(forms); i++)
    g_ptr_array_add(seeds, make_decode_seed(forms[i / 2], i % 2 == 1));
}

/* The first byte chooses the form, and the rest are the buffer, counts and all. */
static void run_hailo_nms(const guint8 *data, gsize size) {
  static const Head heads[] = {{3, SIMA_EV_DTYPE_FP32, .sizes = {1, 3, 11}},
                               {2, SIMA_EV_DTYPE_UINT8, .sizes = {1, 68}}};
  const Setting setting = {.canvas = {64, 64}, .n_heads = 1, .top_k = 3, .threshold = 70};
  SimaPluginBoxDecodeStagePayload payload = {"hailo-nms", 64, 64};
  sima_ev_tensor_desc descs[MAX_HEADS] = {0};
  guint8 form;

  fuzz_take(&data, &size, &form, sizeof form);
  payload.num_classes = form & 2 ? 3 : 0;
  payload.class_offset = (gint8)form / 4;
  make_head(&heads[form % 2], descs);
  g_autoptr(NpuDecoder) decoder =
      npu_decoder_new(&payload, descs, (const gchar *[]){"net/nms1"}, 1, NULL);
  g_assert_nonnull(decoder);
  fuzz_accept();
  decode(decoder, &setting, descs, data, size);
}

static void make_hailo_nms_seeds(GPtrArray *seeds) {
  static const gfloat by_class[] = {1, 0.1f, 0.2f, 0.5f, 0.6f, 0.9f, 0};
  static const guint8 starts[][3] = {{0}, {1, 2, 0}};

  for (gsize form = 0; form < 2; form++) {
    GByteArray *seed = g_byte_array_append(g_byte_array_new(), starts[form], 1 + 2 * form);

    g_byte_array_append(seed, (const guint8 *)(by_class + form), sizeof by_class - 6 * form);
    g_ptr_array_add(seeds, g_byte_array_free_to_bytes(seed));
  }
}

const FuzzTarget fuzz_tensor_targets[] = {
    {"tensor", run_tensor, make_tensor_seeds},
    {"decode", run_decode, make_decode_seeds},
    {"hailo-nms", run_hailo_nms, make_hailo_nms_seeds},
    {NULL},
};
