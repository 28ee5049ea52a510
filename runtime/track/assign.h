/* The heaviest matching of rows to columns, where each row has few choices. */
#pragma once

#include <glib.h>

#define NPU_MAX_CHOICES 16

typedef struct {
  guint column;
  gfloat weight; /* above 0 */
} NpuChoice;

typedef struct {
  NpuChoice choices[NPU_MAX_CHOICES];
  guint n_choices;
  gint chosen; /* the answer: a column, or -1 */
} NpuAssignRow;

/* Adds a choice of a column that @row does not have yet. A full row keeps its heaviest. */
void npu_assign_offer(NpuAssignRow *row, guint column, gfloat weight);

/* Gives each column to one row at most, so that the sum of the weights is greatest. To bound the
 * cost, a row looks no further than 64 rivals; past that the sum may fall short. */
void npu_assign(NpuAssignRow *rows, guint n_rows, guint n_columns);
