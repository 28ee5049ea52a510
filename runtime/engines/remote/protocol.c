#include "remote/protocol.h"

#include "common/makers.h"

/* Reads a tensor's type and shape. No size is below @least. */
static gboolean read_desc(JsonObject *tensor, gint64 least, sima_ev_tensor_desc *desc,
                          GError **error) {
  const gchar *type = remote_json_get_text(tensor, "datatype");
  JsonArray *shape = remote_json_get_array(tensor, "shape");
  gint64 sizes[SIMA_EV_MAX_RANK] = {0};
  if (!type || !shape)
    return npu_fail(error, NPU_ERROR_ENGINE, "it lacks a datatype or a shape");
  desc->dtype = remote_dtype_from_name(type);
  if (desc->dtype == SIMA_EV_DTYPE_INVALID)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED, "the datatype %s is not supported", type);
  guint rank = json_array_get_length(shape);
  for (guint i = 0; i < MIN(rank, SIMA_EV_MAX_RANK); i++)
    if (!remote_json_as_int(json_array_get_element(shape, i), &sizes[i]) || sizes[i] < least)
      return npu_fail(error, NPU_ERROR_ENGINE, "axis %u of its shape is not a size", i);
  return npu_tensor_set_shape(desc, rank, sizes, error);
}

static gboolean is_printable(const gchar *text) {
  if (!*text || !g_utf8_validate(text, -1, NULL))
    return FALSE;
  while (*text && !g_unichar_iscntrl(g_utf8_get_char(text)))
    text = g_utf8_next_char(text);
  return !*text;
}

static JsonObject *get_tensor(JsonArray *list, guint index, const gchar **name, GError **error) {
  JsonObject *tensor = remote_json_as_object(json_array_get_element(list, index));
  *name = tensor ? remote_json_get_text(tensor, "name") : NULL;
  if (*name && is_printable(*name))
    return tensor;
  g_set_error(error, NPU_ERROR, NPU_ERROR_ENGINE, "tensor %u has no printable name", index);
  return NULL;
}

static JsonArray *get_tensors(JsonObject *root, NpuDirection side, GError **error) {
  const gchar *key = side == NPU_INPUT ? "inputs" : "outputs";
  JsonArray *list = remote_json_get_array(root, key);
  guint count = list ? json_array_get_length(list) : 0;
  if (count > 0 && count <= NPU_MAX_MODEL_TENSORS)
    return list;
  const gchar *said = remote_json_get_text(root, "error");
  g_set_error(error, NPU_ERROR, NPU_ERROR_ENGINE, "the reply lists %u %s, not 1 to %d%s%s", count,
              key, NPU_MAX_MODEL_TENSORS, said ? ", and says: " : "", said ? said : "");
  return NULL;
}

static gboolean blame(NpuDirection side, const gchar *name, GError **error) {
  g_prefix_error(error, "%s \"%s\": ", npu_maker_name_side(side), name);
  return FALSE;
}

static gboolean describe_side(JsonObject *root, NpuDirection side, NpuModelInfo *info,
                              GError **error) {
  JsonArray *list = get_tensors(root, side, error);
  for (guint i = 0; list && i < json_array_get_length(list); i++) {
    NpuEngineTensor tensor = {NULL};
    JsonObject *entry = get_tensor(list, i, &tensor.name, error);
    if (!entry)
      return FALSE;
    if (npu_model_info_find(info, side, tensor.name) >= 0)
      return npu_fail(error, NPU_ERROR_ENGINE, "\"%s\" is listed twice", tensor.name);
    if (!read_desc(entry, NPU_FREE_SIZE, &tensor.desc, error))
      return blame(side, tensor.name, error);
    npu_model_info_add_tensor(info, side, &tensor);
  }
  return list != NULL;
}

gboolean remote_read_metadata(const RemoteReply *reply, NpuModelInfo *info, GError **error) {
  JsonObject *root = json_node_get_object(reply->root);
  return describe_side(root, NPU_INPUT, info, error) &&
         describe_side(root, NPU_OUTPUT, info, error);
}

static void start_tensor(GString *out, guint index, const gchar *name) {
  g_autoptr(JsonNode) node = json_node_init_string(json_node_alloc(), name);
  g_autofree gchar *quoted = json_to_string(node, FALSE);
  g_string_append_printf(out, "%s{\"name\":%s", index > 0 ? "," : "", quoted);
}

/* The tensor, with the storage of its values alone: a caller's may be larger. */
static sima_ev_tensor_desc trim(const sima_ev_tensor_desc *desc) {
  sima_ev_tensor_desc exact = *desc;
  npu_tensor_set_shape(&exact, desc->logical.rank, desc->logical.sizes, NULL);
  return exact;
}

static gboolean write_input(GString *out, const sima_ev_tensor_desc *desc, gboolean json,
                            GError **error) {
  g_string_append_printf(out, ",\"datatype\":\"%s\",\"shape\":[",
                         remote_dtype_get_name(desc->dtype));
  for (guint i = 0; i < desc->logical.rank; i++)
    g_string_append_printf(out, "%s%" G_GINT64_FORMAT, i ? "," : "", desc->logical.sizes[i]);
  if (json) {
    g_string_append(out, "],\"data\":");
    return remote_values_write(out, desc, error);
  }
  g_string_append_printf(out, "],\"parameters\":{\"binary_data_size\":%" G_GUINT64_FORMAT "}",
                         desc->storage.nbytes);
  return TRUE;
}

gboolean remote_write_request(RemoteBody *body, const NpuEngineRequest *request, gboolean json,
                              GError **error) {
  GString *out = g_string_assign(body->bytes, "{\"inputs\":[");
  for (guint i = 0; i < request->n_inputs; i++) {
    sima_ev_tensor_desc input = trim(&request->inputs[i].desc);
    start_tensor(out, i, request->inputs[i].name);
    if (!write_input(out, &input, json, error))
      return blame(NPU_INPUT, request->inputs[i].name, error);
    g_string_append_c(out, '}');
  }
  g_string_append(out, "],\"outputs\":[");
  for (guint i = 0; i < request->n_outputs; i++) {
    start_tensor(out, i, request->outputs[i].name);
    g_string_append(out, json ? "}" : ",\"parameters\":{\"binary_data\":true}}");
  }
  body->json_size = g_string_append(out, "]}")->len;
  for (guint i = 0; !json && i < request->n_inputs; i++) {
    sima_ev_tensor_desc input = trim(&request->inputs[i].desc);
    if (input.storage.nbytes > 0)
      g_string_append_len(out, (const gchar *)npu_tensor_data(&input),
                          (gssize)input.storage.nbytes);
  }
  return TRUE;
}

typedef struct {
  RemoteReply *reply;
  const NpuEngineRequest *request;
  sima_ev_tensor_desc *made; /* for each wanted output; with no type until it is found */
  gsize offset;              /* of the next raw tensor */
} Result;

static gboolean check_fit(const sima_ev_tensor_desc *made, const sima_ev_tensor_desc *wanted,
                          GError **error) {
  const sima_ev_strided_desc *shape = &made->logical;
  if (!wanted->storage.addr ||
      (made->dtype == wanted->dtype && shape->rank == wanted->logical.rank &&
       memcmp(shape->sizes, wanted->logical.sizes, shape->rank * sizeof *shape->sizes) == 0))
    return TRUE;
  g_autofree gchar *is = npu_tensor_describe(made), *should = npu_tensor_describe(wanted);
  return npu_fail(error, NPU_ERROR_ENGINE, "it came as %s, not %s", is, should);
}

static gboolean read_data(Result *self, JsonObject *tensor, guint index, GError **error) {
  RemoteValues *values = remote_reply_get_data(self->reply, tensor);
  if (!values)
    return npu_fail(error, NPU_ERROR_ENGINE, "it has neither a list of data nor a binary size");
  if (!remote_values_finish(values, &self->made[index], error))
    return FALSE;
  self->made[index].storage.addr = (guintptr)values->bytes->str;
  return TRUE;
}

static gboolean read_output(Result *self, JsonObject *tensor, const gchar *name, GError **error) {
  JsonObject *parameters = remote_json_as_object(json_object_get_member(tensor, "parameters"));
  JsonNode *binary = parameters ? json_object_get_member(parameters, "binary_data_size") : NULL;
  const gchar *bytes = self->reply->raw->str + self->offset;
  gsize left = self->reply->raw->len - self->offset;
  gint64 size = 0;
  if (binary && (!remote_json_as_int(binary, &size) || (guint64)size > left))
    return npu_fail(error, NPU_ERROR_ENGINE,
                    "its binary size is not a number up to the %zu bytes that are left", left);
  self->offset += size;

  gint index = npu_maker_find_binding(self->request->outputs, self->request->n_outputs, name);
  if (index < 0)
    return TRUE;
  sima_ev_tensor_desc *made = &self->made[index];
  if (made->dtype != SIMA_EV_DTYPE_INVALID)
    return npu_fail(error, NPU_ERROR_ENGINE, "it is listed twice");
  if (!read_desc(tensor, 0, made, error) ||
      !check_fit(made, &self->request->outputs[index].desc, error))
    return FALSE;
  if (!binary)
    return read_data(self, tensor, index, error);
  made->storage.addr = (guintptr)bytes;
  return made->storage.nbytes == (guint64)size ||
         npu_fail(error, NPU_ERROR_ENGINE,
                  "it has %" G_GINT64_FORMAT " bytes, but its shape takes %" G_GUINT64_FORMAT, size,
                  made->storage.nbytes);
}

static gboolean read_outputs(Result *self, GError **error) {
  const RemoteReply *reply = self->reply;
  JsonArray *list = get_tensors(json_node_get_object(reply->root), NPU_OUTPUT, error);
  if (!list)
    return FALSE;
  for (guint i = 0; i < json_array_get_length(list); i++) {
    const gchar *name;
    JsonObject *tensor = get_tensor(list, i, &name, error);
    if (!tensor)
      return FALSE;
    if (!read_output(self, tensor, name, error))
      return blame(NPU_OUTPUT, name, error);
  }
  for (guint i = 0; i < self->request->n_outputs; i++)
    if (self->made[i].dtype == SIMA_EV_DTYPE_INVALID)
      return npu_fail(error, NPU_ERROR_ENGINE, "the reply lacks the output \"%s\"",
                      self->request->outputs[i].name);
  return self->offset == reply->raw->len ||
         npu_fail(error, NPU_ERROR_ENGINE, "the reply has %zu bytes after its last tensor",
                  reply->raw->len - self->offset);
}

gboolean remote_read_result(RemoteReply *reply, const NpuEngineRequest *request, GError **error) {
  Result result = {reply, request, g_new0(sima_ev_tensor_desc, request->n_outputs + 1)};
  gboolean ok = read_outputs(&result, error);
  for (guint i = 0; ok && i < request->n_outputs; i++)
    ok = npu_maker_hand_over(request, i, &result.made[i], error);
  g_free(result.made);
  return ok;
}
