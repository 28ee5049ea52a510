#include "tests/elements/subjects.h"

#include <json-glib/json-glib.h>

#define CODES "dtype: int8, scale: 0.003921569, zero-point: -128"
#define PICTURE "shape: [1, 3, 64, 64], axes: NCHW"
#define DECODE "- {kernel: boxdecode, type: yolov8}\n"

#define CONVERSIONS                                                                                \
  "- {kernel: preproc, outputs: [{" PICTURE "}]}\n"                                                \
  "- {kernel: quant, outputs: [{" CODES "}]}\n"                                                    \
  "- {kernel: tess, outputs: [{tile: [32, 32, 3]}]}\n"                                             \
  "- {kernel: detess}\n"                                                                           \
  "- {kernel: dequant}\n"                                                                          \
  "- {kernel: quanttess, outputs: [{" CODES ", tile: [16, 64, 3]}]}\n"                             \
  "- {kernel: detessdequant}\n"                                                                    \
  "- {kernel: infer, @}\n" DECODE

/* The model reads what came on sink_1, and its results go on the frame that came on sink. The
 * branch to sink_1 is the tee's first, so it is the first to be flushed. */
#define JOIN                                                                                       \
  "- {id: right, kernel: preproc, outputs: [{name: r, " PICTURE ", " CODES "}]}\n"                 \
  "- {id: left, kernel: preproc, outputs: [{name: l, " PICTURE ", " CODES "}]}\n"                  \
  "- {id: join, kernel: dequant, inputs: [left.l, right.r], outputs: [{name: a}, {name: b}]}\n"    \
  "- {kernel: infer, inputs: [join.b], @}\n" DECODE

Subject subjects[] = {
    {"conversions",
     "npuprocesscvu manifest=@ ! npuquant ! nputess ! npuprocesscvu ! npudequant ! npuquanttess ! "
     "npudetessdequant ! npuprocessmla ! npuboxdecode",
     0, CONVERSIONS},
    {"join", "npuinfer manifest=@", SUBJECT_QUEUES, JOIN},
    {"application",
     "npuinfer manifest=@ policy=drop-oldest batch-timeout=1 n-threads=2 ! nputrack ! npuinfer "
     "manifest=@ batch-timeout=1 ! "
     "npuoverlay ! npujson",
     SUBJECT_DROPS | SUBJECT_BATCHES | SUBJECT_JSON},
    {"stages", "npuprocesscvu manifest=@ ! npuprocessmla ! npuboxdecode"},
    {"json", "npuinfer manifest=@ ! npujson", SUBJECT_JSON},
    {"track-overlay", "npuinfer manifest=@ ! nputrack ! npuoverlay"},
    {"cascade", "npuinfer manifest=@ ! npuinfer manifest=@", SUBJECT_NESTS},
    {"slices", "npuinfer manifest=@ slice-size=64 slice-overlap=0 n-threads=2"},
    {"batches", "npuinfer manifest=@ batch-timeout=1", SUBJECT_BATCHES},
    {"drop-oldest", "npuinfer manifest=@ policy=drop-oldest requests=2", SUBJECT_DROPS},
    {"pass", "npuinfer manifest=@ policy=pass requests=2", SUBJECT_PASSES},
    {"join-drop-oldest", "npuinfer manifest=@ policy=drop-oldest", SUBJECT_QUEUES | SUBJECT_DROPS,
     JOIN},
    {"join-pass", "npuinfer manifest=@ policy=pass requests=2", SUBJECT_QUEUES | SUBJECT_PASSES,
     JOIN},
};

#define N_FIRST 3

/* Gives the policy to each element that has none and starts a model's stages. */
static void apply_policy(Subject *subject, const gchar *policy) {
  g_autoptr(GRegex) start = g_regex_new("manifest=@(?! policy)", 0, 0, NULL);
  g_autofree gchar *with = g_strdup_printf("manifest=@ policy=%s", policy);
  g_autofree gchar *line = g_regex_replace_literal(start, subject->line, -1, 0, with, 0, NULL);

  if (!g_str_equal(line, subject->line))
    subject->flags |= g_str_equal(policy, "pass") ? SUBJECT_PASSES : SUBJECT_DROPS;

  /* The frames' squares jump, so no predicted box would be right. */
  g_autoptr(GString) text = g_string_new(line);
  if (subject->flags & SUBJECT_PASSES)
    g_string_replace(text, "nputrack !", "nputrack max-age=0 !", 0);
  subject->line = g_intern_string(text->str);
}

gint subject_count(void) {
  const gchar *policy = g_getenv("NPU_TEST_POLICY");

  for (gsize i = 0; policy && i < G_N_ELEMENTS(subjects); i++)
    apply_policy(&subjects[i], policy);
  return rig_share(100) < 100 && !policy ? N_FIRST : G_N_ELEMENTS(subjects);
}

guint subject_share(gint index, guint count) {
  return index < N_FIRST || g_getenv("NPU_TEST_PERCENT") ? rig_share(count) : count / 10;
}

static gchar *replace_mark(const gchar *text, const gchar *with) {
  GString *result = g_string_new(text);

  g_string_replace(result, "@", with, 0);
  return g_string_free(result, FALSE);
}

static gchar *write_long_form(const Subject *subject, const gchar *options) {
  g_autofree gchar *path = test_fixture_path("detector.onnx");
  g_autofree gchar *model =
      g_strdup_printf("path: '%s', engine: emulator, options: {%s}", path, options);
  g_autofree gchar *stages = replace_mark(subject->stages, model);
  g_autofree gchar *text = g_strconcat("version: 1\nstages:\n", stages, NULL);
  g_autofree gchar *name = g_strdup_printf("%s-%x.yaml", subject->name, g_str_hash(options));

  return test_write_file(name, text, -1);
}

static gchar *write_manifest(const Subject *subject, const gchar *options) {
  if (!(subject->flags & SUBJECT_BATCHES))
    return subject->stages ? write_long_form(subject, options) : rig_detector(options);

  g_autofree gchar *model = g_strdup_printf("  engine: emulator\n  options: {%s}\n", options);
  return rig_manifest("detector-four.onnx", model, "decode: {type: yolov8}\n");
}

gchar *subject_line(const Subject *subject, const gchar *options) {
  g_autofree gchar *manifest = write_manifest(subject, options);

  return replace_mark(subject->line, manifest);
}

GstHarness *subject_harness(const Subject *subject, const gchar *options) {
  g_autofree gchar *line = subject_line(subject, options);

  return rig_harness("%s", line);
}

static void set_if_ours(GstBin *bin, GstBin *parent, GstElement *element, gpointer data) {
  gchar **setting = data;

  if (g_str_has_prefix(G_OBJECT_TYPE_NAME(element), "GstNpu") &&
      g_object_class_find_property(G_OBJECT_GET_CLASS(element), setting[0]))
    gst_util_set_object_arg(G_OBJECT(element), setting[0], setting[1]);
}

static void set_on_item(const GValue *item, gpointer setting) {
  set_if_ours(NULL, NULL, g_value_get_object(item), setting);
}

static void free_setting(gpointer setting, GClosure *closure) {
  g_strfreev(setting);
}

void subject_set(GstElement *bin, const gchar *property, const gchar *value) {
  gchar **setting = g_strdupv((gchar **)(const gchar *[]){property, value, NULL});
  g_autoptr(GstIterator) elements = gst_bin_iterate_recurse(GST_BIN(bin));

  ck_assert_int_eq(gst_iterator_foreach(elements, set_on_item, setting), GST_ITERATOR_DONE);
  g_signal_connect_data(bin, "deep-element-added", G_CALLBACK(set_if_ours), setting, free_setting,
                        0);
}

static const struct {
  const gchar *label;
  guint32 color;
} colors[] = {{"red", RED}, {"green", GREEN}, {"blue", BLUE}};

static Area square_of(gint width, gint height, guint index) {
  gint columns = width / 32, cell = (gint)(index % (guint)(columns * (height / 32)));

  return (Area){32 * (cell % columns), 32 * (cell / columns), 32, 32};
}

GstBuffer *subject_frame(gint width, gint height, guint index) {
  return rig_frame(width, height, index, square_of(width, height, index), colors[index % 3].color);
}

/* What a frame's detections have in common. */
typedef struct {
  guint count;
  gdouble left, top, right, bottom;
  gboolean all_as_expected;
} Found;

static void add_box(Found *found, gboolean as_expected, gdouble x, gdouble y, gdouble width,
                    gdouble height) {
  if (found->count++ == 0)
    *found = (Found){1, x, y, x, y, TRUE};
  found->left = MIN(found->left, x);
  found->top = MIN(found->top, y);
  found->right = MAX(found->right, x + width);
  found->bottom = MAX(found->bottom, y + height);
  found->all_as_expected &= as_expected;
}

static Found read_result(const NpuResult *result, const gchar *label, gboolean nests) {
  Found found = {0};

  for (guint i = 0; result && i < npu_result_get_n_detections(result); i++) {
    const NpuDetection *detection = npu_result_get_detection(result, i);
    gfloat x, y, width, height;

    npu_detection_get_box(detection, &x, &y, &width, &height);
    add_box(&found,
            g_str_equal(npu_detection_get_label(detection), label) &&
                (!nests ||
                 read_result(npu_detection_get_result(detection), label, FALSE).all_as_expected),
            x, y, width, height);
  }
  return found;
}

/* NULL if the line has none. */
static JsonArray *parse_detections(GstBuffer *line) {
  gsize size = gst_buffer_get_size(line);
  g_autofree gchar *text = g_malloc0(size + 1);

  gst_buffer_extract(line, 0, text, size);

  g_autoptr(JsonNode) node = json_from_string(text, NULL);
  ck_assert_msg(node, "not JSON: %s", text);

  JsonNode *detections = json_object_get_member(json_node_get_object(node), "detections");
  return detections ? json_node_dup_array(detections) : NULL;
}

static Found read_line(GstBuffer *line, const gchar *label) {
  g_autoptr(JsonArray) detections = parse_detections(line);
  Found found = {0};

  for (guint i = 0; detections && i < json_array_get_length(detections); i++) {
    JsonObject *detection = json_array_get_object_element(detections, i);
    JsonArray *box = json_object_get_array_member(detection, "box");

    add_box(&found, g_str_equal(json_object_get_string_member(detection, "label"), label),
            json_array_get_double_element(box, 0), json_array_get_double_element(box, 1),
            json_array_get_double_element(box, 2), json_array_get_double_element(box, 3));
  }
  return found;
}

gboolean subject_has_results(const Subject *subject, GstBuffer *output) {
  if (!(subject->flags & SUBJECT_JSON))
    return npu_gst_buffer_get_result(output) != NULL;

  g_autoptr(JsonArray) detections = parse_detections(output);
  return detections != NULL;
}

static gboolean is_near(gdouble a, gint b) {
  return ABS(a - b) < 0.02;
}

void subject_assert_found(const Subject *subject, GstBuffer *output, const gchar *label,
                          Area area) {
  /* The second model may pass a frame on, too. */
  gboolean nests = (subject->flags & (SUBJECT_NESTS | SUBJECT_PASSES)) == SUBJECT_NESTS;
  Found found = subject->flags & SUBJECT_JSON
                    ? read_line(output, label)
                    : read_result(npu_gst_buffer_get_result(output), label, nests);

  if (!found.all_as_expected || !is_near(found.left, area.x) || !is_near(found.top, area.y) ||
      !is_near(found.right, area.x + area.width) || !is_near(found.bottom, area.y + area.height))
    ck_abort_msg("%s: expected %s in %d,%d %dx%d, but found %u%s from %g,%g to %g,%g",
                 subject->name, label, area.x, area.y, area.width, area.height, found.count,
                 found.all_as_expected ? "" : " others", found.left, found.top, found.right,
                 found.bottom);
}

/* A tracker that keeps no track gives such a frame an empty list. */
static gboolean was_passed(const Subject *subject, GstBuffer *output) {
  const NpuResult *result = npu_gst_buffer_get_result(output);

  return !subject_has_results(subject, output) ||
         (result && strstr(subject->line, "max-age=0") && !npu_result_get_n_detections(result));
}

void subject_assert_frame(const Subject *subject, GstBuffer *output, gint width, gint height,
                          guint index) {
  if (!output)
    ck_abort_msg("%s: frame %u never came", subject->name, index);
  if (!(subject->flags & SUBJECT_PASSES) || !was_passed(subject, output))
    subject_assert_found(subject, output, colors[index % 3].label, square_of(width, height, index));
}
