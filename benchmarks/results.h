/* What the harness records, and the three forms in which it is reported. */
#pragma once

#include "benchmarks/bench.h"

struct BenchCase {
  BenchRole role;
  gchar *name, *variant;
  BenchFunc func;
  BenchTimedFunc timed_func;
  gboolean is_long; /* called once in a turn, and in few rounds */
  gpointer data;
  GDestroyNotify destroy;
  GArray *times; /* milliseconds; sorted after the run */
  gboolean has_error;
  gdouble mean_error, largest_error;
};

typedef struct {
  gchar *what;
  gdouble value, bound;
  gboolean at_least;
} BenchTarget;

struct BenchGroup {
  gchar *name, *chart_title;
  BenchClock clock;
  GPtrArray *cases, *targets, *notes;
};

typedef struct {
  gchar **filters;
  gboolean list;   /* only print the groups' names */
  gdouble seconds; /* for each case */
} BenchOptions;

/* Returns the array to which every group is added. */
GPtrArray *bench_start(const BenchOptions *chosen);

gdouble bench_case_get_quantile(const BenchCase *self, gdouble quantile);
/* "name" or "name, variant" */
gchar *bench_case_get_label(const BenchCase *self);

static inline gboolean bench_target_is_met(const BenchTarget *target) {
  return target->at_least ? target->value >= target->bound : target->value <= target->bound;
}

void bench_print_group(const BenchGroup *group);
void bench_print_target(const BenchTarget *target);
void bench_print_summary(const GPtrArray *groups);
gchar *bench_to_json(const GPtrArray *groups, const gchar *processor, const gchar *kernels);
/* NULL if no group is in the chart. */
gchar *bench_to_svg(const GPtrArray *groups, const gchar *processor);
