/* The table, the JSON and the chart. The program never leaves the C locale. */
#include <json-glib/json-glib.h>

#include "benchmarks/results.h"

static const gchar *const role_names[] = {"ours", "peer", "floor"};
static const gchar *const clock_names[] = {"thread", "wall", "cpu"};

void bench_print_group(const BenchGroup *group) {
  g_print("\n%-59s %6s ms  %-15s %s\n", group->name, clock_names[group->clock], "middle half",
          "mean and largest error");
  for (guint i = 0; i < group->cases->len; i++) {
    const BenchCase *self = group->cases->pdata[i];
    g_autofree gchar *label = bench_case_get_label(self);
    g_print("  %-5s %-51s %9.3f %7.3f-%-7.3f", role_names[self->role], label,
            bench_case_get_time(self), bench_case_get_quantile(self, 0.25),
            bench_case_get_quantile(self, 0.75));
    if (self->has_error)
      g_print(" %7.3g %7.3g", self->mean_error, self->largest_error);
    g_print("\n");
  }
  for (guint i = 0; i < group->notes->len; i++)
    g_print("  note: %s\n", (const gchar *)group->notes->pdata[i]);
}

void bench_print_target(const BenchTarget *target) {
  g_print("  %-6s %s = %.2f (at %s %g)\n", bench_target_is_met(target) ? "met" : "MISSED",
          target->what, target->value, target->at_least ? "least" : "most", target->bound);
}

void bench_print_summary(const GPtrArray *groups) {
  guint n_targets = 0, n_met = 0;
  g_print("\n");
  for (guint i = 0; i < groups->len; i++) {
    const BenchGroup *group = groups->pdata[i];
    for (guint j = 0; j < group->targets->len; j++, n_targets++) {
      if (bench_target_is_met(group->targets->pdata[j])) {
        n_met++;
        continue;
      }
      g_print("%s\n", group->name);
      bench_print_target(group->targets->pdata[j]);
    }
  }
  g_print("%u of %u targets met\n", n_met, n_targets);
}

static JsonObject *case_to_json(const BenchCase *self) {
  JsonObject *object = json_object_new();
  json_object_set_string_member(object, "name", self->name);
  json_object_set_string_member(object, "role", role_names[self->role]);
  if (self->variant)
    json_object_set_string_member(object, "variant", self->variant);
  json_object_set_double_member(object, "ms", bench_case_get_time(self));
  json_object_set_double_member(object, "lower_quartile_ms", bench_case_get_quantile(self, 0.25));
  json_object_set_double_member(object, "upper_quartile_ms", bench_case_get_quantile(self, 0.75));
  json_object_set_int_member(object, "samples", self->times->len);
  if (self->has_error) {
    json_object_set_double_member(object, "mean_error", self->mean_error);
    json_object_set_double_member(object, "largest_error", self->largest_error);
  }
  return object;
}

static JsonObject *target_to_json(const BenchTarget *target) {
  JsonObject *object = json_object_new();
  json_object_set_string_member(object, "what", target->what);
  json_object_set_double_member(object, "value", target->value);
  json_object_set_double_member(object, target->at_least ? "at_least" : "at_most", target->bound);
  json_object_set_boolean_member(object, "met", bench_target_is_met(target));
  return object;
}

static JsonArray *add_array(JsonObject *object, const gchar *name) {
  JsonArray *array = json_array_new();
  json_object_set_array_member(object, name, array);
  return array;
}

static JsonObject *group_to_json(const BenchGroup *group) {
  JsonObject *object = json_object_new();
  json_object_set_string_member(object, "name", group->name);
  json_object_set_string_member(object, "clock", clock_names[group->clock]);
  JsonArray *cases = add_array(object, "cases"), *targets = add_array(object, "targets");
  JsonArray *notes = add_array(object, "notes");
  for (guint i = 0; i < group->cases->len; i++)
    json_array_add_object_element(cases, case_to_json(group->cases->pdata[i]));
  for (guint i = 0; i < group->targets->len; i++)
    json_array_add_object_element(targets, target_to_json(group->targets->pdata[i]));
  for (guint i = 0; i < group->notes->len; i++)
    json_array_add_string_element(notes, group->notes->pdata[i]);
  return object;
}

gchar *bench_to_json(const GPtrArray *groups, const gchar *processor, const gchar *kernels) {
  g_autoptr(JsonObject) object = json_object_new();
  g_autoptr(JsonNode) root = json_node_init_object(json_node_alloc(), object);
  json_object_set_string_member(object, "processor", processor);
  json_object_set_int_member(object, "cores", g_get_num_processors());
  json_object_set_string_member(object, "kernels", kernels);
  JsonArray *array = add_array(object, "groups");
  for (guint i = 0; i < groups->len; i++)
    json_array_add_object_element(array, group_to_json(groups->pdata[i]));
  return json_to_string(root, TRUE);
}

enum {
  CHART_WIDTH = 760,
  MARGIN = 16,
  BARS_LEFT = 290,
  BARS_WIDTH = 400,
  ROW_HEIGHT = 20
};

static void append_text(GString *svg, gint x, gint y, const gchar *attributes, const gchar *text) {
  g_autofree gchar *escaped = g_markup_escape_text(text, -1);
  g_string_append_printf(svg, "<text x=\"%d\" y=\"%d\"%s>%s</text>\n", x, y, attributes, escaped);
}

/* The chart shows one variant: the first case's. */
static gboolean is_charted(const BenchGroup *group, const BenchCase *self) {
  const BenchCase *first = group->cases->pdata[0];
  return !self->variant || g_strcmp0(self->variant, first->variant) == 0;
}

static gint append_panel(GString *svg, const BenchGroup *group, gint y) {
  static const gchar *const colors[] = {"#1a7f37", "#8c959f", "#d0d7de"};
  gdouble longest = 0;
  for (guint i = 0; i < group->cases->len; i++) {
    if (is_charted(group, group->cases->pdata[i]))
      longest = MAX(longest, bench_case_get_time(group->cases->pdata[i]));
  }
  append_text(svg, MARGIN, y, " font-weight=\"bold\"", group->chart_title);
  for (guint i = 0; i < group->cases->len; i++) {
    const BenchCase *self = group->cases->pdata[i];
    if (!is_charted(group, self))
      continue;
    const gint width = 1 + (gint)(bench_case_get_time(self) / longest * BARS_WIDTH);
    g_autofree gchar *time = g_strdup_printf("%.2f", bench_case_get_time(self));
    y += ROW_HEIGHT;
    append_text(svg, BARS_LEFT - 8, y, " text-anchor=\"end\"", self->name);
    g_string_append_printf(svg,
                           "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"14\" fill=\"%s\"/>\n",
                           BARS_LEFT, y - 12, width, colors[self->role]);
    append_text(svg, BARS_LEFT + width + 6, y, "", time);
  }
  return y + 2 * ROW_HEIGHT;
}

gchar *bench_to_svg(const GPtrArray *groups, const gchar *processor) {
  g_autoptr(GString) body = g_string_new(NULL);
  g_autofree gchar *caption =
      g_strdup_printf("Milliseconds for each frame; shorter is better. %s.", processor);
  gint y = MARGIN + ROW_HEIGHT / 2;
  for (guint i = 0; i < groups->len; i++) {
    if (((const BenchGroup *)groups->pdata[i])->chart_title)
      y = append_panel(body, groups->pdata[i], y);
  }
  if (body->len == 0)
    return NULL;
  append_text(body, MARGIN, y - ROW_HEIGHT / 2, " fill=\"#57606a\"", caption);
  return g_strdup_printf("<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                         "font-family=\"sans-serif\" font-size=\"13\" fill=\"#1f2328\">\n"
                         "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%s</svg>\n",
                         CHART_WIDTH, y + MARGIN / 2, body->str);
}
