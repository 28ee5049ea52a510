#include "tools/accuracy/trace.h"

#include <math.h>

#include "gst/stage/tensors-info.h"
#include "manifest/load.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/converter.h"
#include "runtime/tensor/tensor.h"
#include "tools/accuracy/classes.h"
#include "tools/accuracy/precision.h"
#include "tools/guess/usual.h"

#define KEPT_FRAMES 4
/* Above what rounding a picture to 8 bits costs. */
#define NOTABLE_ERROR 0.01

typedef struct {
  const SimaPluginStageSpec *stage;
  NpuTensorsInfo info;
  GPtrArray *frames; /* each the bytes of one buffer */
} Tap;

struct Trace {
  NpuPlan *plan;
  Tap *taps; /* for each stage */
  guint n_taps;
};

typedef struct {
  gdouble error, signal; /* sums of squares */
  gdouble largest;
} Difference;

static GstPadProbeReturn keep_buffer(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  Tap *tap = data;
  guint8 *bytes = g_malloc0(tap->info.size);

  gst_buffer_extract(GST_PAD_PROBE_INFO_BUFFER(info), 0, bytes, tap->info.size);
  g_ptr_array_add(tap->frames, bytes);
  return tap->frames->len < KEPT_FRAMES ? GST_PAD_PROBE_OK : GST_PAD_PROBE_REMOVE;
}

Trace *trace_new(Feed *feed, NpuPlan *plan) {
  const NpuStageTable *table = npu_plan_get_table(plan);
  Trace *self = g_new(Trace, 1);

  *self = (Trace){npu_plan_ref(plan), g_new0(Tap, table->stages_len), table->stages_len};
  for (guint i = 0; i < self->n_taps; i++) {
    Tap *tap = &self->taps[i];
    g_autoptr(GstElement) element =
        gst_bin_get_by_name(GST_BIN(feed_get_element(feed)), table->stages[i].element_name);
    g_autoptr(GstPad) pad = element ? gst_element_get_static_pad(element, "src") : NULL;

    tap->stage = &table->stages[i];
    tap->frames = g_ptr_array_new_with_free_func(g_free);
    if (!pad || tap->stage->logical_outputs_len == 0 || npu_plan_depends_on_frame(plan))
      continue;
    npu_tensors_info_from_outputs(&tap->info, tap->stage);
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, keep_buffer, tap, NULL);
  }
  return self;
}

void trace_free(Trace *self) {
  for (guint i = 0; i < self->n_taps; i++)
    g_ptr_array_unref(self->taps[i].frames);
  g_free(self->taps);
  npu_plan_unref(self->plan);
  g_free(self);
}

static const gchar *get_name(const Tap *tap, guint output) {
  return npu_stage_name(tap->stage, tap->stage->logical_outputs[output].name);
}

/* The real values of an output, in the form @dense; or NULL if it has another shape. */
static gfloat *read_values(const Tap *tap, guint output, guint frame,
                           const sima_ev_tensor_desc *dense) {
  sima_ev_tensor_desc desc = npu_stage_output_desc(tap->stage, output, NULL);
  g_autoptr(NpuConverter) converter = npu_converter_new(&desc, dense, 0, 0, NULL);
  const NpuSegmentInfo *segment = tap->info.segments;
  gfloat *values = converter ? g_new(gfloat, npu_tensor_count(dense)) : NULL;

  while (segment->physical_index != tap->stage->logical_outputs[output].physical_index)
    segment++;
  if (converter)
    npu_converter_run(converter, (guint8 *)tap->frames->pdata[frame] + segment->offset, values);
  return values;
}

/* The converter would take another shape of as many elements for a reshape. */
static gboolean have_one_shape(const sima_ev_tensor_desc *a, const sima_ev_tensor_desc *b) {
  gboolean in_order = a->logical.rank == b->logical.rank, by_meaning = in_order;

  for (guint i = 0; i < a->logical.rank; i++) {
    guint meaning = a->logical.axis_semantics[i];
    gint axis = meaning == SIMA_EV_AXIS_UNKNOWN ? -1 : npu_tensor_find_axis(b, meaning);

    in_order = in_order && a->logical.sizes[i] == b->logical.sizes[i];
    by_meaning = by_meaning && axis >= 0 && a->logical.sizes[i] == b->logical.sizes[axis];
  }
  return in_order || by_meaning;
}

static gboolean measure(const Tap *a, guint in_a, const Tap *b, guint in_b, Difference *sum) {
  const sima_ev_tensor_desc *desc = &a->stage->logical_outputs[in_a].desc;
  g_autofree gchar *axes = npu_tensor_axes_string(desc);
  sima_ev_tensor_desc dense;

  if (!have_one_shape(desc, &b->stage->logical_outputs[in_b].desc) ||
      !npu_tensor_init(&dense, SIMA_EV_DTYPE_FP32, desc->logical.rank, desc->logical.sizes, axes,
                       NULL))
    return FALSE;
  for (guint frame = 0; frame < MIN(a->frames->len, b->frames->len); frame++) {
    g_autofree gfloat *first = read_values(a, in_a, frame, &dense);
    g_autofree gfloat *second = read_values(b, in_b, frame, &dense);

    if (!first || !second)
      return FALSE;
    for (guint64 i = 0, count = npu_tensor_count(&dense); i < count; i++) {
      gdouble gap = fabs((gdouble)first[i] - second[i]);

      if (!isfinite(gap))
        gap = isfinite(first[i]) == isfinite(second[i]) ? 0 : INFINITY;
      sum->error += gap * gap;
      sum->signal += isfinite(first[i]) ? (gdouble)first[i] * first[i] : 0;
      sum->largest = MAX(sum->largest, gap);
    }
  }
  return TRUE;
}

/* By name, or else by place; -1 for none. */
static gint find_partner(const Tap *a, guint output, const Tap *b) {
  for (guint i = 0; i < b->stage->logical_outputs_len; i++) {
    if (g_strcmp0(get_name(a, output), get_name(b, i)) == 0)
      return (gint)i;
  }
  return a->stage->logical_outputs_len == b->stage->logical_outputs_len ? (gint)output : -1;
}

/* These return whether the difference is notable. Heads of another form are no sign of one. */
static gboolean compare_output(GString *out, const Tap *a, guint output, const Tap *b) {
  gint partner = find_partner(a, output, b);
  const sima_ev_tensor_desc *ours = &a->stage->logical_outputs[output].desc;
  g_autofree gchar *shape = npu_tensor_shape_string(ours);
  Difference sum = {0};

  g_string_append_printf(out, "    %s: %s %s", get_name(a, output), npu_dtype_name(ours->dtype),
                         shape);
  if (partner < 0) {
    g_string_append(out, " is not among B's outputs, so only the boxes can be compared\n");
    return FALSE;
  }

  const sima_ev_tensor_desc *theirs = &b->stage->logical_outputs[partner].desc;
  g_autofree gchar *other = npu_tensor_shape_string(theirs);
  g_string_append_printf(out, " and %s %s", npu_dtype_name(theirs->dtype), other);
  if (!measure(a, output, b, partner, &sum)) {
    g_string_append(out, " cannot be compared\n");
    return npu_stage_is_preprocess(a->stage);
  }

  gdouble relative = sum.error > 0 ? sqrt(sum.error / sum.signal) : 0;
  if (sum.error == 0)
    g_string_append(out, " are identical\n");
  else
    g_string_append_printf(out, " differ by %.2f%% (RMS), and by %.3g at most\n", 100 * relative,
                           sum.largest);
  return !(relative <= NOTABLE_ERROR);
}

static void compare_settings(GString *out, const SimaPluginStageSpec *a,
                             const SimaPluginStageSpec *b) {
  for (const gchar *const *key = npu_preprocess_list_keys(); *key; key++) {
    g_autofree gchar *first = npu_preprocess_write_key(&a->payload.processcvu, *key);
    g_autofree gchar *second = npu_preprocess_write_key(&b->payload.processcvu, *key);

    if (!g_str_equal(first, second))
      g_string_append_printf(out, "    %s is %s in A and %s in B\n", *key, first, second);
  }
}

static gboolean compare_stage(GString *out, const Tap *a, const Tap *b) {
  gboolean notable = FALSE;

  if (npu_stage_is_preprocess(a->stage))
    compare_settings(out, a->stage, b->stage);
  if (a->frames->len == 0 || b->frames->len == 0) {
    g_string_append(out, "    tensors whose size follows the frame are not compared\n");
    return FALSE;
  }
  for (guint i = 0; i < a->stage->logical_outputs_len; i++)
    notable = compare_output(out, a, i, b) || notable;
  return notable;
}

static gboolean compare_boxes(GString *out, const GArray *a, const GArray *b) {
  g_autofree gboolean *taken = g_new0(gboolean, b->len + 1);
  guint paired = 0, close = 0, start = 0;
  gdouble gap = 0;

  for (guint i = 0; i < a->len; i++) {
    const CocoBox *ours = &g_array_index(a, CocoBox, i), *theirs = (CocoBox *)b->data;
    gdouble best = 0.5;
    gint partner = -1;

    while (start < b->len && theirs[start].image < ours->image)
      start++;
    for (guint j = start; j < b->len && theirs[j].image == ours->image; j++) {
      gdouble overlap = box_overlap(ours->box, theirs[j].box, FALSE);

      if (!taken[j] && theirs[j].category == ours->category && overlap > best) {
        best = overlap;
        partner = (gint)j;
      }
    }
    if (partner < 0)
      continue;
    taken[partner] = TRUE;
    paired++;
    close += best >= 0.9;
    gap += fabs(ours->score - theirs[partner].score);
  }
  g_string_append_printf(out,
                         "    %u boxes are in both (%u at IoU 0.9 or more), %u only in A and %u "
                         "only in B\n    the scores of those in both differ by %.3f on average\n",
                         paired, close, a->len - paired, b->len - paired,
                         paired ? gap / paired : 0);
  return close < 0.95 * MAX(a->len, b->len);
}

/* The stage of that id, or else the first of its kind. */
static const Tap *find_tap(const Trace *self, const SimaPluginStageSpec *like) {
  const Tap *found = NULL;

  for (guint i = 0; i < self->n_taps; i++) {
    const SimaPluginStageSpec *stage = self->taps[i].stage;

    if (g_str_equal(stage->kernel_kind, like->kernel_kind) &&
        (!found || g_str_equal(stage->logical_stage_id, like->logical_stage_id)))
      found = &self->taps[i];
  }
  return found;
}

void trace_compare(GString *out, const Trace *a, const Trace *b, const GArray *boxes_a,
                   const GArray *boxes_b) {
  const gchar *first = NULL;

  g_string_append_printf(out, "stage by stage (tensors of the first %d images at most)\n",
                         KEPT_FRAMES);
  for (guint i = 0; i < a->n_taps; i++) {
    const Tap *ours = &a->taps[i], *theirs = find_tap(b, ours->stage);
    const gchar *id = ours->stage->logical_stage_id;

    g_string_append_printf(out, "  %s%s\n", id, theirs ? "" : " is only in A");
    if (theirs &&
        (i + 1 == a->n_taps ? compare_boxes(out, boxes_a, boxes_b)
                            : compare_stage(out, ours, theirs)) &&
        !first)
      first = id;
  }
  for (guint i = 0; i < b->n_taps; i++) {
    if (!find_tap(a, b->taps[i].stage))
      g_string_append_printf(out, "  %s is only in B\n", b->taps[i].stage->logical_stage_id);
  }
  if (first)
    g_string_append_printf(out, "they part at %s\n", first);
  else
    g_string_append(out, "they agree in all that was compared\n");
}
