/* Shortest augmenting paths, with a price on each column. A row may always go without. */
#include "runtime/track/assign.h"

#define MAX_RIVALS 64

typedef struct {
  NpuAssignRow *owner;
  gfloat weight; /* to its owner */
  gfloat price;

  /* The search that last reached it, and its cheapest way here. */
  const NpuAssignRow *search;
  NpuAssignRow *bidder;
  gfloat bid, loss;
  gboolean settled;
} Column;

typedef struct {
  Column *columns;
  const NpuAssignRow *start;
  Column **reached; /* columns with owners, the settled ones first */
  guint n_reached, n_settled;

  /* The cheapest end so far: a row moves to a free column, or to none. */
  NpuAssignRow *mover;
  const NpuChoice *move;
  gfloat loss;
} Search;

void npu_assign_offer(NpuAssignRow *row, guint column, gfloat weight) {
  NpuChoice *lightest = row->choices;

  if (row->n_choices < NPU_MAX_CHOICES) {
    row->choices[row->n_choices++] = (NpuChoice){column, weight};
    return;
  }
  for (guint i = 1; i < NPU_MAX_CHOICES; i++)
    lightest = row->choices[i].weight < lightest->weight ? &row->choices[i] : lightest;
  if (weight > lightest->weight)
    *lightest = (NpuChoice){column, weight};
}

static void consider_end(Search *self, NpuAssignRow *row, const NpuChoice *move, gfloat loss) {
  if (loss < self->loss) {
    self->mover = row;
    self->move = move;
    self->loss = loss;
  }
}

/* @loss is that of leaving @row with no column. */
static void visit(Search *self, NpuAssignRow *row, gfloat loss) {
  consider_end(self, row, NULL, loss);
  for (guint i = 0; i < row->n_choices; i++) {
    const NpuChoice *choice = &row->choices[i];
    Column *column = &self->columns[choice->column];
    gfloat through = loss + column->price - choice->weight;

    if (!column->owner) {
      consider_end(self, row, choice, through);
      continue;
    }
    if (column->search != self->start) {
      column->search = self->start;
      column->settled = FALSE;
      self->reached[self->n_reached++] = column;
    } else if (column->settled || through >= column->loss) {
      continue;
    }
    column->bidder = row;
    column->bid = choice->weight;
    column->loss = through;
  }
}

/* The nearest column that could still lead to a cheaper end. */
static Column *settle_next(Search *self) {
  Column **first = self->reached + self->n_settled, **nearest = first;

  if (self->n_settled == MIN(self->n_reached, MAX_RIVALS))
    return NULL;
  for (Column **other = first + 1; other < self->reached + self->n_reached; other++)
    nearest = (*other)->loss < (*nearest)->loss ? other : nearest;

  Column *column = *nearest;
  if (column->loss >= self->loss)
    return NULL;
  *nearest = *first;
  *first = column;
  column->settled = TRUE;
  self->n_settled++;
  return column;
}

/* Each row on the path takes the column that the next one has left. */
static void augment(const Search *self) {
  NpuAssignRow *row = self->mover;
  gint taken = self->move ? (gint)self->move->column : -1;
  gfloat weight = self->move ? self->move->weight : 0;

  for (;;) {
    gint left = row->chosen;

    row->chosen = taken;
    if (taken >= 0) {
      self->columns[taken].owner = row;
      self->columns[taken].weight = weight;
    }
    if (left < 0)
      return;
    taken = left;
    weight = self->columns[left].bid;
    row = self->columns[left].bidder;
  }
}

void npu_assign(NpuAssignRow *rows, guint n_rows, guint n_columns) {
  g_autofree Column *columns = g_new0(Column, n_columns + 1);
  g_autofree Column **reached = g_new(Column *, n_columns + 1);

  for (NpuAssignRow *row = rows; row < rows + n_rows; row++) {
    Search search = {columns, row, reached, .mover = row};
    Column *column;

    row->chosen = -1;
    visit(&search, row, 0);
    while ((column = settle_next(&search)))
      visit(&search, column->owner, column->loss + column->weight - column->price);
    for (guint i = 0; i < search.n_settled; i++)
      reached[i]->price += MAX(search.loss - reached[i]->loss, 0);
    augment(&search);
  }
}
