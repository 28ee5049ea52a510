/* An SSD's prior boxes. */
#include "manifest/read/decode.h"

#include "manifest/yaml/text.h"

static gboolean parse_line(gchar *line, GArray *numbers) {
  while (line) {
    const gchar *word = strsep(&line, " \t,;\"");
    gdouble number;
    gfloat value;

    if (!*word)
      continue;
    if (!npu_text_to_number(word, &number) || ABS(number) > G_MAXFLOAT)
      return FALSE;
    value = (gfloat)number;
    g_array_append_val(numbers, value);
  }
  return TRUE;
}

/* Whether a comma stands between digits in a row that has no point, and another separator. */
static gboolean has_decimal_comma(const gchar *row) {
  const gchar *comma = strchr(row, ',');

  return comma && comma > row && g_ascii_isdigit(comma[-1]) && g_ascii_isdigit(comma[1]) &&
         !strchr(row, '.') && strpbrk(row, " \t;\"");
}

/* Rows of four numbers, or four long rows. */
static gboolean parse_file(const NpuNode *node, const gchar *path, gchar *text,
                           SimaPluginBoxDecodeStagePayload *payload) {
  g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(gfloat));
  guint width = 0;
  gfloat *priors;

  for (guint line = 1; text; line++) {
    gchar *row = g_strchomp(g_strchug(strsep(&text, "\n")));
    guint before = numbers->len;

    if (row[0] != '#' && has_decimal_comma(row))
      return npu_node_fail(node,
                           "names %s, whose line %u has a comma inside a number\n"
                           "hint: write decimals with a point",
                           path, line);
    if (row[0] != '#' && !parse_line(row, numbers))
      return npu_node_fail(node, "names %s, whose line %u holds something other than numbers", path,
                           line);
    width = width > 0 ? width : numbers->len;
    if (numbers->len > before && numbers->len - before != width)
      return npu_node_fail(node, "names %s, whose line %u has %u numbers, not %u", path, line,
                           numbers->len - before, width);
  }
  if (width == 0 || (width != 4 && numbers->len != 4 * width))
    return npu_node_fail(
        node,
        "names %s, which has neither four rows nor four columns\n"
        "hint: write a row \"y x height width\" for each prior, with points for decimals",
        path);
  if (!npu_node_charge(node, numbers->len * sizeof *priors))
    return FALSE;
  priors = npu_arena_alloc(node->document->arena, numbers->len, sizeof *priors);
  for (guint i = 0; i < numbers->len; i++)
    priors[i] = g_array_index(numbers, gfloat, width == 4 ? i : i % 4 * width + i / 4);
  payload->priors = priors;
  payload->priors_len = numbers->len;
  return TRUE;
}

gboolean npu_read_priors(const NpuNode *node, SimaPluginBoxDecodeStagePayload *payload) {
  g_autofree gchar *text = NULL;
  const gchar *path = NULL;
  GError *error = NULL;

  if (!node->text)
    return npu_read_field(node, npu_field_find(npu_decode_fields, "priors"), payload);
  if (!npu_node_file(node, &path))
    return FALSE;
  text = npu_text_read(path, &error);
  return npu_reader_accept(text != NULL, node, &error) && parse_file(node, path, text, payload);
}
