#include <pthread.h>
#include <string.h>

#include "runtime/decode/family.h"

/* Where two fit equally well, the earlier is suggested. */
static const NpuFamily *const built_in[] = {
    npu_yolo_families,         npu_yolox_families,         npu_yolov5_families,
    npu_nanodet_families,      npu_postprocessed_families, npu_ssd_families,
    npu_efficientdet_families, npu_detr_families,          npu_centernet_families,
    npu_movenet_families,      npu_semantic_families,      npu_vector_families,
    npu_scrfd_families,        npu_blazeface_families,     npu_finished_families,
    npu_hailo_families,        npu_described_families,     npu_landmarks_families,
    npu_db_text_families,      npu_ctc_families,           npu_picture_families,
    npu_tensors_families,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GPtrArray *families;

static GPtrArray *lock_families(void) {
  pthread_mutex_lock(&lock);
  if (families)
    return families;
  families = g_ptr_array_new();
  for (guint i = 0; i < G_N_ELEMENTS(built_in); i++) {
    for (const NpuFamily *family = built_in[i]; family->name; family++)
      g_ptr_array_add(families, (gpointer)family);
  }
  return families;
}

static gboolean has_name(gconstpointer family, gconstpointer name) {
  return strcmp(((const NpuFamily *)family)->name, name) == 0;
}

const NpuFamily **npu_families_list(void) {
  GPtrArray *copy = g_ptr_array_copy(lock_families(), NULL, NULL);
  pthread_mutex_unlock(&lock);
  g_ptr_array_add(copy, NULL);
  return (const NpuFamily **)g_ptr_array_free(copy, FALSE);
}

const NpuFamily *npu_family_find(const gchar *name) {
  GPtrArray *all = lock_families();
  guint index;
  gboolean found = name && g_ptr_array_find_with_equal_func(all, name, has_name, &index);
  const NpuFamily *family = found ? all->pdata[index] : NULL;
  pthread_mutex_unlock(&lock);
  return family;
}

gboolean npu_family_add(const NpuFamily *family) {
  GPtrArray *all = lock_families();
  gboolean taken = g_ptr_array_find_with_equal_func(all, family->name, has_name, NULL);
  if (!taken)
    g_ptr_array_add(all, (gpointer)family);
  pthread_mutex_unlock(&lock);
  return !taken;
}

const gchar **npu_decoder_list_types(void) {
  g_autofree const NpuFamily **all = npu_families_list();
  GPtrArray *names = g_ptr_array_new();
  for (const NpuFamily **family = all; *family; family++)
    g_ptr_array_add(names, (gpointer)(*family)->name);
  g_ptr_array_add(names, NULL);
  return (const gchar **)g_ptr_array_free(names, FALSE);
}

NpuDecodeLimits npu_decoder_get_default_limits(const gchar *type) {
  const NpuFamily *family = npu_family_find(type);
  return family && family->defaults ? *family->defaults : (NpuDecodeLimits){0.3f, 0.45f, 100};
}
