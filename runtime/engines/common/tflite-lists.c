/* LiteRT hands each output a buffer before a run, but an operator whose output's size depends on
 * data puts its result elsewhere. So each such operator is made to write to a new tensor, which a
 * CONCATENATION of one input then copies to the output.
 *
 * A FlatBuffer's references only point forwards. The changed tables therefore go in front of the
 * file, and refer to everything else where it is. */
#include "common/tflite-file.h"
#include "common/tflite.h"

#define CONCATENATION 2
#define ALIGNMENT 64
#define MAX_LISTS 32

typedef struct {
  guint place;    /* in the front */
  guint64 target; /* in the file */
} Link;

typedef struct {
  File file;
  guint8 *copy;  /* the file's bytes, which are changed in place */
  GArray *front; /* of guint32 */
  GArray *links;
  guint32 lists[MAX_LISTS]; /* the outputs to copy */
  guint n_lists, n_tensors;
} Editor;

static gboolean is_free(File *file, Vector tensors, guint64 index) {
  Vector shape = get_vector(file, table_at(file, tensors, index), TENSOR_FREE_SHAPE, 4);
  for (guint axis = 0; axis < MIN(shape.length, SIMA_EV_MAX_RANK); axis++)
    if ((gint32)number_at(file, shape, axis, 4) < 0)
      return TRUE;
  return FALSE;
}

/* Other free outputs follow from the inputs' shapes, which LiteRT knows before a run. */
static void find_lists(Editor *self, guint64 model, guint64 graph) {
  File *file = &self->file;
  Vector tensors = get_vector(file, graph, GRAPH_TENSORS, 4);
  Vector inputs = get_vector(file, graph, GRAPH_INPUTS, 4);
  Vector outputs = get_vector(file, graph, GRAPH_OUTPUTS, 4);
  gboolean has_free_input = FALSE;
  for (guint i = 0; i < inputs.length; i++)
    has_free_input |= is_free(file, tensors, number_at(file, inputs, i, 4));
  if (has_free_input && !selects_rows(file, model))
    return;
  self->n_tensors = tensors.length;
  for (guint i = 0; i < outputs.length && self->n_lists < MAX_LISTS; i++)
    if (is_free(file, tensors, number_at(file, outputs, i, 4)))
      self->lists[self->n_lists++] = number_at(file, outputs, i, 4);
}

/* Places in the front count words. */
static guint put(Editor *self, guint32 word) {
  word = GUINT32_TO_LE(word);
  return g_array_append_val(self->front, word)->len - 1;
}

static void set(Editor *self, guint place, guint32 word) {
  g_array_index(self->front, guint32, place) = GUINT32_TO_LE(word);
}

/* Makes @place refer to what is put next. */
static void link_next(Editor *self, guint place) {
  set(self, place, 4 * (self->front->len - place));
}

static void link_to_file(Editor *self, guint place, guint64 target) {
  Link link = {place, target};
  g_array_append_val(self->links, link);
}

/* Puts a table with those of @n_fields that are in the mask @present, for @owner to refer to. Gives
 * the place of field 0; the others follow. */
static guint put_table(Editor *self, guint owner, guint n_fields, guint present) {
  guint start = put(self, (4 + 2 * n_fields) | (4 + 4 * n_fields) << 16);
  for (guint i = 0; i < n_fields; i += 2)
    put(self, (present >> i & 1) * (4 + 4 * i) | (present >> (i + 1) & 1) * (8 + 4 * i) << 16);
  link_next(self, owner);
  guint first = put(self, 4 * (self->front->len - start)) + 1;
  g_array_set_size(self->front, first + n_fields);
  return first;
}

/* A new @table, whose fields in the mask @changed are left to the caller. The rest are references.
 */
static guint copy_table(Editor *self, guint owner, guint64 table, guint n_fields, guint changed) {
  guint present = changed;
  for (guint i = 0; i < n_fields; i++)
    present |= (guint)(find_field(&self->file, table, i) != 0) << i;
  guint first = put_table(self, owner, n_fields, present);
  for (guint i = 0; i < n_fields; i++)
    if ((present & ~changed) >> i & 1)
      link_to_file(self, first + i, get_table(&self->file, table, i));
  return first;
}

/* A new vector of @old's tables but the one at @changed, and @extra more. Gives its first's place.
 */
static guint copy_tables(Editor *self, guint owner, Vector old, guint changed, guint extra) {
  link_next(self, owner);
  guint first = put(self, old.length + extra) + 1;
  g_array_set_size(self->front, first + old.length + extra);
  for (guint i = 0; i < old.length; i++)
    if (i != changed)
      link_to_file(self, first + i, table_at(&self->file, old, i));
  return first;
}

static void put_one_index(Editor *self, guint owner, guint32 index) {
  link_next(self, owner);
  put(self, 1);
  put(self, index);
}

static void put_graph(Editor *self, guint owner, guint64 graph, guint code) {
  Vector tensors = get_vector(&self->file, graph, GRAPH_TENSORS, 4);
  Vector steps = get_vector(&self->file, graph, GRAPH_STEPS, 4);
  guint fields =
      copy_table(self, owner, graph, GRAPH_FIELDS, 1 << GRAPH_TENSORS | 1 << GRAPH_STEPS);
  guint new_tensors =
      copy_tables(self, fields + GRAPH_TENSORS, tensors, G_MAXUINT, self->n_lists) + tensors.length;
  guint new_steps =
      copy_tables(self, fields + GRAPH_STEPS, steps, G_MAXUINT, self->n_lists) + steps.length;
  for (guint i = 0; i < self->n_lists; i++) {
    guint step = put_table(self, new_steps + i, STEP_OUTPUTS + 1, 7);
    set(self, step, code);
    put_one_index(self, step + STEP_INPUTS, self->n_tensors + i);
    put_one_index(self, step + STEP_OUTPUTS, self->lists[i]);
    link_to_file(self, new_tensors + i, table_at(&self->file, tensors, self->lists[i]));
  }
}

static void put_model(Editor *self, guint64 model, guint graph_index) {
  Vector codes = get_vector(&self->file, model, MODEL_OPERATOR_CODES, 4);
  Vector graphs = get_vector(&self->file, model, MODEL_GRAPHS, 4);
  guint root = put(self, 0);
  put(self, read_number(&self->file, 4, 4));
  guint fields = copy_table(self, root, model, MODEL_FIELDS,
                            1 << MODEL_VERSION | 1 << MODEL_OPERATOR_CODES | 1 << MODEL_GRAPHS);
  set(self, fields + MODEL_VERSION, get_number(&self->file, model, MODEL_VERSION, 4));

  guint new_codes = copy_tables(self, fields + MODEL_OPERATOR_CODES, codes, G_MAXUINT, 1);
  guint code = put_table(self, new_codes + codes.length, OPERATOR_CODE + 1,
                         1 << OPERATOR_OLD_CODE | 1 << OPERATOR_CODE);
  set(self, code + OPERATOR_OLD_CODE, CONCATENATION);
  set(self, code + OPERATOR_CODE, CONCATENATION);

  guint new_graphs = copy_tables(self, fields + MODEL_GRAPHS, graphs, graph_index, 0);
  put_graph(self, new_graphs + graph_index, table_at(&self->file, graphs, graph_index),
            codes.length);
  g_array_set_size(self->front, (self->front->len / (ALIGNMENT / 4) + 1) * (ALIGNMENT / 4));
  for (guint i = 0; i < self->links->len; i++) {
    const Link *link = &g_array_index(self->links, Link, i);
    set(self, link->place, (guint64)4 * (self->front->len - link->place) + link->target);
  }
}

/* @place has been read, so it lies in the file unless that is damaged. */
static void overwrite(Editor *self, guint64 place, guint64 value, guint width) {
  value = GUINT64_TO_LE(value);
  if (!self->file.damaged)
    memcpy(self->copy + place, &value, width);
}

/* Data that lies after the FlatBuffer is found from the file's start. 0 and 1 mean none. */
static void move_offset(Editor *self, guint64 table, guint field) {
  guint64 offset = get_number(&self->file, table, field, 8);
  if (offset > 1)
    overwrite(self, find_field(&self->file, table, field), offset + (guint64)4 * self->front->len,
              8);
}

static void rename_lists(Editor *self, guint64 step, guint field) {
  Vector indices = get_vector(&self->file, step, field, 4);
  /* No operator has more, and a damaged file could have millions in each. */
  for (guint64 i = 0; i < MIN(indices.length, NPU_MAX_MODEL_TENSORS); i++)
    for (guint list = 0; list < self->n_lists; list++)
      if (number_at(&self->file, indices, i, 4) == self->lists[list])
        overwrite(self, indices.start + 4 * i, self->n_tensors + list, 4);
}

static void edit_in_place(Editor *self, guint64 model, guint64 graph) {
  Vector buffers = get_vector(&self->file, model, MODEL_BUFFERS, 4);
  Vector steps = get_vector(&self->file, graph, GRAPH_STEPS, 4);
  for (guint i = 0; i < buffers.length; i++)
    move_offset(self, table_at(&self->file, buffers, i), BUFFER_OFFSET);
  for (guint i = 0; i < steps.length; i++) {
    guint64 step = table_at(&self->file, steps, i);
    move_offset(self, step, STEP_OPTIONS_OFFSET);
    rename_lists(self, step, STEP_INPUTS);
    rename_lists(self, step, STEP_OUTPUTS);
  }
}

GBytes *npu_tflite_copy_lists_out(GBytes *contents) {
  g_autoptr(GArray) front = g_array_new(FALSE, TRUE, sizeof(guint32));
  g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(Link));
  Editor self = {{g_bytes_get_data(contents, NULL), g_bytes_get_size(contents)},
                 .front = front,
                 .links = links};
  File *file = &self.file;
  guint64 model = read_number(file, 0, 4);
  Vector signatures = get_vector(file, model, MODEL_SIGNATURES, 4);
  guint index =
      signatures.length ? get_number(file, table_at(file, signatures, 0), SIGNATURE_GRAPH, 4) : 0;
  guint64 graph = table_at(file, get_vector(file, model, MODEL_GRAPHS, 4), index);

  find_lists(&self, model, graph);
  if (self.n_lists == 0 || file->damaged)
    return g_bytes_ref(contents);
  put_model(&self, model, index);

  gsize front_size = (gsize)4 * front->len;
  g_autofree guint8 *whole = g_malloc(front_size + file->size);
  memcpy(whole, front->data, front_size);
  self.copy = memcpy(whole + front_size, file->data, file->size);
  edit_in_place(&self, model, graph);
  return file->damaged ? g_bytes_ref(contents)
                       : g_bytes_new_take(g_steal_pointer(&whole), front_size + file->size);
}
