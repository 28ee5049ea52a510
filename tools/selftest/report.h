/* The self-test's report, which is printed as it goes and is fit to be pasted in public. */
#pragma once

#include <glib.h>

typedef enum {
  SELFTEST_PASSED,
  SELFTEST_SKIPPED,
  SELFTEST_FAILED,
} SelftestVerdict;

typedef struct {
  guint counts[3];     /* by SelftestVerdict */
  GPtrArray *hidden;   /* folders that are not to be named, the longest first */
  gboolean unwritable; /* standard output has failed */
} SelftestReport;

/* Hides the user's own folders, and those of @files, which ends with NULL. */
void selftest_report_init(SelftestReport *report, gchar **files);
void selftest_report_clear(SelftestReport *report);

/* Prints lines of text, moved right by @indent. */
void selftest_report_print(SelftestReport *report, gint indent, const gchar *text);
/* Prints and counts one check. @detail may have several lines. */
void selftest_report_add(SelftestReport *report, SelftestVerdict verdict, const gchar *name,
                         const gchar *detail);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SelftestReport, selftest_report_clear)
