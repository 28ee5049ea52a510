/* The lists of boxes that a Hailo's own NMS gives. Their counts say where the next box is, so each
 * is checked before it is used. A box is y min, x min, y max and x max, as fractions, and a score.
 *
 * By class: floats [classes, 1 + 5 * most]. Each class has a count and then that many boxes, and
 * the next class follows at once. By score: bytes, with a 16-bit count and then that many boxes,
 * each with a 16-bit class after it. */
#include "runtime/decode/family.h"

enum {
  BOX_VALUES = 5,
  COUNT_BYTES = sizeof(guint16),
  RECORD_BYTES = BOX_VALUES * sizeof(gfloat) + sizeof(guint16),
};

/* The head's values as one run, whatever the rows that its shape cuts them into. */
static gfloat read_value(const NpuHead *head, guint index) {
  gfloat value;

  npu_head_read(head, index / head->channels, index % head->channels, 1, &value);
  return value;
}

static void read_bytes(const NpuHead *head, guint first, gpointer bytes, guint count) {
  for (guint i = 0; i < count; i++)
    ((guint8 *)bytes)[i] = (guint8)read_value(head, first + i);
}

static void offer(NpuDecoder *self, guint id, const gfloat box[BOX_VALUES]) {
  gint64 class_id = (gint64)id + self->stated.class_offset;
  gfloat width = self->width, height = self->height;
  NpuEdges edges = {box[1] * width, box[0] * height, box[3] * width, box[2] * height};

  if (class_id < 0 || (npu_decoder_limit_ids(self) && class_id >= npu_decoder_limit_ids(self)) ||
      !isfinite(box[4]))
    return;
  npu_offer_box(self, &edges, box[4], (guint)class_id);
}

static gboolean check_count(const NpuHead *head, gfloat count, guint most, GError **error) {
  return (count >= 0 && count <= (gfloat)most && count == floorf(count)) ||
         npu_fail(error, NPU_ERROR_INVALID,
                  "output \"%s\" counts %g boxes where it has room for %u\n"
                  "hint: it is damaged, or is not the output of a Hailo's NMS",
                  head->name, count, most);
}

static gboolean collect_by_class(NpuDecoder *self, GError **error) {
  const NpuHead *head = self->heads;
  guint at = 0;

  for (guint id = 0; id < head->cells; id++) {
    gfloat count = read_value(head, at++), box[BOX_VALUES];

    if (!check_count(head, count, head->channels / BOX_VALUES, error))
      return FALSE;
    for (guint i = 0; i < (guint)count; i++) {
      for (guint j = 0; j < BOX_VALUES; j++)
        box[j] = read_value(head, at++);
      offer(self, id, box);
    }
  }
  return TRUE;
}

static gboolean collect_by_score(NpuDecoder *self, GError **error) {
  const NpuHead *head = self->heads;
  gfloat box[BOX_VALUES];
  guint16 count, id;

  read_bytes(head, 0, &count, sizeof count);
  if (!check_count(head, count, head->channels / RECORD_BYTES, error))
    return FALSE;
  for (guint i = 0; i < count; i++) {
    read_bytes(head, COUNT_BYTES + i * RECORD_BYTES, box, sizeof box);
    read_bytes(head, COUNT_BYTES + i * RECORD_BYTES + sizeof box, &id, sizeof id);
    offer(self, id, box);
  }
  return TRUE;
}

static NpuRating match(NpuDecoder *self, guint reading) {
  NpuHead *head = self->heads;
  NpuHeadPlan *plan = &self->plan;
  guint rank = head->desc.logical.rank;

  if (self->n_heads != 1 || rank < 2 || rank > 3 || head->desc.quant.scheme != SIMA_EV_QUANT_NONE)
    return NPU_FIT_NONE;
  npu_head_set_axes(head, 0, (gint)rank - 1);
  if (rank == 3 && head->desc.dtype == SIMA_EV_DTYPE_FP32 && head->channels > BOX_VALUES &&
      head->channels % BOX_VALUES == 1) {
    plan->n_classes = head->cells;
    plan->n_candidates = head->cells * (head->channels / BOX_VALUES);
    plan->collect = collect_by_class;
    plan->note = "listed by class";
  } else if (rank == 2 && head->desc.dtype == SIMA_EV_DTYPE_UINT8 &&
             head->channels > RECORD_BYTES && head->channels % RECORD_BYTES == COUNT_BYTES) {
    plan->n_candidates = head->channels / RECORD_BYTES;
    plan->collect = collect_by_score;
    plan->note = "listed by score";
  } else {
    return NPU_FIT_NONE;
  }
  plan->units = NPU_BOX_UNITS_NORMALIZED;
  plan->scores = NPU_SCORES_PROBABILITIES;
  plan->suppressed = TRUE;
  plan->get_box = npu_get_offered_box;
  /* Hailo's compiler names it "NETWORK/nms1" or "NETWORK/yolov8_nms_postprocess". */
  return npu_head_is_named(head, "/nms|_nms_postprocess") ? NPU_FIT_CERTAIN : NPU_FIT_LOOSE;
}

const NpuFamily npu_hailo_families[] = {
    {"hailo-nms", "one output of a Hailo's NMS: floats [1,classes,1+5N], or bytes [1,2+22N]", match,
     1},
    {NULL},
};
