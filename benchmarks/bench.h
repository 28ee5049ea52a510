/* The benchmark harness. An area's file makes groups of cases that do the same work. A group's
 * cases are timed in turns, so that a busy machine slows them alike and their ratios hold. */
#pragma once

#include <glib.h>

G_BEGIN_DECLS

typedef struct BenchGroup BenchGroup;
typedef struct BenchCase BenchCase;

typedef enum {
  BENCH_OURS,
  BENCH_PEER,
  BENCH_FLOOR, /* only the memory traffic, or the engine alone */
} BenchRole;

typedef enum {
  BENCH_THREAD_TIME, /* the default: the calling thread's processor time */
  BENCH_WALL_TIME,
  BENCH_CHILD_TIME, /* for cases that time themselves: the processor time of another process */
} BenchClock;

/* @turn counts the calls of all the group's cases. Choose the input by it, so that no case finds in
 * the cache what the one before has read. */
typedef void (*BenchFunc)(gpointer data, guint turn);
/* For a long case that times itself: returns milliseconds for each frame. */
typedef gdouble (*BenchTimedFunc)(gpointer data, guint turn);

gdouble bench_get_milliseconds(BenchClock clock);
/* For sorting an array of gdouble. */
gint bench_compare_times(gconstpointer a, gconstpointer b);

/* How many inputs, of which @size bytes are read, it takes to rotate past the cache. */
guint bench_count_inputs(gsize size);

/* Names are paths, such as "decode/yolov8/float". NULL if the command line leaves this one out. */
BenchGroup *bench_group_new(const gchar *format, ...) G_GNUC_PRINTF(1, 2);
void bench_group_set_clock(BenchGroup *group, BenchClock clock);
/* Puts the group in the chart, under @title. */
void bench_group_set_chart(BenchGroup *group, const gchar *title);
/* A line under the table: a peer that is not installed, or what the input was. */
void bench_group_note(BenchGroup *group, const gchar *format, ...) G_GNUC_PRINTF(2, 3);

/* @destroy, which may be NULL, frees @data once the group has run. */
BenchCase *bench_add(BenchGroup *group, BenchRole role, const gchar *name, BenchFunc func,
                     gpointer data, GDestroyNotify destroy);
/* Called once in each of three rounds. */
BenchCase *bench_add_timed(BenchGroup *group, BenchRole role, const gchar *name,
                           BenchTimedFunc func, gpointer data, GDestroyNotify destroy);
/* For a short case that another process runs and times. It takes its turns like any other. */
BenchCase *bench_add_remote(BenchGroup *group, BenchRole role, const gchar *name,
                            BenchTimedFunc func, gpointer data, GDestroyNotify destroy);
/* The difference from the reference, in the area's own unit. */
void bench_case_set_error(BenchCase *self, gdouble mean, gdouble largest);
/* Cases of different variants do different work, and are not each other's peers. A case with none
 * is a peer to all. */
void bench_case_set_variant(BenchCase *self, const gchar *variant);

/* Times the cases, and frees their data. */
void bench_group_run(BenchGroup *group);

/* After the run: the median, in milliseconds. */
gdouble bench_case_get_time(const BenchCase *self);
/* Targets, after the run. @ours is at least @ratio times as fast as @other (NULL: the fastest
 * peer); or takes at most @ratio times as long; or any figure is at most @limit. */
void bench_expect_faster(BenchGroup *group, const BenchCase *ours, const BenchCase *other,
                         gdouble ratio);
void bench_expect_within(BenchGroup *group, const BenchCase *ours, const BenchCase *other,
                         gdouble ratio);
void bench_expect_at_most(BenchGroup *group, const gchar *what, gdouble value, gdouble limit);

/* The path of a new, empty file, which the caller removes. */
gchar *bench_new_scratch_file(void);

/* Ends the program if @error is set. */
void bench_check(const GError *error);

/* The areas, which main.c lists. */
void bench_preprocess(void);
void bench_convert(void);
void bench_decode(void);
void bench_decode_masks(void);
void bench_model(void);
void bench_kv(void);
void bench_track(void);
void bench_motion(void);
void bench_pipeline(void);
void bench_streams(void);
void bench_overlay(void);
void bench_jobs(void);

G_END_DECLS
