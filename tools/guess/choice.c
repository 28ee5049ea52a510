#include "tools/guess/choice.h"

#include "manifest/yaml/text.h"
#include "runtime/decode/decoder.h"
#include "tools/guess/candidates.h"
#include "tools/guess/judge.h"
#include "tools/guess/recipe.h"

#define MAX_LISTED 6

typedef struct {
  NpuDraft *draft;
  NpuJudge *judge;
  GPtrArray *left;    /* the NpuCandidateType that stand, best first, and no two alike */
  const gchar *fault; /* what ruled out the best of the others */
} Contest;

/* A box that is made from its cell's place moves with the picture however wrongly it is read. */
static gboolean can_be_proved(const NpuCandidateType *candidate) {
  return npu_plan_get_decoder(candidate->plan)->box_units != NPU_BOX_UNITS_OFFSETS;
}

/* Whole class ids beside moving boxes leave little room for another order of the columns. */
static gboolean is_proved(const NpuCandidateType *candidate) {
  return can_be_proved(candidate) &&
         candidate->verdict.proof >= (candidate->class_ids ? NPU_PROOF_WEAK : NPU_PROOF_STRONG);
}

static gboolean is_usable(const NpuCandidateType *candidate) {
  return candidate->distinctive || is_proved(candidate);
}

/* Readings that differ only in their anchors raise one question, which the user must answer. */
static gboolean are_alike(const Contest *self, const NpuCandidateType *a,
                          const NpuCandidateType *b) {
  return (npu_plan_needs_anchors(a->plan) && npu_plan_needs_anchors(b->plan)) ||
         npu_judge_agree(self->judge, a->plan, b->plan);
}

static void try_candidate(Contest *self, NpuCandidateType *candidate) {
  candidate->plan = npu_draft_try_type(self->draft, candidate->type, candidate->why);
  if (!candidate->plan)
    return;
  for (guint i = 0; i < self->left->len; i++) {
    NpuCandidateType *earlier = self->left->pdata[i];

    if (are_alike(self, earlier, candidate)) {
      earlier->distinctive |= candidate->distinctive;
      return;
    }
  }
  candidate->verdict = npu_judge_try(self->judge, candidate->plan);
  if (!candidate->verdict.fault)
    g_ptr_array_add(self->left, candidate);
  else if (!self->fault)
    self->fault = candidate->verdict.fault;
}

/* The usable one that fits best, and of those the best proved. */
static const NpuCandidateType *find_leader(const Contest *self) {
  const NpuCandidateType *leader = NULL;

  for (guint i = 0; i < self->left->len; i++) {
    const NpuCandidateType *other = self->left->pdata[i];

    if (is_usable(other) && (!leader || (other->fit == leader->fit && can_be_proved(other) &&
                                         other->verdict.proof > leader->verdict.proof)))
      leader = other;
  }
  return leader;
}

/* Whether a candidate of that fit could still unseat the leader, or cast doubt on it. */
static gboolean could_matter(const NpuCandidateType *leader, guint fit) {
  return !leader || !leader->distinctive || fit >= leader->fit ||
         (fit + 1 == leader->fit && leader->verdict.proof < NPU_PROOF_STRONG);
}

static gboolean is_rival(const NpuCandidateType *other, const NpuCandidateType *leader) {
  gboolean outdoes = can_be_proved(other) && other->verdict.proof > leader->verdict.proof;
  gboolean outdone = can_be_proved(leader) && other->verdict.proof < leader->verdict.proof;

  if (other == leader || !could_matter(leader, other->fit))
    return FALSE;
  return outdoes ||
         ((other->fit == leader->fit || !leader->distinctive) && is_usable(other) && !outdone);
}

/* NULL if there is none, or several; self->left then holds those that may be right. */
static const NpuCandidateType *find_winner(Contest *self) {
  const NpuCandidateType *leader = find_leader(self), *rival = NULL;
  guint n_rivals = 0;

  for (guint i = self->left->len; leader && i-- > 0;) {
    if (is_rival(self->left->pdata[i], leader)) {
      rival = self->left->pdata[i];
      n_rivals++;
    } else if (self->left->pdata[i] != leader) {
      g_ptr_array_remove_index(self->left, i);
    }
  }
  if (n_rivals == 1 && leader->verdict.proof == NPU_PROOF_NONE &&
      rival->verdict.proof == NPU_PROOF_STRONG && can_be_proved(rival))
    return rival;
  return n_rivals == 0 ? leader : NULL;
}

static void append_types(GString *text, const GPtrArray *candidates) {
  guint count = MIN(candidates->len, MAX_LISTED);

  for (guint i = 0; i < count; i++) {
    g_string_append(text, i == 0 ? "" : i + 1 < count ? ", " : " and ");
    g_string_append_printf(text, "\"%s\"", ((NpuCandidateType *)candidates->pdata[i])->type);
  }
}

/* Types that were ruled out are not named, lest the user state one. */
static gchar *explain(const Contest *self) {
  const GError *failure = npu_judge_get_failure(self->judge);
  GString *text = g_string_new(NULL);

  if (self->left->len > 0) {
    g_string_append(text, "its outputs' shapes fit ");
    append_types(text, self->left);
    if (failure)
      g_string_append_printf(text, ", but it cannot be run to test that: %.*s",
                             (gint)strcspn(failure->message, "\n"), failure->message);
    else if (self->left->len == 1)
      g_string_append(text, ", but trial runs found nothing that proves it");
    else
      g_string_append(text, ", and trial runs did not show which is right, if any");
  } else if (self->fault) {
    g_string_append_printf(text,
                           "each decoder that fits its outputs' shapes gives nonsense in trial "
                           "runs; with the closest, %s",
                           self->fault);
  } else {
    g_string_append(text, "no decoder fits its outputs");
  }
  return g_string_free(text, FALSE);
}

static NpuChoice hold_trial(NpuDraft *draft, GArray *candidates, const GPtrArray *pictures) {
  g_autoptr(NpuJudge) judge = npu_judge_new(pictures);
  g_autoptr(GPtrArray) left = g_ptr_array_new();
  Contest self = {draft, judge, left};
  const NpuCandidateType *winner;

  for (guint i = 0; i < candidates->len; i++) {
    NpuCandidateType *candidate = &g_array_index(candidates, NpuCandidateType, i);

    g_debug("\"%s\" has a fit of %u%s", candidate->type, candidate->fit,
            candidate->distinctive ? ", and is distinctive" : "");
    if (could_matter(find_leader(&self), candidate->fit))
      try_candidate(&self, candidate);
  }
  winner = find_winner(&self);
  if (!winner)
    return (NpuChoice){
        .doubt = npu_arena_take(draft->arena, explain(&self)),
        .candidate = left->len > 0 ? ((NpuCandidateType *)left->pdata[0])->type : NULL,
    };
  return (NpuChoice){
      npu_draft_try_type(draft, winner->type,
                         is_proved(winner)
                             ? npu_draft_printf(draft, "%s, and a trial run", winner->why)
                             : winner->why),
      winner->verdict};
}

/* A graph that was edited after its export keeps metadata that it no longer fits. */
static NpuPlan *try_stated(NpuDraft *draft, const NpuExported *exported) {
  g_autoptr(NpuPlan) plan = npu_draft_try_type(
      draft, exported->type, npu_draft_printf(draft, "from %s", exported->source));
  gboolean raw = g_str_has_prefix(exported->type, "yolov8");

  if (!plan || !exported->ending || exported->classes == 0)
    return g_steal_pointer(&plan);
  return npu_plan_get_decoder(plan)->num_classes == exported->classes &&
                 !(raw && npu_draft_gives_class_ids(draft))
             ? g_steal_pointer(&plan)
             : NULL;
}

static const gchar *explain_task(NpuDraft *draft, const NpuExported *exported) {
  g_autofree const gchar **types = npu_decoder_list_types();
  g_autofree gchar *task = npu_text_printable(exported->task);

  if (exported->type && g_strv_contains(types, exported->type))
    return npu_draft_printf(draft,
                            "by %s, its task is \"%.80s\", but its outputs do not fit \"%s\"",
                            exported->source, task, exported->type);
  return npu_draft_printf(draft, "by %s, its task is \"%.80s\", which gst-npu cannot decode",
                          exported->source, task);
}

NpuChoice npu_draft_choose_type(NpuDraft *draft, const NpuExported *exported, const NpuPlan *heads,
                                const GPtrArray *pictures) {
  NpuChoice choice = {exported->type ? try_stated(draft, exported) : NULL, NPU_VERDICT_INIT};

  if (choice.plan)
    return choice;

  g_autoptr(GArray) candidates = npu_candidates_list(draft, exported, heads);
  if (exported->task && candidates->len == 0 && (exported->type || !exported->ending))
    choice.doubt = explain_task(draft, exported);
  else
    choice = hold_trial(draft, candidates, pictures);
  if (!choice.plan)
    npu_draft_set_type(draft, NULL, NULL);
  if (!choice.plan && !choice.doubt)
    choice.doubt = "no decoder fits its outputs";
  return choice;
}
