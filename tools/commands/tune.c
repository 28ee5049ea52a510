/* gst-npu tune: finds the preprocessing that a model wants, by trying. */
#include <npu/model.h>
#include <stdio.h>

#include "manifest/load.h"
#include "manifest/pack/pack.h"
#include "manifest/yaml/text.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"
#include "tools/accuracy/choices.h"
#include "tools/accuracy/evidence.h"
#include "tools/cli.h"
#include "tools/guess/guess.h"
#include "tools/guess/judge.h"
#include "tools/guess/rewrite.h"
#include "tools/media/feed.h"

#define DEFAULT_FRAMES 12
#define DEFAULT_LABELLED_FRAMES 48
#define MAX_FRAMES 256
#define SLACK_WITH_LABELS 0.05
#define COMMENT "from gst-npu tune"

static struct {
  gchar **inputs;
  gchar *coco;
  gchar *frames;
} options;

static const GOptionEntry entries[] = {
    {"input", 'i', 0, G_OPTION_ARG_FILENAME_ARRAY, &options.inputs,
     "An image, a folder of images or a video that shows what the model finds; may be repeated",
     "IMAGES"},
    {"images", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.inputs, "The same as --input", "IMAGES"},
    {"coco", 0, 0, G_OPTION_ARG_FILENAME, &options.coco,
     "The images' labels, in COCO's format, to rank by mAP", "FILE"},
    {"frames", 'n', 0, G_OPTION_ARG_STRING, &options.frames,
     "How many pictures to use (default: 12, or 48 with labels)", "N"},
    {NULL},
};

typedef struct {
  Setting setting;
  Evidence evidence;
  const gchar *fault; /* why its results are nonsense, or NULL */
} Trial;

typedef struct {
  const gchar *name;
  gchar *text, *folder;
  NpuPlan *plan;
  NpuModel *model; /* keeps the loaded copy from one trial to the next */
  const Setting *original;
  const NpuUsual *usual;

  GPtrArray *inputs;
  GPtrArray *pictures; /* a few of them, for @judge */
  NpuJudge *judge;
  GArray *samples;
  CocoSet *set;
  GHashTable *places; /* an Input to its image's place in the set */
  guint *sample_places;
  Classes *classes;

  GPtrArray *trials; /* all so far */
  const Trial *chosen;
  gboolean any_tie;
} Tune;

static void trial_free(gpointer data) {
  evidence_clear(&((Trial *)data)->evidence);
  g_free(data);
}

static void tune_clear(Tune *self) {
  g_ptr_array_unref(self->trials);
  g_clear_pointer(&self->classes, classes_free);
  g_free(self->sample_places);
  g_clear_pointer(&self->places, g_hash_table_unref);
  g_clear_pointer(&self->set, coco_free);
  g_clear_pointer(&self->samples, g_array_unref);
  g_clear_pointer(&self->judge, npu_judge_free);
  g_clear_pointer(&self->pictures, g_ptr_array_unref);
  g_clear_pointer(&self->inputs, g_ptr_array_unref);
  g_clear_pointer(&self->model, npu_model_unref);
  g_clear_pointer(&self->plan, npu_plan_unref);
  g_free(self->text);
  g_free(self->folder);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tune, tune_clear)

static gboolean find_inputs(Tune *self, GError **error) {
  self->inputs = inputs_expand(options.inputs, error);
  if (!self->inputs)
    return FALSE;
  self->pictures = samples_peek(self->inputs);
  self->judge = npu_judge_new(self->pictures);
  return TRUE;
}

static gboolean read_manifest(Tune *self, GError **error) {
  g_autofree gchar *path = npu_pack_find_manifest(self->name, error);
  const NpuGuessOptions guess = {.pictures = self->pictures, .strict = TRUE};

  if (!path)
    return FALSE;
  self->text = npu_guess_is_model(path) ? npu_guess_manifest(path, &guess, NULL, error)
                                        : npu_text_read(path, error);
  self->folder = g_file_test(path, G_FILE_TEST_IS_REGULAR) && !g_str_equal(path, "/dev/stdin")
                     ? g_path_get_dirname(path)
                     : g_strdup(".");
  self->plan =
      self->text ? npu_plan_load_text(self->text, -1, self->name, self->folder, error) : NULL;
  return self->plan != NULL;
}

static gboolean study_plan(Tune *self, GError **error) {
  const NpuStageTable *table = npu_plan_get_table(self->plan);
  const SimaPluginBoxDecodeStagePayload *decode = plan_get_decode(self->plan);

  if (!decode || g_str_equal(decode->decode_type, "embedding"))
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "%s gives no boxes, classes or masks, so there is no evidence to go by\n"
                    "hint: tune needs a \"decode\" section that finds those",
                    self->name);
  gint64 widest = 0;
  const SimaPluginStageSpec *last = &table->stages[table->stages_len - 1];
  for (guint i = 0; i < last->logical_inputs_len; i++)
    widest = MAX(widest, npu_usual_get_width(&last->logical_inputs[i].desc));
  for (guint i = 0; i < table->stages_len; i++) {
    const SimaPluginStageSpec *stage = &table->stages[i];

    if (npu_stage_is_preprocess(stage) && !self->original) {
      const sima_ev_tensor_desc *input = &stage->logical_outputs[0].desc;

      self->original = &stage->payload.processcvu;
      self->usual = npu_usual_find(decode->decode_type, &input->logical, widest);
    } else if (stage->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA && !self->model) {
      self->model = npu_model_new_for_stage(stage, error);
      if (!self->model || !npu_model_launch(self->model, error))
        return FALSE;
    }
  }
  return self->original ||
         npu_fail(error, NPU_ERROR_UNSUPPORTED,
                  "%s starts from tensors, so it has no preprocessing to tune", self->name);
}

/* The inputs that the set has labels for, by their files' names. */
static GPtrArray *find_labelled(Tune *self) {
  g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  GPtrArray *labelled = g_ptr_array_new();

  for (guint i = 0; i < self->set->images->len; i++) {
    g_autofree gchar *file = g_strdup(g_array_index(self->set->images, CocoImage, i).file);
    gchar *name = g_path_get_basename(g_strdelimit(file, "\\", '/'));

    /* A name that two images share tells nothing. */
    g_hash_table_insert(names, name,
                        GUINT_TO_POINTER(g_hash_table_contains(names, name) ? 0 : i + 1));
  }
  self->places = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < self->inputs->len; i++) {
    Input *input = self->inputs->pdata[i];
    g_autofree gchar *name = input_get_basename(input);
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(names, name));

    if (place > 0 && input->still) {
      g_hash_table_insert(self->places, input, GUINT_TO_POINTER(place - 1));
      g_hash_table_remove(names, name);
      g_ptr_array_add(labelled, input);
    }
  }
  return labelled;
}

static gboolean take_labelled_samples(Tune *self, guint count, GError **error) {
  self->set = coco_read(options.coco, error);
  self->classes = self->set ? classes_match(self->plan, self->name, self->set, error) : NULL;
  if (!self->classes)
    return FALSE;
  classes_report(self->classes, self->name);

  g_autoptr(GPtrArray) labelled = find_labelled(self);
  if (labelled->len == 0)
    return npu_fail(error, NPU_ERROR_NOT_FOUND,
                    "%s labels none of these images\nhint: they are matched by their files' names",
                    options.coco);
  self->samples = samples_take(labelled, count, error);
  self->sample_places = g_new(guint, count);
  for (guint i = 0; self->samples && i < self->samples->len; i++)
    self->sample_places[i] = GPOINTER_TO_UINT(
        g_hash_table_lookup(self->places, g_array_index(self->samples, Sample, i).input));
  return self->samples != NULL;
}

static gboolean take_samples(Tune *self, guint count, GError **error) {
  if (options.coco)
    return take_labelled_samples(self, count, error);
  self->samples = samples_take(self->inputs, count, error);
  return self->samples != NULL;
}

/* What is tried is the very text that would be printed. NULL with no error is a setting that the
 * model's input cannot hold. */
static const Trial *try_setting(Tune *self, const Setting *setting, GError **error) {
  const Exam exam = {self->samples, self->set, self->sample_places, self->classes};

  for (guint i = 0; i < self->trials->len; i++) {
    if (settings_are_alike(&((Trial *)self->trials->pdata[i])->setting, setting))
      return self->trials->pdata[i];
  }

  g_autofree gchar *text =
      npu_manifest_set_preprocess(self->text, self->original, setting, COMMENT);
  g_autoptr(NpuPlan) plan = npu_plan_load_text(text, -1, self->name, self->folder,
                                               setting == self->original ? error : NULL);
  g_autoptr(GError) failure = NULL;
  Trial trial = {*setting};
  cli_progress("trying setting %u", self->trials->len + 1);
  if (!plan)
    return NULL;
  /* Nonsense, too, can agree with its mirror image. Labels leave no such room. */
  trial.fault = self->set ? NULL : npu_judge_try(self->judge, plan).fault;
  if (!trial.fault && !evidence_gather(&trial.evidence, plan, &exam, &failure)) {
    /* The pipeline has run with the first setting, so only the values can be at fault. */
    if (self->trials->len == 0 || g_error_matches(failure, NPU_ERROR, NPU_ERROR_CANCELLED)) {
      g_propagate_error(error, g_steal_pointer(&failure));
      return NULL;
    }
    trial.fault = "its values cannot be decoded";
  }
  if (trial.fault)
    evidence_init_empty(&trial.evidence, self->samples->len);
  g_ptr_array_add(self->trials, g_memdup2(&trial, sizeof trial));
  return self->trials->pdata[self->trials->len - 1];
}

static gint compare_trials(gconstpointer first, gconstpointer second) {
  gdouble a = (*(Trial *const *)first)->evidence.score;
  gdouble b = (*(Trial *const *)second)->evidence.score;

  return (a < b) - (a > b);
}

static gboolean is_stated(const Tune *self, const Question *question) {
  for (const gchar *const *key = question->keys; *key; key++) {
    if (npu_manifest_states(self->text, *key))
      return TRUE;
  }
  return FALSE;
}

static gboolean ties(const Tune *self, const Question *question, const Trial *trial,
                     const Trial *best) {
  return !evidence_is_worse(&trial->evidence, &best->evidence,
                            self->set ? SLACK_WITH_LABELS : question->slack);
}

/* Among those that tie with the best, the family's habit is taken, unless the manifest states one
 * that does as well or the family has no firm habit. */
static const Trial *choose(const Tune *self, const Question *question, const Trial *best,
                           const Trial *usual) {
  const Trial *own = self->chosen;
  gboolean own_ties = ties(self, question, own, best);

  if (usual && usual->evidence.score >= EVIDENCE_LEAST_SCORE && ties(self, question, usual, best) &&
      (!own_ties || !is_stated(self, question) ||
       (!self->usual->varies && usual->evidence.score > own->evidence.score)))
    return usual;
  return own_ties ? own : best;
}

static void report(Tune *self, const Question *question, const GPtrArray *ranked,
                   const Trial *choice, const Trial *usual) {
  const Trial *best = ranked->pdata[0];
  guint tied = 0;

  cli_progress_end();
  fprintf(stderr, "%s\n", question->name);
  for (guint i = 0; i < ranked->len; i++) {
    const Trial *trial = ranked->pdata[i];
    g_autofree gchar *text = question->describe(&trial->setting);
    gboolean close = ties(self, question, trial, best);

    tied += close;
    fprintf(stderr, "  %s %.3f  %s%s%s%s%s\n",
            trial == choice ? "*"
            : close         ? "="
                            : " ",
            trial->evidence.score, text, trial == self->chosen ? " (the manifest's)" : "",
            trial == usual ? " (usual for the family)" : "", trial->fault ? ": " : "",
            trial->fault ? trial->fault : "");
  }
  if (tied > 1)
    fprintf(stderr, "  %u cannot be told apart on these pictures, so %s is taken\n", tied,
            choice == self->chosen ? "the manifest's"
            : choice == usual      ? "the usual one"
                                   : "the first");
  self->any_tie = self->any_tie || tied > 1;
}

static gboolean settle(Tune *self, const Question *question, GError **error) {
  g_autoptr(GArray) settings = g_array_new(FALSE, FALSE, sizeof(Setting));
  g_autoptr(GPtrArray) ranked = g_ptr_array_new();
  const Trial *usual = NULL, *choice;

  question->vary(&self->chosen->setting, self->usual, settings);
  g_ptr_array_add(ranked, (gpointer)self->chosen);
  for (guint i = 0; i < settings->len; i++) {
    const Trial *trial = try_setting(self, &g_array_index(settings, Setting, i), error);

    if (*error)
      return FALSE;
    usual = i == 0 ? trial : usual;
    if (trial && !g_ptr_array_find(ranked, trial, NULL))
      g_ptr_array_add(ranked, (gpointer)trial);
  }
  if (ranked->len == 1)
    return TRUE;
  g_ptr_array_sort(ranked, compare_trials);
  choice = choose(self, question, ranked->pdata[0], usual);
  report(self, question, ranked, choice, usual);
  self->chosen = choice;
  return TRUE;
}

static gboolean search(Tune *self, GError **error) {
  cli_message("ranking on %u picture%s by %s; * is chosen, and = ties with the best",
              self->samples->len, self->samples->len == 1 ? "" : "s",
              self->set ? "mAP" : "what is found both in each and in its mirror image");
  self->chosen = try_setting(self, self->original, error);
  for (const Question *question = questions; self->chosen && question->name; question++) {
    if (!settle(self, question, error))
      return FALSE;
  }
  return self->chosen != NULL;
}

/* Fails if most settings give nonsense, and the rest give nothing. */
static gboolean check_sense(const Tune *self, GError **error) {
  const gchar *fault = NULL;
  guint faulty = 0;

  if (self->chosen->evidence.score >= EVIDENCE_LEAST_SCORE)
    return TRUE;
  for (guint i = self->trials->len; i-- > 0;) {
    const Trial *trial = self->trials->pdata[i];

    fault = trial->fault ? trial->fault : fault;
    faulty += trial->fault != NULL;
  }
  return 2 * faulty <= self->trials->len ||
         npu_fail(error, NPU_ERROR_INVALID,
                  "%s: every setting gives nonsense%s: %s\n"
                  "hint: no preprocessing will cure that; check decode.type",
                  self->name, faulty < self->trials->len ? " or nothing" : "", fault);
}

static void conclude(const Tune *self) {
  const Trial *first = self->trials->pdata[0];

  if (self->chosen->evidence.score < EVIDENCE_LEAST_SCORE)
    cli_message("warning: no setting finds anything\nhint: use pictures that clearly show what the "
                "model was trained on, and check decode.type");
  else if (self->any_tie)
    cli_message("more pictures%s may settle the ties", self->set ? "" : ", or labels with --coco,");
  if (self->chosen == first)
    cli_message("the manifest is unchanged");
  else
    cli_message("the manifest scored %.3f, and the corrected one scores %.3f",
                first->evidence.score, self->chosen->evidence.score);
}

static CliStatus run_command(gchar **arguments) {
  g_auto(Tune) self = {arguments[0], .trials = g_ptr_array_new_with_free_func(trial_free)};
  g_autoptr(GError) error = NULL;
  guint64 count = options.coco ? DEFAULT_LABELLED_FRAMES : DEFAULT_FRAMES;

  if (!options.inputs)
    return cli_usage_error("tune needs pictures: -i IMAGE, FOLDER or VIDEO");
  if (!cli_parse_count("--frames", options.frames, &count))
    return CLI_USAGE;
  if (count > MAX_FRAMES)
    return cli_usage_error("--frames is %d at most, since the pictures are kept in memory",
                           MAX_FRAMES);
  if (!feed_init(&error) || !find_inputs(&self, &error) || !read_manifest(&self, &error) ||
      !study_plan(&self, &error) || !take_samples(&self, (guint)count, &error) ||
      !search(&self, &error) || !check_sense(&self, &error))
    return cli_fail(error);
  conclude(&self);

  g_autofree gchar *text =
      npu_manifest_set_preprocess(self.text, self.original, &self.chosen->setting, COMMENT);
  return cli_print(text);
}

const CliCommand cli_tune = {
    .name = "tune",
    .summary = "Try preprocessing settings on your pictures, and print the corrected manifest",
    .arguments = "MANIFEST -i IMAGES",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = entries,
    .run = run_command,
};
