/* The tracker beside a Python ByteTrack, on the same detections: time for each frame, and IDF1. */
#include <gio/gio.h>
#include <glib/gstdio.h>

#include "benchmarks/bench.h"
#include "tests/track/scene.h"

#define PEER_PATH SOURCE_PATH "/track/bytetrack.py"
#define N_FRAMES 600
#define N_PEERS 2

typedef struct {
  GSubprocess *process;
  GDataInputStream *answers;
  gchar *folder; /* for the files that it reads */
  gchar *data;   /* the folder of its sequences; NULL if it could not start */
} Python;

typedef struct {
  Python *python;
  guint index;
} Peer;

static const gchar *const peer_names[N_PEERS] = {"ByteTrack, its defaults",
                                                 "ByteTrack, our settings"};
static const gchar *const file_names[] = {"truth.txt", "found.txt", "ours.txt"};

static gboolean start_python(Python *self) {
  g_autoptr(GError) error = NULL;

  if (self->folder)
    return self->data != NULL;
  self->folder = g_dir_make_tmp("npu-bench-XXXXXX", &error);
  bench_check(error);
  self->process = g_subprocess_new(G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE,
                                   &error, "python3", PEER_PATH, self->folder, NULL);
  bench_check(error);
  self->answers = g_data_input_stream_new(g_subprocess_get_stdout_pipe(self->process));
  self->data = g_data_input_stream_read_line(self->answers, NULL, NULL, NULL);
  return self->data != NULL;
}

static void stop_python(Python *self) {
  if (!self->folder)
    return;
  g_output_stream_close(g_subprocess_get_stdin_pipe(self->process), NULL, NULL);
  g_subprocess_wait(self->process, NULL, NULL);
  for (guint i = 0; i < G_N_ELEMENTS(file_names); i++) {
    g_autofree gchar *path = g_build_filename(self->folder, file_names[i], NULL);

    g_remove(path);
  }
  g_rmdir(self->folder);
  g_object_unref(self->answers);
  g_object_unref(self->process);
  g_free(self->folder);
  g_free(self->data);
}

static gdouble ask(Python *self, const gchar *command, guint argument) {
  g_output_stream_printf(g_subprocess_get_stdin_pipe(self->process), NULL, NULL, NULL, "%s %u\n",
                         command, argument);

  g_autofree gchar *line = g_data_input_stream_read_line(self->answers, NULL, NULL, NULL);
  if (!line)
    bench_check(g_error_new_literal(NPU_ERROR, NPU_ERROR_FAILED, "the Python peer has stopped"));
  return g_ascii_strtod(line, NULL);
}

/* MOTChallenge's lines: frame from 1, id, x, y, width, height, score. */
static void write_results(const gchar *folder, const gchar *name, const GPtrArray *results) {
  g_autofree gchar *path = g_build_filename(folder, name, NULL);
  g_autoptr(GString) text = g_string_new(NULL);
  g_autoptr(GError) error = NULL;

  for (guint frame = 0; frame < results->len; frame++) {
    for (guint i = 0; i < npu_result_get_n_detections(results->pdata[frame]); i++) {
      const NpuDetection *found = npu_result_get_detection(results->pdata[frame], i);
      gdouble values[] = {found->box.x, found->box.y, found->box.width, found->box.height,
                          found->score};
      gchar number[G_ASCII_DTOSTR_BUF_SIZE];

      g_string_append_printf(text, "%u,%d", frame + 1, found->tracked ? (gint)found->track : -1);
      for (guint j = 0; j < G_N_ELEMENTS(values); j++)
        g_string_append_printf(text, ",%s", g_ascii_dtostr(number, sizeof number, values[j]));
      g_string_append_c(text, '\n');
    }
  }
  g_file_set_contents(path, text->str, -1, &error);
  bench_check(error);
}

static void read_results(const gchar *folder, const gchar *name, gboolean with_ids,
                         GPtrArray *results) {
  g_autofree gchar *path = g_build_filename(folder, name, NULL);
  g_autofree gchar *text = NULL;
  g_autoptr(GError) error = NULL;

  g_file_get_contents(path, &text, NULL, &error);
  bench_check(error);

  g_auto(GStrv) lines = g_strsplit(g_strstrip(text), "\n", -1);
  for (GStrv line = lines; *line; line++) {
    gchar *at = *line;
    gdouble values[6];

    for (guint i = 0; i < G_N_ELEMENTS(values); i++, at += *at == ',')
      values[i] = g_ascii_strtod(at, &at);
    while (results->len < values[0])
      g_ptr_array_add(results, npu_result_new_detections());

    NpuDetection *found = npu_result_add_detection(
        results->pdata[(guint)values[0] - 1], &(NpuBox){values[2], values[3], values[4], values[5]},
        1, 0, "person");
    found->tracked = with_ids;
    found->track = (guint64)values[1];
  }
}

static gdouble time_ours(gpointer scene, guint turn) {
  gdouble start = bench_get_milliseconds(BENCH_THREAD_TIME);

  g_ptr_array_unref(scene_track(scene, 1));
  return (bench_get_milliseconds(BENCH_THREAD_TIME) - start) / ((Scene *)scene)->found->len;
}

static gdouble time_peer(gpointer data, guint turn) {
  const Peer *peer = data;

  return ask(peer->python, "time", peer->index);
}

static void compare(BenchGroup *group, Python *python, Scene *scene) {
  g_autoptr(GPtrArray) tracked = scene_track(scene, 1);
  const GPtrArray *files[] = {scene->truth, scene->found, tracked};
  const BenchCase *ours = bench_add_timed(group, BENCH_OURS, "gst-npu", time_ours, scene, NULL);
  Peer peers[N_PEERS];
  gdouble best = 0;

  for (guint i = 0; i < G_N_ELEMENTS(files); i++)
    write_results(python->folder, file_names[i], files[i]);

  gdouble our_score = ask(python, "load", (guint)scene->rate);
  bench_group_note(group, "IDF1 %.1f: gst-npu", our_score);
  for (guint i = 0; i < N_PEERS; i++) {
    gdouble score = ask(python, "score", i);

    best = MAX(best, score);
    peers[i] = (Peer){python, i};
    bench_group_note(group, "IDF1 %.1f: %s", score, peer_names[i]);
    bench_add_timed(group, BENCH_PEER, peer_names[i], time_peer, &peers[i], NULL);
  }
  bench_group_set_clock(group, BENCH_THREAD_TIME);
  bench_group_run(group);
  bench_expect_faster(group, ours, NULL, 10);
  bench_expect_at_most(group, "points of IDF1 behind the better peer", best - our_score, 2);
}

static BenchGroup *open_group(Python *python, const gchar *name, const gchar *suffix) {
  BenchGroup *group = bench_group_new("track/%s%s", name, suffix);

  if (group && !start_python(python))
    bench_check(g_error_new_literal(NPU_ERROR, NPU_ERROR_FAILED,
                                    "python3 lacks trackers or motmetrics\nhint: run ./dev bench"));
  return group;
}

/* Real people's paths. The detections are those of a real system, or else simulated by @recipe. */
static void bench_recorded(Python *python, const gchar *name, const SceneRecipe *recipe) {
  BenchGroup *group = open_group(python, name, recipe ? "-noisy" : "");

  if (!group)
    return;

  g_autofree gchar *folder = g_build_filename(python->data, name, NULL);
  g_autoptr(Scene) scene = scene_new(640, 480, 25);
  read_results(folder, "gt.txt", TRUE, scene->truth);
  if (recipe)
    scene_detect(scene, recipe, 1);
  else
    read_results(folder, "test.txt", FALSE, scene->found);
  compare(group, python, scene);
}

void bench_track(void) {
  static const gchar *const recorded[] = {"TUD-Campus", "TUD-Stadtmitte"};
  static const SceneRecipe noisy = {.jitter = 0.05, .missed = 0.1, .clutter = 0.5};
  Python python = {0};

  for (guint i = 0; i < N_SCENE_RECIPES; i++) {
    BenchGroup *group = open_group(&python, scene_recipes[i].name, "");
    g_autoptr(Scene) scene = group ? scene_generate(&scene_recipes[i], N_FRAMES, 100) : NULL;

    if (group)
      compare(group, &python, scene);
  }
  for (guint i = 0; i < G_N_ELEMENTS(recorded); i++) {
    bench_recorded(&python, recorded[i], NULL);
    bench_recorded(&python, recorded[i], &noisy);
  }
  stop_python(&python);
}
