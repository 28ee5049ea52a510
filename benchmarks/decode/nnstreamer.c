/* NNStreamer's decoder wants the head transposed, and its only output is a drawing of the boxes.
 * The drawing is made small, so that it costs next to nothing. */
#include <glib/gstdio.h>

#include "benchmarks/decode/peers.h"
#include "benchmarks/harness.h"

#define TENSOR_CAPS                                                                                \
  "other/tensors,format=static,num_tensors=1,types=float32,dimensions=%d:%d:1:1,framerate=0/1"

typedef struct {
  const Scene *scene;
  GstHarness *harness;
} Chain;

/* It counts the classes by the lines of a file. */
static gchar *write_labels(void) {
  g_autoptr(GString) text = g_string_new(NULL);
  g_autoptr(GError) error = NULL;
  gchar *path = bench_new_scratch_file();

  for (guint i = 0; i < SCENE_CLASSES; i++)
    g_string_append_printf(text, "%u\n", i);
  g_file_set_contents(path, text->str, -1, &error);
  bench_check(error);
  return path;
}

static Chain *chain_new(const Scene *scene, gboolean logs_boxes) {
  gchar threshold[G_ASCII_DTOSTR_BUF_SIZE], iou[G_ASCII_DTOSTR_BUF_SIZE];
  g_autofree gchar *labels = write_labels();
  const gint cells = (gint)scene->descs[0].logical.sizes[2], channels = 4 + SCENE_CLASSES;
  g_autofree gchar *head = g_strdup_printf(TENSOR_CAPS, cells, channels);
  g_autofree gchar *line = g_strdup_printf(
      "tensor_transform mode=transpose option=1:0:2:3 ! capsfilter caps=\"" TENSOR_CAPS "\" ! "
      "tensor_decoder mode=bounding_boxes option1=yolov8 option2=\"%s\" option3=1:%s:%s "
      "option4=64:64 option5=%u:%u option7=%d",
      channels, cells, labels,
      g_ascii_dtostr(threshold, sizeof threshold, scene->payload.threshold),
      g_ascii_dtostr(iou, sizeof iou, scene->payload.nms_iou), scene->payload.canvas_width,
      scene->payload.canvas_height, logs_boxes);
  Chain *self = g_new(Chain, 1);

  *self = (Chain){scene, gst_harness_new_parse(line)};
  gst_harness_set_src_caps_str(self->harness, head);
  g_unlink(labels);
  return self;
}

static void chain_free(gpointer data) {
  gst_harness_teardown(((Chain *)data)->harness);
  g_free(data);
}

static void run_chain(gpointer data, guint turn) {
  const Chain *self = data;

  gst_buffer_unref(harness_pass(self->harness, scene_wrap(self->scene, turn)));
}

static void read_box(const gchar *domain, GLogLevelFlags level, const gchar *message,
                     gpointer boxes) {
  g_auto(GStrv) parts =
      g_regex_split_simple(" x:(\\d+) y:(\\d+) w:(\\d+) h:(\\d+) ", message, 0, 0);
  gfloat box[4];

  if (g_strv_length(parts) != 6)
    return;
  for (guint i = 0; i < 4; i++)
    box[i] = (gfloat)g_ascii_strtod(parts[1 + i], NULL);
  g_array_append_vals(boxes, box, 1);
}

BenchCase *bench_add_nnstreamer_decoder(BenchGroup *group, const Scene *scene, GArray *boxes) {
  g_autoptr(GstElementFactory) factory = gst_element_factory_find("tensor_decoder");

  if (!factory) {
    bench_group_note(group, "NNStreamer is left out: it is not on GST_PLUGIN_PATH");
    return NULL;
  }
  Chain *logging = chain_new(scene, TRUE);
  guint handler = g_log_set_handler(NULL, G_LOG_LEVEL_INFO, read_box, boxes);
  run_chain(logging, 0);
  g_log_remove_handler(NULL, handler);
  chain_free(logging);
  return bench_add(group, BENCH_PEER, "NNStreamer transpose, bounding_boxes", run_chain,
                   chain_new(scene, FALSE), chain_free);
}
