/* A TFLite file's tables, read within its bounds. */
#pragma once

#include <glib.h>
#include <string.h>

#define IDENTIFIER "TFL3"

/* Field numbers, from TFLite's schema. */
enum {
  MODEL_VERSION = 0,
  MODEL_OPERATOR_CODES = 1,
  MODEL_GRAPHS = 2,
  MODEL_BUFFERS = 4,
  MODEL_SIGNATURES = 7,
  MODEL_FIELDS = 10,
  OPERATOR_OLD_CODE = 0,
  OPERATOR_CUSTOM_NAME = 1,
  OPERATOR_CODE = 3,
  STEP_CODE = 0, /* a step is what the schema calls an Operator */
  STEP_INPUTS = 1,
  STEP_OUTPUTS = 2,
  STEP_OPTIONS_OFFSET = 9,
  BUFFER_OFFSET = 1,
  SIGNATURE_INPUTS = 0,
  SIGNATURE_OUTPUTS = 1,
  SIGNATURE_GRAPH = 4,
  ALIAS_NAME = 0,
  ALIAS_TENSOR = 1,
  GRAPH_TENSORS = 0,
  GRAPH_INPUTS = 1,
  GRAPH_OUTPUTS = 2,
  GRAPH_STEPS = 3,
  GRAPH_FIELDS = 5, /* up to its name */
  TENSOR_SHAPE = 0,
  TENSOR_TYPE = 1,
  TENSOR_NAME = 3,
  TENSOR_QUANT = 4,
  TENSOR_FREE_SHAPE = 7,
  TENSOR_HAS_RANK = 8,
  QUANT_SCALES = 2,
  QUANT_ZERO_POINTS = 3,
  QUANT_AXIS = 6,
};

/* A FlatBuffer. A table is its place in the file, or 0 if it is absent. A read out of bounds gives
 * zero and marks the file as damaged. */
typedef struct {
  const guint8 *data;
  gsize size;
  gboolean damaged;
} File;

typedef struct {
  guint64 start;
  guint length;
} Vector;

static inline guint64 read_number(File *file, guint64 place, guint width) {
  guint64 value = 0;
  if (place > file->size || width > file->size - place)
    file->damaged = TRUE;
  else
    memcpy(&value, file->data + place, width);
  return GUINT64_FROM_LE(value);
}

static inline guint64 find_field(File *file, guint64 table, guint field) {
  if (!table)
    return 0;
  guint64 index = table - (gint32)read_number(file, table, 4), entry = 4 + 2 * field;
  guint64 offset = entry < read_number(file, index, 2) ? read_number(file, index + entry, 2) : 0;
  return offset ? table + offset : 0;
}

static inline guint64 get_number(File *file, guint64 table, guint field, guint width) {
  guint64 place = find_field(file, table, field);
  return place ? read_number(file, place, width) : 0;
}

static inline guint64 get_table(File *file, guint64 table, guint field) {
  guint64 place = find_field(file, table, field);
  return place ? place + read_number(file, place, 4) : 0;
}

static inline Vector get_vector(File *file, guint64 table, guint field, guint width) {
  guint64 place = get_table(file, table, field);
  guint64 length = place ? read_number(file, place, 4) : 0;
  file->damaged |= place + 4 + length * width > file->size;
  return (Vector){place + 4, file->damaged ? 0 : (guint)length};
}

static inline guint64 number_at(File *file, Vector vector, guint64 index, guint width) {
  file->damaged |= index >= vector.length;
  return file->damaged ? 0 : read_number(file, vector.start + index * width, width);
}

static inline guint64 table_at(File *file, Vector vector, guint64 index) {
  guint64 offset = number_at(file, vector, index, 4);
  return offset ? vector.start + index * 4 + offset : 0;
}

/* Whether the model has an operator that picks some of many values, such as suppression. */
static inline gboolean selects_rows(File *file, guint64 model) {
  enum {
    WHERE = 109,
    NON_MAX_SUPPRESSION_V4 = 120,
    NON_MAX_SUPPRESSION_V5 = 121
  };
  Vector codes = get_vector(file, model, MODEL_OPERATOR_CODES, 4);
  for (guint i = 0; i < codes.length; i++) {
    guint64 code = get_number(file, table_at(file, codes, i), OPERATOR_OLD_CODE, 1);
    if (code == WHERE || code == NON_MAX_SUPPRESSION_V4 || code == NON_MAX_SUPPRESSION_V5)
      return TRUE;
  }
  return FALSE;
}
