#include "tools/pack/index-write.h"

#include <json-glib/json-glib.h>

#include "manifest/pack/index.h"
#include "runtime/tensor/tensor.h"

static JsonArray *add_list(JsonObject *object, const gchar *key) {
  JsonArray *list = json_array_new();

  json_object_set_array_member(object, key, list);
  return list;
}

static JsonObject *add_item(JsonArray *list, const gchar *name) {
  JsonObject *object = json_object_new();

  json_array_add_object_element(list, object);
  json_object_set_string_member(object, "name", name);
  return object;
}

static JsonObject *add_object(JsonObject *parent, const gchar *key) {
  JsonObject *object = json_object_new();

  json_object_set_object_member(parent, key, object);
  return object;
}

static void add_devices(JsonObject *object, const gchar *const *devices) {
  JsonArray *list = add_list(object, "devices");

  for (; devices && *devices; devices++)
    json_array_add_string_element(list, *devices);
}

static void add_tensor(JsonArray *list, const NpuPackTensor *tensor) {
  JsonObject *object = add_item(list, tensor->name);

  json_object_set_string_member(object, "direction",
                                tensor->direction == NPU_INPUT ? "input" : "output");
  json_object_set_string_member(object, "dtype", npu_dtype_name(tensor->dtype));
  json_object_set_int_member(object, "size", (gint64)tensor->nbytes);

  JsonArray *shape = add_list(object, "shape");
  for (guint i = 0; i < tensor->rank; i++)
    json_array_add_int_element(shape, tensor->sizes[i]);
}

static void add_section(JsonArray *list, const NpuPackSection *section) {
  JsonObject *object = add_item(list, section->name);

  json_object_set_string_member(object, "type", npu_section_type_names[section->type]);
  json_object_set_string_member(object, "file", section->file);
  json_object_set_int_member(object, "size", (gint64)section->size);
  json_object_set_string_member(object, "sha256", section->sha256);
  add_devices(object, section->devices);

  JsonArray *tensors = add_list(object, "tensors");
  for (guint i = 0; section->tensors && section->tensors[i]; i++)
    add_tensor(tensors, section->tensors[i]);
}

static void add_llm(JsonObject *object, const NpuPackLlm *llm) {
  json_object_set_int_member(object, "max_batch_size", llm->max_batch_size);
  json_object_set_int_member(object, "max_seq_len", llm->max_seq_len);

  JsonObject *cache = add_object(object, "kv_cache");
  json_object_set_string_member(cache, "dtype", npu_dtype_name(llm->cache_dtype));
  json_object_set_int_member(cache, "layers", llm->cache_layers);
  json_object_set_int_member(cache, "heads", llm->cache_heads);
  json_object_set_int_member(cache, "head_size", llm->cache_head_size);
  json_object_set_int_member(cache, "size", (gint64)llm->cache_bytes);
}

static void add_model(JsonArray *list, const NpuPackModel *model) {
  JsonObject *object = add_item(list, model->name);

  json_object_set_string_member(object, "type", model->llm ? "llm" : "cnn");
  json_object_set_string_member(object, "architecture", model->architecture);
  json_object_set_string_member(object, "engine", model->engine);
  json_object_set_string_member(object, "core_mode", npu_core_mode_names[model->core_mode]);
  add_devices(object, model->devices);
  if (model->llm)
    add_llm(add_object(object, "llm"), model->llm);

  JsonArray *sections = add_list(object, "sections");
  for (guint i = 0; model->sections[i]; i++)
    add_section(sections, model->sections[i]);
}

gchar *npu_pack_index_print(const gchar *name, const NpuPackModel *const *models) {
  g_autoptr(JsonObject) root = json_object_new();
  g_autoptr(JsonNode) node = json_node_init_object(json_node_alloc(), root);

  json_object_set_string_member(root, "format", "gst-npu-pack");
  json_object_set_int_member(root, "version", NPU_PACK_VERSION);
  json_object_set_string_member(root, "name", name);

  JsonArray *list = add_list(root, "models");
  for (; *models; models++)
    add_model(list, *models);
  return json_to_string(node, TRUE);
}
