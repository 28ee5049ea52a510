#include "tests/kv/reference.h"

#include <math.h>

gdouble reference_embed(gint64 token, guint index) {
  gdouble i = (gdouble)token * WIDTH + index;
  return sin(1 + 0.37 * i * i);
}

/* The last entry attends to those that are visible, and to itself. */
static void attend(const Reference *reference, guint layer, guint first, gdouble *state) {
  guint last = reference->length - 1;
  gdouble total = 0, mixed[HEAD_SIZE] = {0};
  for (guint entry = 0; entry <= last; entry++) {
    gdouble score = 0;
    for (guint i = first; i < first + HEAD_SIZE; i++)
      score += reference->keys[layer][last][i] * reference->keys[layer][entry][i];
    gdouble weight = reference->hidden[entry] ? 0 : exp(score);
    total += weight;
    for (guint i = 0; i < HEAD_SIZE; i++)
      mixed[i] += weight * reference->values[layer][entry][first + i];
  }
  for (guint i = 0; i < HEAD_SIZE; i++)
    state[first + i] = sin(state[first + i] + mixed[i] / total);
}

void reference_add(Reference *reference, gint64 token, gint64 position) {
  guint entry = reference->length++;
  gdouble state[WIDTH];
  ck_assert_uint_lt(entry, MAX_ENTRIES);
  for (guint i = 0; i < WIDTH; i++)
    state[i] = reference_embed(token, i);
  for (guint layer = 0; layer < LAYERS; layer++) {
    gdouble *key = reference->keys[layer][entry];
    for (guint i = 0; i < WIDTH; i += 2) {
      gdouble angle = (gdouble)position * (i % HEAD_SIZE == 0 ? 1 : 0.25);
      key[i] = state[i] * cos(angle) - state[i + 1] * sin(angle);
      key[i + 1] = state[i + 1] * cos(angle) + state[i] * sin(angle);
    }
    memcpy(reference->values[layer][entry], state, sizeof state);
    for (guint head = 0; head < HEADS; head++)
      attend(reference, layer, head * HEAD_SIZE, state);
  }
  for (guint word = 0; word < VOCABULARY; word++) {
    reference->logits[word] = 0;
    for (guint i = 0; i < WIDTH; i++)
      reference->logits[word] += state[i] * reference_embed(word, i);
  }
}

void reference_check(Reference *reference, gint64 token, gint64 position, const gfloat *logits,
                     gdouble tolerance) {
  reference_add(reference, token, position);
  for (guint word = 0; word < VOCABULARY; word++)
    ck_assert_double_eq_tol(logits[word], reference->logits[word], tolerance);
}

NpuKvCache *new_cache(const gchar *file, guint max_batch, guint max_length) {
  g_autoptr(NpuModel) model = launch_model(file, NULL, "");
  NpuKvCache *cache;
  assert_ok(cache = npu_kv_cache_new(model, max_batch, max_length, &error));
  return cache;
}

const gfloat *try_text(NpuKvCache *cache, guint cache_size, const gchar *text,
                       const sima_ev_tensor_desc *positions, const sima_ev_tensor_desc *mask,
                       GError **error) {
  static gfloat logits[MAX_ENTRIES][VOCABULARY];
  gint64 tokens[MAX_ENTRIES], count = 0, n_new = (gint64)strcspn(text, "/");
  for (; *text; text++)
    if (*text != '/')
      tokens[count++] = *text - 'A';
  sima_ev_tensor_desc in = WRAP(tokens, INT64, NULL, count / n_new, n_new);
  sima_ev_tensor_desc out = WRAP(logits, FP32, NULL, count / n_new, n_new, VOCABULARY);
  return npu_kv_cache_infer(cache, cache_size, &in, positions, mask, &out, error) ? logits[0]
                                                                                  : NULL;
}

void check_text(NpuKvCache *cache, Reference *references, const gchar *text, gint64 position) {
  guint before = npu_kv_cache_get_length(cache);
  const gfloat *logits;
  assert_ok(logits = try_text(cache, before, text, NULL, NULL, &error));
  ck_assert_uint_eq(npu_kv_cache_get_length(cache), before + strcspn(text, "/"));
  for (gint64 next = position; *text; text++) {
    if (*text == '/') {
      references++;
      next = position;
    } else {
      reference_check(references, *text - 'A', next++, logits, 1e-4);
      logits += VOCABULARY;
    }
  }
}
