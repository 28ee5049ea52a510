/* Outputs that are pictures: a depth map, a matte, or an image that becomes video again. */
#include "runtime/decode/family.h"

enum {
  DEPTH,
  MATTE,
};

enum {
  SAMPLES = 64, /* of an image, which show whether it is in its range */
};

#define ONE_OF_SEVERAL                                                                             \
  "it reads one output\nhint: list the others under \"ignore\"; the model's maker says which is "  \
  "the result"

static NpuResult *run_map(NpuDecoder *self, GError **error) {
  const NpuHead *head = self->heads;
  NpuWindow window = npu_find_window(self, &self->frame, head->columns, head->rows);
  gsize count = (gsize)window.columns * window.rows;
  gfloat *values = g_new(gfloat, count);
  g_autoptr(GBytes) bytes = g_bytes_new_take(values, count * sizeof *values);

  for (guint y = 0; y < window.rows; y++)
    npu_head_read_cells(head, (window.y + y) * head->columns + window.x, window.columns, 0,
                        values + (gsize)y * window.columns);
  for (gsize i = 0; self->family->variant == MATTE && i < count; i++)
    values[i] = isfinite(values[i]) ? npu_activate_one(self->scores, values[i]) : 0;

  gdouble width = (gdouble)self->width / head->columns, height = (gdouble)self->height / head->rows;
  const gdouble transform[6] = {width, 0, window.x * width, 0, height, window.y * height};
  g_autoptr(NpuArray) array =
      npu_array_new("float32", (gint64[]){window.rows, window.columns}, 2, bytes, transform, error);
  if (!array)
    return NULL;

  NpuResult *result = npu_result_new();
  npu_result_set_array(result, self->family->name, array);
  return result;
}

static NpuRating match_map(NpuDecoder *self, guint reading) {
  if (self->n_heads > 1)
    self->plan.problem = g_strdup(ONE_OF_SEVERAL);
  if (!npu_match_map(self) || self->heads->channels != 1)
    return NPU_FIT_NONE;
  if (self->family->variant == MATTE && npu_head_holds_integers(self->heads)) {
    self->plan.problem = g_strdup("its values are whole numbers\nhint: give that output's scale, "
                                  "which is 0.003921569 if 255 is opaque");
    return NPU_FIT_NONE;
  }
  if (self->family->variant == MATTE)
    npu_use_as_scores(self, self->heads);
  self->plan.run = run_map;
  return NPU_FIT_CERTAIN;
}

/* Models overshoot their range a little, and in few places. */
static NpuResult *run_image(NpuDecoder *self, GError **error) {
  const NpuHead *head = self->heads;
  const gfloat *range = self->plan.range;
  guint outside = 0;

  for (guint i = 0; i < SAMPLES; i++) {
    gfloat value;

    npu_head_read(head, (guint)(i * G_GUINT64_CONSTANT(2654435761) % head->cells),
                  i % head->channels, 1, &value);
    outside += fabsf((value - range[0]) / (range[1] - range[0]) - 0.5f) > 1;
  }
  if (outside <= SAMPLES / 2)
    return npu_result_new();
  g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
              "most values of output \"%s\" are far outside %g to %g\nhint: state \"range\" in the "
              "manifest's decode section: the values of black and of white",
              head->name, range[0], range[1]);
  return NULL;
}

static NpuRating match_image(NpuDecoder *self, guint reading) {
  NpuHeadPlan *plan = &self->plan;

  if (self->n_heads > 1)
    plan->problem = g_strdup(ONE_OF_SEVERAL);
  if (!npu_match_map(self) || (self->heads->channels != 1 && self->heads->channels != 3))
    return NPU_FIT_NONE;
  memcpy(plan->range, self->stated.range, sizeof plan->range);
  if (plan->range[0] == plan->range[1]) {
    plan->problem = g_strdup("nothing tells the values of black and of white\nhint: state them, "
                             "as in \"range: [0, 1]\"");
    return NPU_FIT_NONE;
  }
  plan->run = run_image;
  return NPU_FIT_CERTAIN;
}

/* The cells whose centres are in the picture, so that none of the padding is left. */
static void span_picture(gint pad, gint length, guint pixels, guint cells, guint *first,
                         guint *count) {
  gdouble scale = (gdouble)cells / pixels;
  gdouble start = CLAMP(round(pad * scale), 0, cells - 1);

  *first = (guint)start;
  *count = (guint)(CLAMP(round((pad + length) * scale), start + 1, cells) - start);
}

static NpuWindow find_picture(const NpuDecoder *self, const NpuPreprocessMeta *meta) {
  const NpuHead *head = self->heads;
  NpuWindow window = {0, 0, head->columns, head->rows};

  if (meta) {
    span_picture(meta->pad_left, meta->scaled_width, self->width, head->columns, &window.x,
                 &window.columns);
    span_picture(meta->pad_top, meta->scaled_height, self->height, head->rows, &window.y,
                 &window.rows);
  }
  return window;
}

gboolean npu_decoder_get_picture_size(const NpuDecoder *self, const NpuPreprocessMeta *meta,
                                      gint *width, gint *height) {
  if (self->plan.run != run_image)
    return FALSE;

  NpuWindow window = find_picture(self, meta);
  *width = (gint)window.columns;
  *height = (gint)window.rows;
  return TRUE;
}

void npu_decoder_write_picture(NpuDecoder *self, const NpuPreprocessMeta *meta, guint8 *rgb,
                               gsize stride) {
  const NpuHead *head = self->heads;
  const NpuWindow window = find_picture(self, meta);
  const gfloat black = self->plan.range[0], gain = 255 / (self->plan.range[1] - black);
  const gboolean bgr = self->stated.channel_order == NPU_CHANNEL_ORDER_BGR;

  g_array_set_size(self->floats, window.columns);
  gfloat *values = &g_array_index(self->floats, gfloat, 0);
  for (guint y = window.y; y < window.y + window.rows; y++, rgb += stride) {
    for (guint colour = 0; colour < 3; colour++) {
      npu_head_read_cells(head, y * head->columns + window.x, window.columns,
                          MIN(bgr ? 2 - colour : colour, head->channels - 1), values);
      for (gsize x = 0; x < window.columns; x++) {
        gfloat level = (values[x] - black) * gain + 0.5f;

        level = level > 0 ? level : 0;
        rgb[3 * x + colour] = (guint8)(level < 255 ? level : 255);
      }
    }
  }
}

const NpuFamily npu_picture_families[] = {
    {"depth", "one map of one channel", match_map, 1, DEPTH, .unlisted = TRUE, .boxless = TRUE},
    {"matte", "one map of one channel", match_map, 1, MATTE, .unlisted = TRUE, .boxless = TRUE},
    {"image", "one map of one channel or of three", match_image, 1, .unlisted = TRUE,
     .keys = NPU_KEY_RANGE | NPU_KEY_COLOR, .boxless = TRUE},
    {NULL},
};
