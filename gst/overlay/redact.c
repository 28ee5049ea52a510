#include "gst/overlay/redact.h"

#include <math.h>

#define EDGE 2 /* pixels around every box */

/* What is added on each side, as a share of the box's size. */
#define PREDICTED_MARGIN 0.25f
#define MARGIN_FOR_EACH_FRAME 0.1f
#define MAX_MARGIN 1.0f

/* When no model has seen a frame for longer than both of these, anything may have come in. */
#define MAX_UNSEEN_TIME (3 * GST_SECOND)
#define MAX_UNSEEN_FRAMES 30

typedef struct {
  NpuRedactor *redactor;
  const NpuCanvas *canvas;
  gfloat margin;
} Pass;

gboolean npu_redactor_hides(const NpuRedactor *self, const gchar *label) {
  if (self->style == NPU_COVER_NONE)
    return FALSE;
  for (gchar **chosen = self->labels; chosen && *chosen; chosen++)
    if (g_ascii_strcasecmp(*chosen, label) == 0)
      return TRUE;
  return !self->labels || self->in_doubt;
}

void npu_redactor_forget(NpuRedactor *self) {
  g_clear_pointer(&self->seen, npu_result_unref);
}

void npu_redactor_clear(NpuRedactor *self) {
  npu_redactor_forget(self);
  g_clear_pointer(&self->holders, g_ptr_array_unref);
  g_clear_pointer(&self->labels, g_strfreev);
}

static gboolean locates_objects(const NpuResult *result) {
  return result && (result->detections || result->mask);
}

static void cover_all(const Pass *pass) {
  npu_cover_rect(pass->canvas, pass->redactor->style,
                 (NpuRect){0, 0, pass->canvas->width, pass->canvas->height});
}

static void cover_box(const Pass *pass, NpuBox box, gfloat margin) {
  gfloat across = margin * box.width, down = margin * box.height;

  box = (NpuBox){box.x - across, box.y - down, box.width + 2 * across, box.height + 2 * down};
  if (isfinite(box.x + box.y + box.width + box.height))
    npu_cover_rect(pass->canvas, pass->redactor->style, npu_box_enclose(&box, EDGE));
  else
    cover_all(pass);
}

static NpuBox find_upright_box(const NpuDetection *detection) {
  NpuBox box = detection->box;
  gfloat cosine = fabsf(cosf(detection->angle)), sine = fabsf(sinf(detection->angle));
  gfloat width = box.width * cosine + box.height * sine;
  gfloat height = box.width * sine + box.height * cosine;

  if (!detection->oriented)
    return box;
  return (NpuBox){box.x + (box.width - width) / 2, box.y + (box.height - height) / 2, width,
                  height};
}

/* A semantic mask that is out of date gives way to the box around its chosen cells. */
static void cover_classes(const Pass *pass, const NpuResult *result, gfloat margin) {
  const NpuMask *mask = result->mask;
  const guint8 *cells = g_bytes_get_data(mask->cells, NULL);
  gboolean chosen[256];

  /* Class 0 is the background. A class that the result does not name is covered. */
  for (guint i = 0; i < G_N_ELEMENTS(chosen); i++)
    chosen[i] = i > 0;
  for (guint i = 0; pass->redactor->labels && i < npu_result_get_n_classes(result); i++) {
    const NpuClass *entry = &g_array_index(result->classes, NpuClass, i);

    if ((guint)entry->class_id < G_N_ELEMENTS(chosen))
      chosen[entry->class_id] = npu_redactor_hides(pass->redactor, entry->label);
  }
  if (margin == 0) {
    npu_cover_cells(pass->canvas, pass->redactor->style, mask, chosen);
    return;
  }

  guint left = mask->columns, top = mask->rows, right = 0, bottom = 0;
  for (guint y = 0; y < mask->rows; y++) {
    for (guint x = 0; x < mask->columns; x++) {
      if (chosen[*cells++]) {
        left = MIN(left, x);
        top = MIN(top, y);
        right = MAX(right, x + 1);
        bottom = y + 1;
      }
    }
  }

  gfloat across = mask->box.width / (gfloat)mask->columns;
  gfloat down = mask->box.height / (gfloat)mask->rows;
  if (right > 0)
    cover_box(pass,
              (NpuBox){mask->box.x + (gfloat)left * across, mask->box.y + (gfloat)top * down,
                       (gfloat)(right - left) * across, (gfloat)(bottom - top) * down},
              margin);
}

static void cover_object(const Pass *pass, const NpuDetection *detection, gfloat margin) {
  gboolean inside[256];

  for (guint i = 0; i < G_N_ELEMENTS(inside); i++)
    inside[i] = i > 0;
  if (margin > 0 || !detection->mask ||
      !npu_cover_cells(pass->canvas, pass->redactor->style, detection->mask, inside))
    cover_box(pass, find_upright_box(detection), margin);
}

/* Whether a later model, which finds faces in people for instance, has left this one out. Our own
 * stages say so. Of a program's step, it shows only in what it did to other boxes. */
static gboolean is_unsearched(NpuRedactor *self, const NpuDetection *detection) {
  gboolean is_holder = g_ptr_array_find(self->holders, detection->label, NULL);

  if (detection->unsearched)
    return TRUE;
  if (!locates_objects(detection->result))
    return is_holder;
  if (!is_holder)
    g_ptr_array_add(self->holders, (gpointer)detection->label);
  return FALSE;
}

/* Whether @predictions have @detection, so that its old place need not be covered. */
static gboolean is_followed(const NpuDetection *detection, const NpuResult *predictions) {
  for (guint i = 0; predictions && i < npu_result_get_n_detections(predictions); i++) {
    const NpuDetection *other = predictions->detections->pdata[i];

    if (detection->tracked ? other->tracked && other->track == detection->track
                           : other->box.x == detection->box.x && other->box.y == detection->box.y &&
                                 other->label == detection->label)
      return TRUE;
  }
  return FALSE;
}

static void cover_result(const Pass *pass, const NpuResult *result, const NpuResult *predictions) {
  gfloat margin = MAX(pass->margin, result->predicted ? PREDICTED_MARGIN : 0);

  if (result->mask && !(predictions && predictions->mask))
    cover_classes(pass, result, margin);
  for (guint i = 0; i < npu_result_get_n_detections(result); i++) {
    const NpuDetection *detection = result->detections->pdata[i];
    const Pass inner = {pass->redactor, pass->canvas,
                        MAX(margin, detection->predicted ? PREDICTED_MARGIN : 0)};

    if (is_followed(detection, predictions))
      continue;
    if (npu_redactor_hides(pass->redactor, detection->label) ||
        is_unsearched(pass->redactor, detection))
      cover_object(pass, detection, inner.margin);
    if (detection->result)
      cover_result(&inner, detection->result, NULL);
  }
}

static gboolean is_stale(const NpuRedactor *self, GstClockTime time) {
  gboolean timed = GST_CLOCK_TIME_IS_VALID(time) && GST_CLOCK_TIME_IS_VALID(self->seen_at);

  return self->n_skipped > MAX_UNSEEN_FRAMES && (!timed || time - self->seen_at > MAX_UNSEEN_TIME);
}

void npu_redactor_cover(NpuRedactor *self, const NpuCanvas *canvas, NpuResult *result,
                        GstClockTime time) {
  Pass pass = {self, canvas};

  if (!self->holders)
    self->holders = g_ptr_array_new();
  if (time - self->last_at > MAX_UNSEEN_TIME) /* a camera was lost, or the time went back */
    npu_redactor_forget(self);
  self->last_at = time;
  if (locates_objects(result) && !result->predicted && !result->unsearched) {
    npu_redactor_forget(self);
    self->seen = npu_result_ref(result);
    self->seen_at = time;
    self->n_skipped = 0;
    cover_result(&pass, result, NULL);
    return;
  }

  self->n_skipped++;
  gboolean skipped = result && (locates_objects(result) || npu_result_is_blank(result));
  if (!skipped || !self->seen || is_stale(self, time)) {
    cover_all(&pass);
    return;
  }
  /* A tracker predicts only the objects that it is sure of. */
  cover_result(&pass, result, NULL);
  pass.margin =
      MIN(PREDICTED_MARGIN + MARGIN_FOR_EACH_FRAME * (gfloat)(self->n_skipped - 1), MAX_MARGIN);
  cover_result(&pass, self->seen, result);
}
