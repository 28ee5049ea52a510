/* An equal shape is not enough: a second picture or a mask may have an output's shape too. */
#include "tools/guess/state.h"

#include "manifest/read/tensor.h"

/* What a name says beside its direction: "lstm c" for "raw_inputs/init_lstm_c", and "h" for "h0",
 * "hn" and "h_out". */
static gchar *find_stem(const gchar *name) {
  static const gchar *const directions[] = {"in",       "input", "init",   "initial", "prev",
                                            "previous", "out",   "output", "new",     "next",
                                            "updated",  "0",     "n",      "",        NULL};
  const gchar *slash = strrchr(name, '/');
  g_autofree gchar *lower = g_ascii_strdown(slash ? slash + 1 : name, -1);
  g_auto(GStrv) words = g_strsplit_set(lower, "_.:- ", -1);
  GString *stem = g_string_new(NULL);

  for (gchar **word = words; *word; word++) {
    if (!g_strv_contains(directions, *word))
      g_string_append_printf(stem, "%s%s", stem->len ? " " : "", *word);
  }
  if (stem->len > 1 && strchr("0nio", stem->str[stem->len - 1]))
    g_string_truncate(stem, stem->len - 1);
  return g_string_free(stem, FALSE);
}

static gboolean are_named_alike(const gchar *input, const gchar *output) {
  g_autofree gchar *first = find_stem(input);
  g_autofree gchar *second = find_stem(output);

  return g_str_equal(first, second) && g_regex_match_simple("[a-z]", first, 0, 0) &&
         !g_regex_match_simple("mask|image|img|frame", first, 0, 0);
}

static gboolean names_state(const gchar *input, const gchar *output) {
  return g_regex_match_simple("state|lstm|gru|rnn", input, G_REGEX_CASELESS, 0);
}

static gboolean have_one_shape(const sima_ev_strided_desc *a, const sima_ev_strided_desc *b) {
  for (guint i = 0; a->rank == b->rank && i < a->rank; i++) {
    if (a->sizes[i] != b->sizes[i] && a->sizes[i] != NPU_FREE_SIZE && b->sizes[i] != NPU_FREE_SIZE)
      return FALSE;
  }
  return a->rank == b->rank && a->rank > 0;
}

/* Gives each input that has none yet the first free output that @belong together with it. */
static void pair(NpuDraft *self, gboolean (*belong)(const gchar *input, const gchar *output)) {
  NpuModel *model = self->model;

  for (guint i = 0; i < npu_model_get_n_tensors(model, NPU_INPUT); i++) {
    /* A model's first input is its data, whatever its name. */
    if ((gint)i == MAX(self->picture, 0))
      continue;
    for (guint o = 0; !self->state[i] && o < npu_model_get_n_tensors(model, NPU_OUTPUT); o++) {
      const gchar *name = npu_model_get_tensor_name(model, NPU_OUTPUT, o);

      if (!npu_draft_feeds_back(self, name) &&
          have_one_shape(&npu_model_get_tensor(model, NPU_INPUT, i)->logical,
                         &npu_model_get_tensor(model, NPU_OUTPUT, o)->logical) &&
          belong(npu_model_get_tensor_name(model, NPU_INPUT, i), name))
        self->state[i] = name;
    }
  }
}

gboolean npu_draft_find_state(NpuDraft *self) {
  gboolean found = FALSE;

  pair(self, are_named_alike);
  pair(self, names_state);
  for (guint i = 0; i < G_N_ELEMENTS(self->state); i++)
    found |= self->state[i] != NULL;
  return found;
}
