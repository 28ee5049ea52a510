#include "tests/boards/standin.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>

/* A picture that was scaled by other code differs by this much at most, on average. */
#define INPUT_TOLERANCE 3

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GHashTable *models, *handles;

static void read_tensor(GKeyFile *keys, const gchar *group, StandinTensor *tensor) {
  gsize rank;
  g_autofree gint *sizes = g_key_file_get_integer_list(keys, group, "shape", &rank, NULL);
  g_autofree gchar *path = g_key_file_get_string(keys, group, "values", NULL);
  gchar *values = NULL;

  tensor->group = g_strdup(group);
  tensor->name = strchr(tensor->group, ' ') + 1;
  tensor->count = 1;
  for (; tensor->rank < rank; tensor->rank++)
    tensor->count *= tensor->sizes[tensor->rank] = sizes[tensor->rank];
  tensor->scale = (gfloat)g_key_file_get_double(keys, group, "scale", NULL);
  tensor->zero_point = g_key_file_get_integer(keys, group, "zero_point", NULL);
  require(!path || g_file_get_contents(path, &values, NULL, NULL), "the values must be readable");
  tensor->values = (gfloat *)values;
}

static StandinModel *read_model(const gchar *path) {
  g_autoptr(GKeyFile) keys = g_key_file_new();

  if (!g_key_file_load_from_file(keys, path, G_KEY_FILE_NONE, NULL))
    return NULL;
  StandinModel *model = g_new0(StandinModel, 1);
  g_auto(GStrv) groups = g_key_file_get_groups(keys, NULL);
  for (gchar **group = groups; *group; group++) {
    gboolean is_output = g_str_has_prefix(*group, "output ");

    if (is_output || g_str_has_prefix(*group, "input "))
      read_tensor(keys, *group, &model->tensors[is_output][model->n_tensors[is_output]++]);
  }
  model->keys = g_steal_pointer(&keys);
  return model;
}

const StandinModel *standin_find_model(gconstpointer bytes, gsize size) {
  g_autofree gchar *sum = g_compute_checksum_for_data(G_CHECKSUM_SHA256, bytes, size);
  g_autofree gchar *path = g_strdup_printf("%s/%s.ini", g_getenv("STANDIN_MODELS"), sum);

  pthread_mutex_lock(&lock);
  if (!models)
    models = g_hash_table_new(g_str_hash, g_str_equal);
  StandinModel *model = g_hash_table_lookup(models, sum);
  if (!model && (model = read_model(path)))
    g_hash_table_insert(models, g_steal_pointer(&sum), model);
  pthread_mutex_unlock(&lock);
  return model;
}

gint standin_get_number(const StandinModel *model, const gchar *group, const gchar *key) {
  return g_key_file_get_integer(model->keys, group, key, NULL);
}

/* Each 16x16 cell is a box, which scores for each colour its mean less those of the other two. */
static void detect(const gfloat *picture, gfloat gain, gfloat head[7][16]) {
  for (guint cell = 0; cell < 16; cell++) {
    guint left = cell % 4 * 16, top = cell / 4 * 16;
    gfloat means[3] = {0};

    for (guint i = 0; i < 16 * 16 * 3; i++)
      means[i % 3] += picture[((top + i / 48) * 64 + left) * 3 + i % 48] * gain / 256;
    head[0][cell] = (gfloat)left + 8;
    head[1][cell] = (gfloat)top + 8;
    head[2][cell] = head[3][cell] = 16;
    for (guint i = 0; i < 3; i++)
      head[4 + i][cell] = MAX(means[i] - means[(i + 1) % 3] - means[(i + 2) % 3], 0);
  }
}

gfloat *standin_compute(const StandinModel *model, const gfloat *input, guint index) {
  const StandinTensor *expected = &model->tensors[0][0], *output = &model->tensors[1][index];
  gfloat *values = g_new0(gfloat, output->count);
  gdouble difference = 0;

  for (gsize i = 0; expected->values && i < expected->count; i++)
    difference += fabsf(input[i] - expected->values[i]);
  if (difference > INPUT_TOLERANCE * (gdouble)expected->count)
    return values;
  if (output->values)
    memcpy(values, output->values, output->count * sizeof *values);
  else if (g_key_file_has_key(model->keys, "model", "compute", NULL))
    detect(input, 1.f / (gfloat)MAX(standin_get_number(model, "model", "std"), 1),
           (gfloat(*)[16])values);
  return values;
}

gint standin_quantise(const StandinTensor *tensor, gfloat value, gint lowest, gint highest) {
  glong code = lrintf(value / tensor->scale) + tensor->zero_point;

  return (gint)CLAMP(code, lowest, highest);
}

gint standin_get_fault(const gchar *call) {
  static gint n_calls;
  const gchar *fault = g_getenv("STANDIN_FAULT");
  g_auto(GStrv) fields = g_strsplit(fault ? fault : "", ":", 4);

  if (g_strv_length(fields) != 4 || !g_str_equal(fields[0], call))
    return 0;
  gint64 past = g_atomic_int_add(&n_calls, 1) - g_ascii_strtoll(fields[2], NULL, 10);
  if (past < 0 || past >= g_ascii_strtoll(fields[3], NULL, 10))
    return 0;
  return g_str_equal(fields[1], "hang") ? STANDIN_HANG : (gint)g_ascii_strtoll(fields[1], NULL, 10);
}

gint standin_get_setting(const gchar *variable, gint otherwise) {
  const gchar *text = g_getenv(variable);

  return text ? (gint)g_ascii_strtoll(text, NULL, 10) : otherwise;
}

void standin_log(const gchar *format, ...) {
  const gchar *path = g_getenv("STANDIN_LOG");
  FILE *log = path ? fopen(path, "ae") : NULL;
  va_list arguments;

  if (!log)
    return;
  va_start(arguments, format);
  g_autofree gchar *line = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  fprintf(log, "%s\n", line);
  fclose(log);
}

gpointer standin_new_handle(const gchar *kind, gsize size) {
  gpointer handle = g_malloc0(size);

  pthread_mutex_lock(&lock);
  if (!handles)
    handles = g_hash_table_new(NULL, NULL);
  g_hash_table_insert(handles, handle, (gpointer)kind);
  pthread_mutex_unlock(&lock);
  standin_log("new %s", kind);
  return handle;
}

gboolean standin_is_live(gconstpointer handle, const gchar *kind) {
  pthread_mutex_lock(&lock);
  gboolean live = handles && g_strcmp0(g_hash_table_lookup(handles, handle), kind) == 0;
  pthread_mutex_unlock(&lock);
  return live;
}

void standin_release(gpointer handle) {
  pthread_mutex_lock(&lock);
  standin_log("released %s", (const gchar *)g_hash_table_lookup(handles, handle));
  g_hash_table_insert(handles, handle, NULL);
  pthread_mutex_unlock(&lock);
}
