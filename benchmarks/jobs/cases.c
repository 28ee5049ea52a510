/* Whole jobs: the command, as a user runs it, against ffmpeg and OpenCV. */
#include <glib/gstdio.h>
#include <npu/api.h>
#include <sys/resource.h>

#include "benchmarks/bench.h"
#include "benchmarks/pipeline/emulated.h"

#define KEY_INTERVAL 60
#define N_PHOTOS 20
#define N_FIRST_PHOTOS 5 /* enough to fill the pool of frames */

#define FFMPEG "ffmpeg -v error -y -nostdin "
#define DECODE FFMPEG "-threads 1 -i @.mp4 "
#define RUN "gst-npu run free.yaml -q -i @"

/* A job is run on a short input and on a long one, whose names take the place of the @. The
 * difference leaves out the start of the process. */
typedef struct {
  const gchar *folder, *line;
  const gchar *inputs[2];
  guint n_frames; /* that the long one has more */
} Job;

static gdouble get_children_time(void) {
  struct rusage usage;

  getrusage(RUSAGE_CHILDREN, &usage);
  return 1e3 * (gdouble)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         1e-3 * (gdouble)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

/* Gives the milliseconds of processor time that all its threads took. */
static gdouble run(const gchar *folder, const gchar *line, const gchar *input) {
  g_autoptr(GString) text = g_string_new(line);
  g_autoptr(GError) error = NULL;
  g_auto(GStrv) arguments = NULL;
  gdouble before = get_children_time();
  gint status;

  g_string_replace(text, " @", input, 0);
  if (g_shell_parse_argv(text->str, NULL, &arguments, &error) &&
      g_spawn_sync(folder, arguments, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL, NULL,
                   NULL, NULL, NULL, &status, &error))
    g_spawn_check_wait_status(status, &error);
  g_prefix_error(&error, "%s: ", text->str);
  bench_check(error);
  return get_children_time() - before;
}

static gdouble time_job(gpointer data, guint turn) {
  const Job *job = data;
  gdouble start = run(job->folder, job->line, job->inputs[0]);

  return (run(job->folder, job->line, job->inputs[1]) - start) / job->n_frames;
}

static BenchCase *add(BenchGroup *group, BenchRole role, const gchar *name, Job job,
                      const gchar *line) {
  job.line = line;

  BenchCase *added =
      bench_add_timed(group, role, name, time_job, g_memdup2(&job, sizeof job), g_free);
  bench_group_set_clock(group, BENCH_CHILD_TIME);
  return added;
}

/* Moving shapes under a sensor's noise, at a camera's usual 4 Mbit/s. Each file is named after its
 * number of key frames. */
static void make_clips(const gchar *folder) {
  g_autofree gchar *last = g_build_filename(folder, "60.mp4", NULL);

  if (g_file_test(last, G_FILE_TEST_EXISTS))
    return;
  run(folder,
      FFMPEG "-f lavfi -i testsrc2=s=1920x1080:r=30,noise=alls=6:allf=t -frames:v 60 -g 60 "
             "-c:v libx264 -preset veryfast -bf 0 -b:v 4M -pix_fmt yuv420p 1.mp4",
      "");
  run(folder, FFMPEG "-stream_loop 2 -i 1.mp4 -c copy 3.mp4", "");
  run(folder, FFMPEG "-stream_loop 7 -i 1.mp4 -c copy 8.mp4", "");
  run(folder, FFMPEG "-stream_loop 59 -i 1.mp4 -c copy 60.mp4", "");
}

static void bench_json(const gchar *folder) {
  BenchGroup *group = bench_group_new("jobs/h264-to-json");
  const Job job = {folder, NULL, {" 1", " 8"}, 7 * KEY_INTERVAL};

  if (!group)
    return;
  make_clips(folder);

  BenchCase *ours = add(group, BENCH_OURS, "gst-npu run", job, RUN ".mp4");
  BenchCase *floor = add(group, BENCH_FLOOR, "ffmpeg, decoding alone", job, DECODE "-f null -");
  BenchCase *keys = add(group, BENCH_OURS, "gst-npu run --frames key",
                        (Job){folder, NULL, {" 1", " 60"}, 59 * KEY_INTERVAL}, RUN ".mp4 -n key");
  bench_group_note(group, "1080p at 4 Mbit/s, one key frame in 60; the emulator replays YOLOv8's "
                          "heads; the processor time of all threads, for each frame of the clip");
  bench_group_set_chart(group, "1080p H.264 to JSON, with a model that costs nothing");
  bench_group_run(group);
  bench_expect_within(group, ours, floor, 1.2);
  bench_expect_faster(group, keys, ours, 5);
}

static void bench_video(const gchar *folder) {
  BenchGroup *group = bench_group_new("jobs/h264-to-video");
  const Job job = {folder, NULL, {" 1", " 3"}, 2 * KEY_INTERVAL};

  if (!group)
    return;
  make_clips(folder);

  BenchCase *fast = add(group, BENCH_OURS, "gst-npu run -o --preset ultrafast", job,
                        RUN ".mp4 -o out.mp4 --preset ultrafast");
  BenchCase *usual = add(group, BENCH_OURS, "gst-npu run -o", job, RUN ".mp4 -o out.mp4");
  add(group, BENCH_FLOOR, "ffmpeg, ultrafast, with nothing drawn", job,
      DECODE "-threads 1 -c:v libx264 -preset ultrafast -crf 21 out.mp4");
  bench_group_note(group, "the same clip, with about %d boxes drawn on each frame",
                   EMULATED_CANDIDATES);
  bench_group_run(group);
  bench_expect_faster(group, fast, usual, 2);
}

static void bench_photos(const gchar *folder) {
  BenchGroup *group = bench_group_new("jobs/12-megapixel-jpeg");
  const Job job = {folder, NULL, {" few", " many"}, N_PHOTOS};

  if (!group)
    return;
  run(folder, "mkdir few many", "");
  run(folder,
      FFMPEG "-f lavfi -i testsrc2=s=4000x3000,noise=alls=8 -frames:v 1 -q:v 3 -pix_fmt yuvj420p "
             "0.jpg",
      "");
  for (guint i = 0; i < 2 * N_FIRST_PHOTOS + N_PHOTOS; i++) {
    g_autofree gchar *name = g_strdup_printf(" %s/%u.jpg", i < N_FIRST_PHOTOS ? "few" : "many", i);

    run(folder, "cp 0.jpg @", name);
  }

  g_autofree gchar *script = g_shell_quote(SOURCE_PATH "/jobs/opencv_loop.py");
  g_autofree gchar *loop = g_strdup_printf("python3 %s @", script);
  g_autofree gchar *photo = g_build_filename(folder, "0.jpg", NULL);
  GStatBuf info = {0};
  BenchCase *ours = add(group, BENCH_OURS, "gst-npu run", job, RUN);
  add(group, BENCH_PEER, "OpenCV: imread and resize", job, loop);
  g_stat(photo, &info);
  bench_group_note(group, "4000x3000, 4:2:0, %.1f MB", (gdouble)info.st_size / 1e6);
  bench_group_set_chart(group, "A 12-megapixel JPEG");
  bench_group_run(group);
  bench_expect_faster(group, ours, NULL, 2);
}

void bench_jobs(void) {
  g_autoptr(GError) error = NULL;
  g_autofree gchar *folder = g_dir_make_tmp("npu-bench-XXXXXX", &error);

  bench_check(error);

  g_autofree gchar *dump_path = g_build_filename(folder, "heads.bin", NULL);
  g_autofree gchar *manifest_path = g_build_filename(folder, "free.yaml", NULL);
  g_autofree gchar *manifest = emulated_describe(dump_path, 0);
  g_file_set_contents(manifest_path, manifest, -1, &error);
  bench_check(error);
  bench_json(folder);
  bench_video(folder);
  bench_photos(folder);
  run(folder, "rm -rf few many 0.jpg 1.mp4 3.mp4 8.mp4 60.mp4 out.mp4 heads.bin free.yaml", "");
  g_rmdir(folder);
}
