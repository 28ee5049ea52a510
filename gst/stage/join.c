#include "gst/stage/join.h"

#include "gst/stage/caps.h"
#include "gst/stage/gate.h"
#include "gst/stage/link.h"
#include "gst/stage/source-meta.h"
#include "runtime/stage/row.h"

typedef struct {
  NpuJoin *join;
  NpuInput input;     /* its pad is NULL unless that was requested */
  GQueue items;       /* buffers and serialized events */
  GstBuffer *next;    /* the frame that is cut, and waits for its partner */
  GstBuffer *unfed;   /* what the row reads if nothing is linked */
  GstFlowReturn flow; /* for upstream */
  gboolean checked, ended;
} Branch;

struct NpuJoin {
  GMutex lock; /* guards all, and is let go only to wait */
  GCond changed;
  Branch *branches[SIMA_EV_MAX_IO]; /* by pad, from 1 */
  const SimaPluginStageSpec *row;
  guint n_seeks;
  gboolean flushing;
};

/* Every change may end someone's wait. */
typedef NpuJoin Locker;

static Locker *lock(NpuJoin *self) {
  g_mutex_lock(&self->lock);
  return self;
}

static void unlock(Locker *self) {
  g_cond_broadcast(&self->changed);
  g_mutex_unlock(&self->lock);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Locker, unlock)

static Branch *get_branch(NpuJoin *self, guint index) {
  if (!self->branches[index]) {
    self->branches[index] = g_new0(Branch, 1);
    self->branches[index]->join = self;
    npu_input_init(&self->branches[index]->input, NULL);
  }
  return self->branches[index];
}

static void flush_branch(Branch *branch) {
  npu_items_flush(&branch->items);
  npu_input_flush(&branch->input);
  gst_clear_buffer(&branch->next);
  branch->ended = FALSE;
  branch->flow = GST_FLOW_OK;
}

static void reset_branch(Branch *branch) {
  flush_branch(branch);
  g_queue_clear_full(&branch->items, (GDestroyNotify)gst_mini_object_unref);
  npu_input_reset(&branch->input);
  gst_clear_buffer(&branch->unfed);
}

NpuJoin *npu_join_new(void) {
  NpuJoin *self = g_new0(NpuJoin, 1);

  g_mutex_init(&self->lock);
  g_cond_init(&self->changed);
  return self;
}

void npu_join_reset(NpuJoin *self) {
  g_autoptr(Locker) locker = lock(self);

  for (guint i = 1; i < SIMA_EV_MAX_IO; i++) {
    if (self->branches[i])
      reset_branch(self->branches[i]);
  }
}

void npu_join_free(NpuJoin *self) {
  npu_join_reset(self);
  for (guint i = 1; i < SIMA_EV_MAX_IO; i++) {
    if (self->branches[i])
      g_object_unref(self->branches[i]->input.adapter);
    g_free(self->branches[i]);
  }
  g_mutex_clear(&self->lock);
  g_cond_clear(&self->changed);
  g_free(self);
}

static GstFlowReturn chain(GstPad *pad, GstObject *parent, GstBuffer *buffer) {
  Branch *branch = gst_pad_get_element_private(pad);
  g_autoptr(Locker) locker = lock(branch->join);

  while (branch->input.pad == pad && branch->flow == GST_FLOW_OK &&
         branch->items.length >= npu_join_depth(buffer))
    g_cond_wait(&branch->join->changed, &branch->join->lock);

  GstFlowReturn flow = branch->input.pad == pad ? branch->flow : GST_FLOW_FLUSHING;
  if (flow == GST_FLOW_OK)
    g_queue_push_tail(&branch->items, buffer);
  else
    gst_buffer_unref(buffer);
  return flow;
}

static gboolean sink_event(GstPad *pad, GstObject *parent, GstEvent *event) {
  Branch *branch = gst_pad_get_element_private(pad);
  g_autoptr(Locker) locker = lock(branch->join);
  GstEventType type = GST_EVENT_TYPE(event);

  if (type == GST_EVENT_FLUSH_START)
    branch->flow = GST_FLOW_FLUSHING;
  if (type == GST_EVENT_FLUSH_STOP ||
      (type == GST_EVENT_STREAM_START && branch->flow == GST_FLOW_EOS))
    flush_branch(branch);
  if (GST_EVENT_IS_STICKY(event) && type != GST_EVENT_TAG)
    g_queue_push_tail(&branch->items, event);
  else
    gst_event_unref(event);
  return TRUE;
}

gboolean npu_join_add_pad(NpuJoin *self, GstPad *pad, guint index) {
  g_autoptr(Locker) locker = lock(self);

  for (guint i = 1; !index && i < SIMA_EV_MAX_IO; i++)
    index = get_branch(self, i)->input.pad ? 0 : i;
  if (!index || index >= SIMA_EV_MAX_IO || get_branch(self, index)->input.pad)
    return FALSE;

  g_autofree gchar *name = g_strdup_printf("sink_%u", index);
  self->branches[index]->input.pad = pad;
  gst_object_set_name(GST_OBJECT(pad), name);
  gst_pad_set_element_private(pad, self->branches[index]);
  gst_pad_set_chain_function(pad, chain);
  gst_pad_set_event_function(pad, sink_event);
  return TRUE;
}

void npu_join_remove_pad(NpuJoin *self, GstPad *pad) {
  g_autoptr(Locker) locker = lock(self);
  Branch *branch = gst_pad_get_element_private(pad);

  reset_branch(branch);
  branch->input.pad = NULL;
}

static gboolean is_fed(const Branch *branch) {
  return branch && branch->input.pad &&
         (branch->items.head || gst_pad_is_linked(branch->input.pad));
}

gboolean npu_join_set_row(NpuJoin *self, const NpuStageTable *table, const SimaPluginStageSpec *row,
                          GError **error) {
  g_autoptr(Locker) locker = lock(self);
  guint n_pads = npu_stage_count_pads(row);

  self->row = row;
  for (guint i = 1; i < SIMA_EV_MAX_IO; i++) {
    if (i < n_pads) {
      npu_input_set_row(&get_branch(self, i)->input, table, row, i);
      gst_clear_buffer(&self->branches[i]->unfed);
      self->branches[i]->checked = FALSE;
    } else if (is_fed(self->branches[i])) {
      return npu_fail(error, NPU_ERROR_INVALID,
                      "%s.%s is linked, but stage \"%s\" has no input on that pad",
                      GST_DEBUG_PAD_NAME(self->branches[i]->input.pad), row->logical_stage_id);
    }
  }
  return TRUE;
}

/* The inputs' constant values, and zeros around them. Fails if one of the inputs is required. */
static GstBuffer *new_unfed(const SimaPluginStageSpec *row, guint pad, const NpuTensorsInfo *info,
                            GError **error) {
  g_autoptr(NpuBufferPool) pool = npu_tensors_pool_new(info, NPU_MEMORY_HOST, 1, error);
  NpuOutputFrame frame;

  if (!pool || !npu_tensors_pool_acquire(pool, info, &frame, error))
    return NULL;
  for (guint i = 0; i < row->input_bindings_len; i++) {
    const SimaPluginInputBinding *binding = &row->input_bindings[i];
    const SimaPluginLogicalInput *input = &row->logical_inputs[binding->logical_input];
    const SimaPluginPhysicalBuffer *segment = &row->physical_inputs[input->physical_index];

    if (binding->sink_pad == pad && binding->required) {
      gst_buffer_unref(frame.buffer);
      g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                  "stage \"%s\" needs its input \"%s\", but nothing is linked to its pad sink_%u\n"
                  "hint: \"gst-npu pipeline\" prints the links that a manifest needs",
                  row->logical_stage_id, npu_stage_name(row, input->name), pad);
      return NULL;
    }
    if (binding->sink_pad == pad && input->value_len)
      memcpy((guint8 *)frame.segments[npu_segment_get_source(segment)] + segment->source_offset +
                 input->desc.storage.storage_offset_bytes,
             input->value, input->value_len);
  }
  return frame.buffer;
}

static gboolean read_item(NpuJoin *self, Branch *branch, GError **error) {
  gpointer item = g_queue_pop_head(&branch->items);

  g_cond_broadcast(&self->changed);
  if (GST_IS_EVENT(item)) {
    g_autoptr(GstEvent) event = item;

    npu_input_read_event(&branch->input, event);
    branch->checked = FALSE;
    branch->ended = GST_EVENT_TYPE(event) == GST_EVENT_EOS;
    return !branch->ended || npu_input_check_end(&branch->input, error);
  }

  g_autoptr(GstBuffer) buffer = item;
  branch->checked = branch->checked || npu_link_check_input(&branch->input, self->row, error);
  return branch->checked && (npu_buffer_is_gap(buffer) ||
                             npu_input_feed(&branch->input, g_steal_pointer(&buffer), error));
}

/* Waits until the branch has a next frame, or is no longer fed. */
static GstFlowReturn wait_for_frame(NpuJoin *self, Branch *branch, GError **error) {
  while (!self->flushing) {
    if (!self->n_seeks && !branch->next)
      branch->next = npu_input_take(&branch->input, error);
    if (*error)
      return GST_FLOW_ERROR;
    if (!self->n_seeks && (branch->next || !is_fed(branch)))
      return GST_FLOW_OK;
    if (self->n_seeks || (!branch->items.head && !branch->ended))
      g_cond_wait(&self->changed, &self->lock);
    else if (!branch->items.head)
      return GST_FLOW_EOS;
    else if (!read_item(self, branch, error))
      return GST_FLOW_ERROR;
  }
  return GST_FLOW_FLUSHING;
}

/* A frame's identity is its stream and its time in it. Anything else is paired in order. */
static GstClockTime identify(const NpuInput *input, GstBuffer *tensors) {
  if (!npu_source_meta_get(tensors) || input->segment.format != GST_FORMAT_TIME)
    return GST_CLOCK_TIME_NONE;
  return gst_segment_to_running_time(&input->segment, GST_FORMAT_TIME, GST_BUFFER_PTS(tensors));
}

/* Drops the branch's frames from before @frame, which were dropped on the way to "sink". */
static GstFlowReturn find_partner(NpuJoin *self, Branch *branch, const NpuInput *first,
                                  GstBuffer *frame, GError **error) {
  GstClockTime wanted = identify(first, frame);

  for (;; gst_clear_buffer(&branch->next)) {
    GstFlowReturn flow = wait_for_frame(self, branch, error);

    if (flow != GST_FLOW_OK || !branch->next)
      return flow;

    GstClockTime time = identify(&branch->input, branch->next);
    if (time == wanted || !GST_CLOCK_TIME_IS_VALID(time) || !GST_CLOCK_TIME_IS_VALID(wanted) ||
        g_strcmp0(first->stream_id, branch->input.stream_id) != 0)
      return GST_FLOW_OK;
    if (time > wanted)
      return NPU_FLOW_NO_PARTNER;
  }
}

static gboolean are_dumps(const NpuInput *first, const Branch *branch) {
  g_autoptr(GstCaps) video = npu_caps_get_source(first->caps);

  return !video && !first->cut_short && npu_input_is_dump(first) &&
         npu_input_is_dump(&branch->input);
}

static gboolean fail_length(const NpuInput *shorter, const NpuInput *longer, GError **error) {
  return npu_fail(error, NPU_ERROR_INVALID,
                  "the dump on %s:%s ends after frame %" G_GUINT64_FORMAT
                  ", but the one on %s:%s has more\n"
                  "hint: frames are paired in order, so each pad needs as many",
                  GST_DEBUG_PAD_NAME(shorter->pad), shorter->n_bytes / MAX(shorter->info.size, 1),
                  GST_DEBUG_PAD_NAME(longer->pad));
}

GstFlowReturn npu_join_collect(NpuJoin *self, const NpuInput *first, NpuInputFrame *frame,
                               GError **error) {
  g_autoptr(Locker) locker = lock(self);
  const NpuSource *source = npu_source_meta_get(frame->buffer);

  for (guint i = 1; i < npu_stage_count_pads(self->row); i++) {
    Branch *branch = self->branches[i];
    GstFlowReturn flow = find_partner(self, branch, first, frame->buffer, error);

    if (flow == GST_FLOW_EOS && are_dumps(first, branch))
      fail_length(&branch->input, first, error);
    if (flow != GST_FLOW_OK)
      return flow;
    if (!branch->next && !branch->unfed)
      branch->unfed = new_unfed(self->row, i, &branch->input.info, error);
    if (*error || !npu_input_frame_map(frame, self->row, i, &branch->input.info,
                                       branch->next ? branch->next : branch->unfed, error))
      return GST_FLOW_ERROR;

    /* One buffer that skips a whole frame is the partner of every batch of its regions. */
    const NpuSource *partner = branch->next ? npu_source_meta_get(branch->next) : NULL;
    if (!source || source->last || !partner || partner->n_items || !partner->last)
      gst_clear_buffer(&branch->next);
  }
  return GST_FLOW_OK;
}

gboolean npu_join_check_end(NpuJoin *self, const NpuInput *first, GError **error) {
  g_autoptr(Locker) locker = lock(self);

  for (guint i = 1; !*error && i < npu_stage_count_pads(self->row); i++) {
    Branch *branch = self->branches[i];

    if (is_fed(branch) && are_dumps(first, branch) &&
        wait_for_frame(self, branch, error) == GST_FLOW_OK && branch->next)
      fail_length(first, &branch->input, error);
  }
  return !*error;
}

/* What happens during a seek is about the frames from before it. */
void npu_join_refuse(NpuJoin *self, GstFlowReturn flow) {
  g_autoptr(Locker) locker = lock(self);

  for (guint i = 1; (!self->n_seeks || flow == GST_FLOW_FLUSHING) && i < SIMA_EV_MAX_IO; i++) {
    if (self->branches[i] && self->branches[i]->flow != GST_FLOW_FLUSHING)
      self->branches[i]->flow = flow;
  }
}

void npu_join_set_flushing(NpuJoin *self, gboolean flushing) {
  g_autoptr(Locker) locker = lock(self);

  self->flushing = flushing;
}

void npu_join_set_seeking(NpuJoin *self, gboolean seeking) {
  g_autoptr(Locker) locker = lock(self);

  self->n_seeks += seeking ? 1 : -1;
}
