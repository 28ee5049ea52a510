#include "gst/plugin/chain.h"

#include "runtime/stage/row.h"

/* A stage, or the media, and where its consumers link. */
typedef struct {
  guint n_consumers;
  GstElement *output;
} Producer;

static GstElement *add_element(GstBin *bin, const gchar *factory, const gchar *name,
                               GError **error) {
  GstElement *element = gst_element_factory_make(factory, name);

  if (element && gst_bin_add(bin, element))
    return element;
  g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND, "cannot add the element %s to %s", factory,
              GST_ELEMENT_NAME(bin));
  return NULL;
}

static gboolean link_pad(GstElement *from, GstElement *to, guint pad, GError **error) {
  g_autofree gchar *name = pad ? g_strdup_printf("sink_%u", pad) : g_strdup("sink");

  return gst_element_link_pads_full(from, NULL, to, name, GST_PAD_LINK_CHECK_TEMPLATE_CAPS) ||
         npu_fail(error, NPU_ERROR_INVALID, "cannot link %s to %s", GST_ELEMENT_NAME(from),
                  GST_ELEMENT_NAME(to));
}

static gboolean set_output(GstBin *bin, Producer *producer, GstElement *element, GError **error) {
  if (producer->n_consumers < 2) {
    producer->output = element;
    return TRUE;
  }
  producer->output = add_element(bin, "tee", NULL, error);
  return producer->output && link_pad(element, producer->output, 0, error);
}

/* Each branch of a tee has a thread of its own, so that none waits for a join further down. */
static gboolean link_consumer(GstBin *bin, const Producer *producer, GstElement *to, guint pad,
                              GError **error) {
  if (producer->n_consumers < 2)
    return link_pad(producer->output, to, pad, error);

  GstElement *queue = add_element(bin, "queue", NULL, error);
  if (queue)
    g_object_set(queue, "max-size-buffers", 2, NULL);
  return queue && link_pad(producer->output, queue, 0, error) && link_pad(queue, to, pad, error);
}

/* The media is the producer after the last stage's. NULL for bytes from outside. */
static Producer *find_producer(const NpuStageTable *table, Producer *producers,
                               const SimaPluginStageSpec *row, guint pad) {
  const SimaPluginStageSpec *source = npu_stage_find_source(table, row, pad);

  if (!row->logical_inputs_len)
    return &producers[table->stages_len];
  return source ? &producers[source - table->stages] : NULL;
}

static gboolean count_consumers(const NpuStageTable *table, Producer *producers, GError **error) {
  producers[table->stages_len - 1].n_consumers = 1;
  for (guint i = table->stages_len; i-- > 0;) {
    const SimaPluginStageSpec *row = &table->stages[i];

    for (guint pad = 0; producers[i].n_consumers && pad < npu_stage_count_pads(row); pad++) {
      Producer *producer = find_producer(table, producers, row, pad);

      if (producer)
        producer->n_consumers++;
      else if (pad == 0)
        return npu_fail(
            error, NPU_ERROR_INVALID,
            "stage \"%s\" of \"%s\" starts from tensors, and npuinfer from video or sound\n"
            "hint: give the manifest a preprocess, or use the elements that "
            "\"gst-npu pipeline\" prints",
            row->logical_stage_id, table->name);
    }
  }
  return TRUE;
}

gboolean npu_chain_build(GstBin *bin, NpuPlan *plan, GstElement *video, GPtrArray *stages,
                         GError **error) {
  const NpuStageTable *table = npu_plan_get_table(plan);
  g_autofree Producer *producers = g_new0(Producer, table->stages_len + 1);

  if (!count_consumers(table, producers, error) ||
      !set_output(bin, &producers[table->stages_len], video, error))
    return FALSE;

  for (guint i = 0; i < table->stages_len; i++) {
    const SimaPluginStageSpec *row = &table->stages[i];

    if (!producers[i].n_consumers)
      continue;

    GstElement *stage = add_element(bin, row->plugin_kind, row->element_name, error);
    if (!stage || !set_output(bin, &producers[i], stage, error))
      return FALSE;
    g_ptr_array_add(stages, gst_object_ref(stage));
    /* The others take the plan from upstream, which may have fitted it to the frame's size. */
    g_object_set(stage, "stage-id", row->logical_stage_id, "plan",
                 row->logical_inputs_len ? NULL : plan, NULL);
    for (guint pad = 0; pad < npu_stage_count_pads(row); pad++) {
      Producer *producer = find_producer(table, producers, row, pad);

      if (producer && !link_consumer(bin, producer, stage, pad, error))
        return FALSE;
    }
  }
  return TRUE;
}

static void list_branch(const GValue *item, gpointer branches) {
  GstElement *element = g_value_get_object(item);

  if (g_str_equal(GST_OBJECT_NAME(gst_element_get_factory(element)), "queue"))
    g_ptr_array_add(branches, gst_element_get_static_pad(element, "sink"));
}

/* A tee asks its branches only until one answers, so each is asked here. Draining one may fill any
 * other, hence the rounds. */
void npu_chain_drain(GstBin *bin, GstPad *video) {
  g_autoptr(GPtrArray) branches = g_ptr_array_new_with_free_func(gst_object_unref);
  g_autoptr(GstIterator) elements = gst_bin_iterate_elements(bin);
  g_autoptr(GstQuery) drain = gst_query_new_drain();

  gst_iterator_foreach(elements, list_branch, branches);
  gst_pad_peer_query(video, drain);
  for (guint i = 0; i < branches->len * branches->len; i++)
    gst_pad_query(branches->pdata[i % branches->len], drain);
}
