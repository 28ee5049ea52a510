/* gst-npu eval: a model's average precision on a labelled set, or two models side by side. */
#include <math.h>

#include "runtime/base/private.h"
#include "tools/accuracy/classes.h"
#include "tools/accuracy/precision.h"
#include "tools/accuracy/samples.h"
#include "tools/accuracy/trace.h"
#include "tools/cli.h"
#include "tools/media/claims.h"
#include "tools/media/outfile.h"

#define MAX_SUBJECTS 2
#define NAME_WIDTH 20

static struct {
  gchar *coco;
  gchar *images;
  gchar *results;
  gchar *frames;
  gchar *threshold;
  gchar *iou;
} options;

static const GOptionEntry entries[] = {
    {"coco", 0, 0, G_OPTION_ARG_FILENAME, &options.coco, "The labels, in COCO's format", "FILE"},
    {"images", 0, 0, G_OPTION_ARG_FILENAME, &options.images, "The folder of their images", "DIR"},
    {"input", 'i', 0, G_OPTION_ARG_FILENAME, &options.images, "The same as --images", "DIR"},
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options.results,
     "Write the detections in COCO's results format", "FILE"},
    {"frames", 'n', 0, G_OPTION_ARG_STRING, &options.frames, "Use only the first N images, by id",
     "N"},
    {"threshold", 0, 0, G_OPTION_ARG_STRING, &options.threshold,
     "The lowest score kept, in place of the manifest's", "0..1"},
    {"iou", 0, 0, G_OPTION_ARG_STRING, &options.iou,
     "The overlap that suppresses a box, in place of the manifest's", "0..1"},
    {NULL},
};

/* One manifest under test. */
typedef struct {
  const gchar *name;
  const CocoSet *set;
  NpuPlan *plan;
  Classes *classes;
  Trace *trace;
  GArray *boxes;
  guint done, misshapen;
  Precision total, *each;
} Subject;

typedef struct {
  guint64 max_images;
  gdouble threshold, iou; /* -1: the manifest's */
  CocoSet *set;
  GPtrArray *inputs; /* for each of the set's images */
  Outfile *results;
  Subject subjects[MAX_SUBJECTS];
  guint n_subjects;
} Eval;

static void eval_clear(Eval *self) {
  for (guint i = 0; i < self->n_subjects; i++) {
    Subject *subject = &self->subjects[i];

    g_clear_pointer(&subject->trace, trace_free);
    g_clear_pointer(&subject->classes, classes_free);
    g_clear_pointer(&subject->plan, npu_plan_unref);
    g_clear_pointer(&subject->boxes, g_array_unref);
    g_free(subject->each);
  }
  g_clear_pointer(&self->results, outfile_free);
  g_clear_pointer(&self->inputs, g_ptr_array_unref);
  g_clear_pointer(&self->set, coco_free);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Eval, eval_clear)

static void keep_first_images(CocoSet *set, guint64 count) {
  guint kept = 0;

  if (count >= set->images->len)
    return;
  g_array_set_size(set->images, count);
  for (guint i = 0; i < set->labels->len; i++) {
    if (g_array_index(set->labels, CocoBox, i).image < count)
      g_array_index(set->labels, CocoBox, kept++) = g_array_index(set->labels, CocoBox, i);
  }
  g_array_set_size(set->labels, kept);
}

/* Labelling tools write the folders that the images were in then, perhaps on Windows. */
static gchar *find_image(const gchar *file) {
  g_autofree gchar *name = g_strdelimit(g_strdup(file), "\\", '/');

  for (const gchar *rest = name; rest; rest = strchr(rest + 1, '/')) {
    g_autofree gchar *path = g_build_filename(options.images, rest, NULL);

    if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
      return g_steal_pointer(&path);
  }
  return NULL;
}

static gboolean find_images(Eval *self, GError **error) {
  g_auto(GStrv) paths = g_new0(gchar *, self->set->images->len + 1);

  for (guint i = 0; i < self->set->images->len; i++) {
    const gchar *file = g_array_index(self->set->images, CocoImage, i).file;

    paths[i] = find_image(file);
    if (!paths[i])
      return npu_fail(error, NPU_ERROR_NOT_FOUND,
                      "%s names the image \"%s\", which is not in %s\n"
                      "hint: --images is the folder that each \"file_name\" starts from",
                      options.coco, file, options.images);
  }
  self->inputs = inputs_expand(paths, error);
  return self->inputs != NULL;
}

static gboolean open_results(Eval *self, GError **error) {
  g_autoptr(GHashTable) claims = file_claims_new();

  file_claims_add(claims, options.coco, "the labels");
  file_claims_add_plan(claims, self->subjects[0].name, self->subjects[0].plan);
  file_claims_add_inputs(claims, self->inputs);
  if (file_claims_add_output(claims, options.results, error))
    self->results = outfile_new(options.results, OUTFILE_WHOLE, error);
  return self->results != NULL;
}

static gboolean prepare(Eval *self, gchar **manifests, GError **error) {
  self->set = feed_init(error) ? coco_read(options.coco, error) : NULL;
  if (!self->set)
    return FALSE;
  keep_first_images(self->set, self->max_images);
  if (!find_images(self, error))
    return FALSE;
  for (; *manifests; manifests++) {
    Subject *subject = &self->subjects[self->n_subjects++];

    *subject = (Subject){*manifests, self->set, samples_load_plan(*manifests, self->inputs, error)};
    if (subject->plan)
      subject->classes = classes_match(subject->plan, subject->name, self->set, error);
    if (!subject->classes)
      return FALSE;
    classes_report(subject->classes, subject->name);
  }
  return !options.results || open_results(self, error);
}

static gboolean on_frame(const FeedFrame *frame, gpointer data, GError **error) {
  Subject *self = data;

  if (frame->index > 0 || self->done == self->set->images->len)
    return npu_fail(error, NPU_ERROR_INVALID, "%s is a video, not an image", frame->input->name);

  const CocoImage *image = &g_array_index(self->set->images, CocoImage, self->done);
  if (image->width > 0 && (image->width != frame->width || image->height != frame->height) &&
      self->misshapen++ == 0)
    cli_message("warning: %s is %dx%d, but was labelled at %gx%g, so its boxes will not match",
                frame->input->name, frame->width, frame->height, image->width, image->height);
  classes_collect(self->classes, frame->result, self->done++, self->boxes);
  cli_progress("%s: image %u of %u", self->name, self->done, self->set->images->len);
  return TRUE;
}

static gboolean measure(const Eval *self, Subject *subject, GError **error) {
  g_autoptr(Feed) feed = feed_new(subject->plan, error);
  const CocoSet *set = self->set;

  if (!feed)
    return FALSE;
  g_object_set(feed_get_element(feed), "threshold", self->threshold, "iou", self->iou, NULL);
  subject->boxes = g_array_new(FALSE, FALSE, sizeof(CocoBox));
  subject->trace = self->n_subjects > 1 ? trace_new(feed, subject->plan) : NULL;
  if (!feed_run_inputs(feed, self->inputs, 0, on_frame, subject, error))
    return FALSE;
  cli_progress_end();
  if (subject->done < set->images->len)
    return npu_fail(error, NPU_ERROR_IO, "only %u of %u images were read, so there is no score",
                    subject->done, set->images->len);
  if (subject->misshapen > 1)
    cli_message("warning: %u images in all differ from their labelled size", subject->misshapen);
  subject->each = g_new(Precision, set->categories->len);
  subject->total =
      precision_measure(set->labels, subject->boxes, set->categories->len, subject->each);
  return subject->total.labels > 0 ||
         npu_fail(error, NPU_ERROR_INVALID, "%s: these images have no labels but crowds to find",
                  options.coco);
}

static void print_total(GString *out, const Eval *self, const gchar *name, gsize offset) {
  gdouble values[MAX_SUBJECTS] = {0};

  g_string_append_printf(out, "%-10s", name);
  for (guint i = 0; i < self->n_subjects; i++) {
    values[i] = G_STRUCT_MEMBER(gdouble, &self->subjects[i].total, offset);
    g_string_append_printf(out, " %8.4f", values[i]);
  }
  if (self->n_subjects > 1)
    g_string_append_printf(out, " %+8.4f", values[1] - values[0]);
  g_string_append_c(out, '\n');
}

static void print_classes(GString *out, const Eval *self) {
  g_string_append_printf(out, "\n%-*s %7s%s\n", NAME_WIDTH, "class", "labels",
                         self->n_subjects > 1 ? "    A: AP     AP50    B: AP     AP50"
                                              : "       AP     AP50");
  for (guint i = 0; i < self->set->categories->len; i++) {
    g_autofree gchar *name = g_strdup(g_array_index(self->set->categories, CocoCategory, i).name);
    gint room = NAME_WIDTH - (gint)g_utf8_strlen(name, -1);

    if (self->subjects[0].each[i].labels == 0)
      continue;
    for (gchar *at = name; *at; at++)
      *at = g_ascii_iscntrl(*at) ? ' ' : *at;
    g_string_append_printf(out, "%s%*s %7u", name, MAX(room, 0), "",
                           self->subjects[0].each[i].labels);
    for (guint j = 0; j < self->n_subjects; j++)
      g_string_append_printf(out, " %8.4f %8.4f", self->subjects[j].each[i].ap,
                             self->subjects[j].each[i].ap50);
    g_string_append_c(out, '\n');
  }
}

static gchar *describe(const Eval *self) {
  const Subject *a = &self->subjects[0], *b = &self->subjects[1];
  GString *out = g_string_new(NULL);

  if (self->n_subjects > 1)
    g_string_append_printf(out, "A is %s\nB is %s\n\n%-10s %8s %8s %8s\n", a->name, b->name, "",
                           "A", "B", "B - A");
  print_total(out, self, "AP", offsetof(Precision, ap));
  print_total(out, self, "AP50", offsetof(Precision, ap50));
  print_total(out, self, "AP75", offsetof(Precision, ap75));
  print_classes(out, self);
  if (self->n_subjects > 1)
    trace_compare(g_string_append_c(out, '\n'), a->trace, b->trace, a->boxes, b->boxes);
  return g_string_free(out, FALSE);
}

static gboolean process(Eval *self, GError **error) {
  for (guint i = 0; i < self->n_subjects; i++) {
    Subject *subject = &self->subjects[i];

    if (!measure(self, subject, error))
      return FALSE;
    cli_message("%s: %u images, %u labels, %u detections scoring above %g", subject->name,
                subject->done, subject->total.labels, subject->total.detections,
                self->threshold >= 0 ? self->threshold : plan_get_decode(subject->plan)->threshold);
  }
  if (!self->results)
    return TRUE;

  g_autoptr(GString) text = coco_write_results(self->set, self->subjects[0].boxes);
  return outfile_write(self->results, text->str, text->len, error) &&
         outfile_commit(self->results, error);
}

static CliStatus run_command(gchar **arguments) {
  g_auto(Eval) self = {.max_images = G_MAXUINT64, .threshold = -1, .iou = -1};
  g_autoptr(GError) error = NULL;

  if (!options.coco || !options.images)
    return cli_usage_error("eval needs labels and their images: --coco FILE --images DIR");
  if (options.results && (arguments[1] || g_str_equal(options.results, "-")))
    return cli_usage_error("-o takes a file's name, and holds one manifest's detections");
  if (!cli_parse_count("--frames", options.frames, &self.max_images) ||
      !cli_parse_number("--threshold", options.threshold, 0, 1, &self.threshold) ||
      !cli_parse_number("--iou", options.iou, 0, 1, &self.iou))
    return CLI_USAGE;
  if (!prepare(&self, arguments, &error) || !process(&self, &error))
    return cli_fail(error);

  g_autofree gchar *text = describe(&self);
  return cli_print(text);
}

const CliCommand cli_eval = {
    .name = "eval",
    .summary = "Measure average precision on labelled images, or compare two manifests",
    .arguments = "MANIFEST [OTHER] --coco FILE --images DIR",
    .min_arguments = 1,
    .max_arguments = MAX_SUBJECTS,
    .options = entries,
    .run = run_command,
};
