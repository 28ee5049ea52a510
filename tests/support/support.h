/* What every Check program here shares. */
#pragma once

#include <check.h>
#include <glib.h>

/* Runs the tests of @tcase, each in its own process, and gives main()'s status. */
int test_run(const gchar *name, TCase *tcase);

/* Whether the shared data holds @relative. If not, says so: main() then leaves out the tests that
 * need it. */
gboolean test_has_data(const gchar *relative);

/* The path of a file in the shared data, and of one in the source tree. */
gchar *test_data_path(const gchar *relative);
gchar *test_source_path(const gchar *relative);

/* The path of a model that tests/fixtures/make_fixtures.py writes. */
gchar *test_fixture_path(const gchar *name);

/* A path in a folder that test_run() removes, and the same with the file written. A @length of -1
 * means that @contents is text. */
gchar *test_tmp_path(const gchar *name);
gchar *test_write_file(const gchar *name, gconstpointer contents, gssize length);

#define assert_no_error(error) ck_assert_msg(!(error), "%s", (error) ? (error)->message : "")

#define assert_contains(text, part)                                                                \
  ck_assert_msg(strstr((text), (part)), "\"%s\" is not in:\n%s", (part), (text))
