/* Time for each token of greedy decoding, beside ONNX Runtime driven plainly from Python. */
#include <npu/model.h>
#include <stdio.h>
#include <sys/wait.h>

#include "benchmarks/bench.h"

#define MODEL_PATH DATA_PATH "/models/llm/stories260K.onnx"
#define PEER_PATH SOURCE_PATH "/kv/peer.py"
#define N_WORDS 512
/* A pass decodes this many tokens, centred on the length; a turn is the median of some passes. */
#define N_STEPS 20
#define N_PASSES 10

typedef struct {
  guint first;
  NpuKvCache *cache; /* ours */
  gint64 *prompt;
  gfloat *logits;
  GPid pid; /* a peer's */
  FILE *to, *from;
  gint64 last_token;
} Decoder;

static void predict(Decoder *self, guint cache_size, gint64 *tokens, gint64 count) {
  g_autoptr(GError) error = NULL;
  sima_ev_tensor_desc in, out;
  if (npu_tensor_wrap(&in, tokens, count * sizeof *tokens, SIMA_EV_DTYPE_INT64, 1, &count, NULL,
                      &error) &&
      npu_tensor_wrap(&out, self->logits, count * N_WORDS * sizeof(gfloat), SIMA_EV_DTYPE_FP32, 2,
                      (gint64[]){count, N_WORDS}, NULL, &error))
    npu_kv_cache_infer(self->cache, cache_size, &in, NULL, NULL, &out, &error);
  bench_check(error);
  const gfloat *last = self->logits + (count - 1) * N_WORDS;
  guint best = 0;
  for (guint i = 1; i < N_WORDS; i++)
    best = last[i] > last[best] ? i : best;
  self->last_token = best;
}

static void run_our_pass(Decoder *self, gdouble times[N_STEPS]) {
  predict(self, 0, self->prompt, self->first);
  for (guint i = 0; i < N_STEPS; i++) {
    gdouble start = bench_get_milliseconds(BENCH_WALL_TIME);
    predict(self, self->first + i, &self->last_token, 1);
    times[i] = bench_get_milliseconds(BENCH_WALL_TIME) - start;
  }
}

static void run_peer_pass(Decoder *self, gdouble times[N_STEPS]) {
  gchar line[32 * (N_STEPS + 1)], *rest;
  if (fputc('\n', self->to) == EOF || fflush(self->to) != 0 ||
      !fgets(line, sizeof line, self->from))
    bench_check(g_error_new_literal(NPU_ERROR, NPU_ERROR_FAILED, "the Python peer has stopped"));
  self->last_token = g_ascii_strtoll(line, &rest, 10);
  for (guint i = 0; i < N_STEPS; i++)
    times[i] = g_ascii_strtod(rest, &rest);
}

static gdouble take_turn(gpointer data, guint turn) {
  Decoder *self = data;
  gdouble times[N_PASSES * N_STEPS];
  for (gsize pass = 0; pass < N_PASSES; pass++)
    (self->cache ? run_our_pass : run_peer_pass)(self, times + pass * N_STEPS);
  qsort(times, G_N_ELEMENTS(times), sizeof *times, bench_compare_times);
  return times[G_N_ELEMENTS(times) / 2];
}

static void start_ours(Decoder *self) {
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuModel) model = npu_model_new(MODEL_PATH, "onnxruntime", NULL, NULL, 0, &error);
  if (model && npu_model_launch(model, &error))
    self->cache = npu_kv_cache_new(model, 1, self->first + N_STEPS, &error);
  bench_check(error);
  self->logits = g_new(gfloat, (gsize)self->first * N_WORDS);
  self->prompt = g_new(gint64, self->first);
  for (guint i = 0; i < self->first; i++)
    self->prompt[i] = i + 1;
}

static gboolean start_peer(Decoder *self, gchar *threads) {
  g_autofree gchar *first = g_strdup_printf("%u", self->first);
  g_auto(GStrv) env = g_environ_setenv(g_get_environ(), "ORT_DISABLE_TELEMETRY", "1", TRUE);
  gchar *argv[] = {"python3", PEER_PATH, MODEL_PATH, threads, first, G_STRINGIFY(N_STEPS), NULL};
  gchar line[16];
  gint to, from;
  if (!g_spawn_async_with_pipes(NULL, argv, env, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
                                NULL, NULL, &self->pid, &to, &from, NULL, NULL))
    return FALSE;
  self->to = fdopen(to, "w");
  self->from = fdopen(from, "r");
  return fgets(line, sizeof line, self->from) != NULL;
}

static void stop(Decoder *self) {
  g_clear_pointer(&self->to, fclose);
  g_clear_pointer(&self->from, fclose);
  if (self->pid)
    waitpid(self->pid, NULL, 0);
  npu_kv_cache_free(self->cache);
  g_free(self->prompt);
  g_free(self->logits);
}

static void bench_length(guint length) {
  BenchGroup *group = bench_group_new("kv/token-at-%u", length);
  if (!group)
    return;
  Decoder ours = {length - N_STEPS / 2}, plain = ours, single = ours;
  start_ours(&ours);
  const BenchCase *our_case = bench_add_timed(group, BENCH_OURS, "gst-npu", take_turn, &ours, NULL);
  gboolean has_peers = start_peer(&plain, "0") && start_peer(&single, "1");
  bench_group_note(group, "stories260K on the CPU, for each token");
  if (has_peers) {
    bench_add_timed(group, BENCH_PEER, "Python, default threads", take_turn, &plain, NULL);
    bench_add_timed(group, BENCH_PEER, "Python, one thread", take_turn, &single, NULL);
  } else {
    bench_group_note(group, "no peer: python3 lacks numpy or onnxruntime");
  }
  bench_group_run(group);
  if (has_peers) {
    bench_expect_faster(group, our_case, NULL, 1);
    bench_expect_at_most(
        group, "peers that end on another token",
        (plain.last_token != ours.last_token) + (single.last_token != ours.last_token), 0);
  }
  stop(&ours);
  stop(&plain);
  stop(&single);
}

void bench_kv(void) {
  if (!g_file_test(MODEL_PATH, G_FILE_TEST_EXISTS)) {
    g_printerr("kv/: left out, since it needs %s\n", MODEL_PATH);
    return;
  }
  bench_length(64);
  bench_length(500);
}
