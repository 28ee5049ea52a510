/* Usage: npu-traced trace|errors FILTER. Prints a line for each case, with tabs between fields. */
#include "benchmarks/arm/trace.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static gboolean traced;
static const gchar *filter;

/* The trace names the function of each block. The bodies differ, or the two would be merged. */
static volatile int mark;

__attribute__((noinline)) static void mark_begin(void) {
  mark = 1;
}

__attribute__((noinline)) static void mark_end(void) {
  mark = 0;
}

gboolean trace_wants(const gchar *name) {
  return strstr(name, filter) != NULL;
}

gboolean trace_is_on(void) {
  return traced;
}

void trace_add_error(gdouble errors[2], gdouble difference, gsize count) {
  errors[0] += fabs(difference) / (gdouble)count;
  errors[1] = fmax(errors[1], fabs(difference));
}

void trace_case(const TraceCase *self, gpointer data) {
  if (!trace_wants(self->name))
    return;
  printf("%s\t%s\t%s\t%zu\t%g\t%g", self->name, self->unit, self->peer, self->n_units,
         self->targets[0], self->targets[1]);
  for (gboolean ours = TRUE; ours >= FALSE; ours--) {
    gdouble errors[2] = {0};

    if (self->reset)
      self->reset(data);
    self->run(data, ours);
    if (!traced)
      self->measure(data, errors);
    mark_begin();
    self->run(data, ours);
    mark_end();
    printf("\t%.2f, %.2g", errors[0], errors[1]);
  }
  printf("\n");
}

int main(int argc, char **argv) {
  if (argc != 3)
    return 2;
  traced = g_str_equal(argv[1], "trace");
  filter = argv[2];
  trace_preprocess();
  trace_kernels();
  return 0;
}
