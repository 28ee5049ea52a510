/* Marks work for model.py, which runs this program under qemu-user. */
#pragma once

#include <glib.h>

typedef struct {
  const gchar *name, *unit, *peer;
  gsize n_units;
  gdouble targets[2]; /* our speed over the peer's on the Cortex-A55 and the N1; 0 is none */
  void (*run)(gpointer data, gboolean ours);
  /* The mean and the largest error of the last run. */
  void (*measure)(gpointer data, gdouble errors[2]);
  void (*reset)(gpointer data); /* NULL unless a run changes its input */
} TraceCase;

/* Whether the command line chooses this name. */
gboolean trace_wants(const gchar *name);

/* In a traced run no error is measured, so inputs need be right only where branches depend on them.
 */
gboolean trace_is_on(void);

/* Runs ours and then the peer, each once to warm up and once between marks. */
void trace_case(const TraceCase *self, gpointer data);

/* For @errors, which start as zeros. */
void trace_add_error(gdouble errors[2], gdouble difference, gsize count);

void trace_preprocess(void);
void trace_kernels(void);
