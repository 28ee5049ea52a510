#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "benchmarks/results.h"

#define ROTATED_BYTES ((gsize)128 << 20)
#define MIN_ROUNDS 3
#define MAX_ROUNDS 400
/* A case's turn is one untimed call, which brings back its code, tables and output, then these. */
#define CALLS_IN_A_TURN 4

static BenchOptions options;
static GPtrArray *groups;

static void free_case(gpointer data) {
  BenchCase *self = data;
  g_free(self->name);
  g_free(self->variant);
  g_array_unref(self->times);
  g_free(self);
}

static void free_target(gpointer data) {
  g_free(((BenchTarget *)data)->what);
  g_free(data);
}

static void free_group(gpointer data) {
  BenchGroup *group = data;
  g_free(group->name);
  g_free(group->chart_title);
  g_ptr_array_unref(group->cases);
  g_ptr_array_unref(group->targets);
  g_ptr_array_unref(group->notes);
  g_free(group);
}

GPtrArray *bench_start(const BenchOptions *chosen) {
  options = *chosen;
  groups = g_ptr_array_new_with_free_func(free_group);
  return groups;
}

void bench_check(const GError *error) {
  if (error) {
    g_printerr("npu-bench: %s\n", error->message);
    exit(EXIT_FAILURE);
  }
}

gchar *bench_new_scratch_file(void) {
  g_autoptr(GError) error = NULL;
  gchar *path = NULL;
  gint fd = g_file_open_tmp("npu-bench-XXXXXX.bin", &path, &error);

  bench_check(error);
  close(fd);
  return path;
}

guint bench_count_inputs(gsize size) {
  return (guint)(ROTATED_BYTES / size + 2);
}

static gboolean is_chosen(const gchar *name) {
  for (gchar **filter = options.filters; filter && *filter; filter++) {
    g_autofree gchar *pattern = g_strconcat("*", *filter, "*", NULL);
    if (g_pattern_match_simple(pattern, name))
      return TRUE;
  }
  return !options.filters;
}

BenchGroup *bench_group_new(const gchar *format, ...) {
  va_list args;
  va_start(args, format);
  g_autofree gchar *name = g_strdup_vprintf(format, args);
  va_end(args);
  if (!is_chosen(name))
    return NULL;
  if (options.list) {
    g_print("%s\n", name);
    return NULL;
  }
  BenchGroup *group = g_new0(BenchGroup, 1);
  group->name = g_steal_pointer(&name);
  group->cases = g_ptr_array_new_with_free_func(free_case);
  group->targets = g_ptr_array_new_with_free_func(free_target);
  group->notes = g_ptr_array_new_with_free_func(g_free);
  g_ptr_array_add(groups, group);
  return group;
}

void bench_group_set_clock(BenchGroup *group, BenchClock clock) {
  group->clock = clock;
}

void bench_group_set_chart(BenchGroup *group, const gchar *title) {
  group->chart_title = g_strdup(title);
}

void bench_group_note(BenchGroup *group, const gchar *format, ...) {
  va_list args;
  va_start(args, format);
  g_ptr_array_add(group->notes, g_strdup_vprintf(format, args));
  va_end(args);
}

BenchCase *bench_add(BenchGroup *group, BenchRole role, const gchar *name, BenchFunc func,
                     gpointer data, GDestroyNotify destroy) {
  BenchCase *self = g_new(BenchCase, 1);
  *self = (BenchCase){
      role,         g_strdup(name),     .func = func,
      .data = data, .destroy = destroy, .times = g_array_new(FALSE, FALSE, sizeof(gdouble))};
  g_ptr_array_add(group->cases, self);
  return self;
}

BenchCase *bench_add_remote(BenchGroup *group, BenchRole role, const gchar *name,
                            BenchTimedFunc func, gpointer data, GDestroyNotify destroy) {
  BenchCase *self = bench_add(group, role, name, NULL, data, destroy);
  self->timed_func = func;
  return self;
}

BenchCase *bench_add_timed(BenchGroup *group, BenchRole role, const gchar *name,
                           BenchTimedFunc func, gpointer data, GDestroyNotify destroy) {
  BenchCase *self = bench_add_remote(group, role, name, func, data, destroy);
  self->is_long = TRUE;
  group->clock = BENCH_WALL_TIME;
  return self;
}

void bench_case_set_error(BenchCase *self, gdouble mean, gdouble largest) {
  self->has_error = TRUE;
  self->mean_error = mean;
  self->largest_error = largest;
}

void bench_case_set_variant(BenchCase *self, const gchar *variant) {
  self->variant = g_strdup(variant);
}

gdouble bench_get_milliseconds(BenchClock clock) {
  struct timespec now;
  clock_gettime(clock == BENCH_WALL_TIME ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static gdouble time_call(const BenchGroup *group, const BenchCase *self, guint turn) {
  if (self->timed_func)
    return self->timed_func(self->data, turn);
  const gdouble start = bench_get_milliseconds(group->clock);
  self->func(self->data, turn);
  return bench_get_milliseconds(group->clock) - start;
}

static void take_turn(const BenchGroup *group, BenchCase *self, guint *turn) {
  if (!self->is_long)
    time_call(group, self, (*turn)++);
  for (gint i = 0; i < (self->is_long ? 1 : CALLS_IN_A_TURN); i++) {
    const gdouble time = time_call(group, self, (*turn)++);
    g_array_append_val(self->times, time);
  }
}

gint bench_compare_times(gconstpointer a, gconstpointer b) {
  return (*(const gdouble *)a > *(const gdouble *)b) - (*(const gdouble *)a < *(const gdouble *)b);
}

void bench_group_run(BenchGroup *group) {
  const guint n_cases = group->cases->len;
  const gdouble end = bench_get_milliseconds(BENCH_WALL_TIME) + options.seconds * 1e3 * n_cases;
  guint turn = 0;
  for (guint round = 0;
       round < MIN_ROUNDS || (round < MAX_ROUNDS && bench_get_milliseconds(BENCH_WALL_TIME) < end);
       round++) {
    /* Every other round goes backwards, so that no case always follows the same one. */
    for (guint i = 0; i < n_cases; i++) {
      BenchCase *self = group->cases->pdata[round % 2 ? n_cases - 1 - i : i];
      if (!self->is_long || round < MIN_ROUNDS)
        take_turn(group, self, &turn);
    }
  }
  for (guint i = 0; i < n_cases; i++) {
    BenchCase *self = group->cases->pdata[i];
    g_array_sort(self->times, bench_compare_times);
    if (self->destroy)
      self->destroy(self->data);
  }
  bench_print_group(group);
}

gdouble bench_case_get_quantile(const BenchCase *self, gdouble quantile) {
  return g_array_index(self->times, gdouble, (guint)((self->times->len - 1) * quantile + 0.5));
}

gdouble bench_case_get_time(const BenchCase *self) {
  return bench_case_get_quantile(self, 0.5);
}

gchar *bench_case_get_label(const BenchCase *self) {
  return g_strjoin(", ", self->name, self->variant, NULL);
}

static void add_target(BenchGroup *group, BenchTarget target) {
  g_ptr_array_add(group->targets, g_memdup2(&target, sizeof target));
  bench_print_target(&target);
}

static const BenchCase *find_fastest_peer(const BenchGroup *group, const gchar *variant) {
  const BenchCase *fastest = NULL;
  for (guint i = 0; i < group->cases->len; i++) {
    const BenchCase *peer = group->cases->pdata[i];
    if (peer->role == BENCH_PEER && (!peer->variant || g_strcmp0(peer->variant, variant) == 0) &&
        (!fastest || bench_case_get_time(peer) < bench_case_get_time(fastest)))
      fastest = peer;
  }
  return fastest;
}

void bench_expect_faster(BenchGroup *group, const BenchCase *ours, const BenchCase *other,
                         gdouble ratio) {
  g_autofree gchar *label = bench_case_get_label(ours);
  other = other ? other : find_fastest_peer(group, ours->variant);
  g_assert(other);
  add_target(group, (BenchTarget){g_strdup_printf("%s: speed over %s", label, other->name),
                                  bench_case_get_time(other) / bench_case_get_time(ours), ratio,
                                  .at_least = TRUE});
}

void bench_expect_within(BenchGroup *group, const BenchCase *ours, const BenchCase *other,
                         gdouble ratio) {
  g_autofree gchar *label = bench_case_get_label(ours);
  add_target(group, (BenchTarget){g_strdup_printf("%s: time over %s", label, other->name),
                                  bench_case_get_time(ours) / bench_case_get_time(other), ratio});
}

void bench_expect_at_most(BenchGroup *group, const gchar *what, gdouble value, gdouble limit) {
  add_target(group, (BenchTarget){g_strdup(what), value, limit});
}
