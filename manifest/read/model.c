/* Finds and opens the model that a section names. */
#include "manifest/read/model.h"

#include "manifest/fetch.h"

const gchar *const npu_download_keys[] = {"url", "sha256", NULL};

static const gchar *read_checksum(const NpuNode *node) {
  const gchar *text = NULL;

  if (!node || !npu_node_text(node, &text))
    return NULL;
  if (strlen(text) != 64 || strspn(text, "0123456789abcdefABCDEF") != 64) {
    npu_node_fail(node, "must be 64 hexadecimal digits\nhint: \"sha256sum FILE\" prints them");
    return NULL;
  }
  return npu_arena_take(node->document->arena, g_ascii_strdown(text, -1));
}

static gboolean download(const NpuNode *section, const NpuNode *url, const gchar **path) {
  const gchar *checksum = read_checksum(npu_node_require(section, "sha256", "CHECKSUM"));
  const gchar *address = NULL;
  GError *error = NULL;

  if (npu_node_get(section, "path"))
    return npu_node_fail(url, "and \"path\" both name the model\nhint: keep one of the two");
  /* A manifest that is already at fault is not worth the wait. */
  if (!npu_node_text(url, &address) || !checksum || url->document->n_faults > 0)
    return FALSE;
  *path =
      npu_arena_take(url->document->arena, npu_fetch(address, checksum, NPU_FETCH_LIMITS, &error));
  if (*path)
    npu_node_list_file(url, *path);
  return npu_reader_accept(*path != NULL, url, &error);
}

static gboolean locate(const NpuNode *section, const gchar **path) {
  const NpuNode *url = npu_node_get(section, "url");
  const NpuNode *file = npu_node_get(section, "path");
  const NpuNode *sha256 = npu_node_get(section, "sha256");
  g_autofree gchar *found = NULL;
  const gchar *checksum;

  if (url && url->document->trust == NPU_TRUST_PACKED)
    return npu_node_fail(url, "asks for a download, but a pack may name only its own files\n"
                              "hint: \"gst-npu pack\" puts the model into the pack");
  if (url && url->document->stand_ins)
    return npu_node_file(url, path);
  if (url)
    return download(section, url, path);
  if (file && file->text && strstr(file->text, "://"))
    return npu_node_fail(file, "is an address\nhint: use \"url\", with \"sha256\"");
  if (file && !npu_node_file(file, path))
    return FALSE;
  if (sha256 && !file)
    return npu_node_fail(sha256, "has no file to check\nhint: add \"url\" or \"path\"");
  checksum = read_checksum(sha256);
  found = checksum ? npu_file_sha256(*path) : NULL;
  if (found && !g_str_equal(found, checksum))
    return npu_node_fail(sha256, "is not that of %s, which has %s", *path, found);
  return TRUE;
}

/* Why no engine can be asked about @path, or NULL. */
static const gchar *find_obstacle(const gchar *path) {
  if (!path)
    return "no model file is named";
  if (!g_file_test(path, G_FILE_TEST_EXISTS))
    return "the model file is absent";
  if (g_str_has_suffix(path, ".elf") || g_str_has_suffix(path, ".so"))
    return "the model is a program for a board";
  return NULL;
}

static gboolean refuse_missing(const NpuNode *section, const gchar *path) {
  const NpuNode *file = npu_node_require(section, "path", "model.onnx");
  GError *error = NULL;

  if (!file || !path)
    return FALSE;
  if (g_file_test(path, G_FILE_TEST_EXISTS))
    return npu_node_fail(file, "is a board's program, which does not describe itself\n"
                               "hint: give a dtype and a shape for each input and output");
  g_set_error(&error, NPU_ERROR, NPU_ERROR_NOT_FOUND, "there is no model file %s\nhint: %s", path,
              strchr(path, '\\') ? "separate folders with \"/\""
                                 : "a path starts from the manifest's folder");
  return npu_reader_accept(FALSE, file, &error);
}

/* The option that the runtime's refusal names, or NULL. */
static const NpuNode *blame_option(const NpuModelSection *self, const GError *error) {
  for (guint i = 0; i < self->payload.options_len; i++) {
    if (strstr(error->message, "option") && strstr(error->message, self->payload.options[i].key))
      return npu_node_get(self->node, "options")->items[i];
  }
  return NULL;
}

/* The key that the runtime's refusal is about. */
static const NpuNode *blame(const NpuModelSection *self, const GError *error) {
  const SimaPluginProcessMlaStagePayload *payload = &self->payload;
  gboolean absent = error->code == NPU_ERROR_NOT_FOUND || error->code == NPU_ERROR_UNSUPPORTED;
  const NpuNode *option = blame_option(self, error);

  if (option)
    return option;
  if (absent && payload->device && strstr(error->message, "device"))
    return npu_node_get(self->node, "device");
  if (absent && payload->engine)
    return npu_node_get(self->node, "engine");
  return npu_node_place(self->node, npu_node_get(self->node, "url") ? "url" : "path");
}

static const gchar *lower(NpuDocument *document, const gchar *text) {
  return text ? npu_arena_take(document->arena, g_ascii_strdown(text, -1)) : NULL;
}

static NpuModel *open_model(const NpuEngine *engine,
                            const SimaPluginProcessMlaStagePayload *payload, GError **error) {
  NpuEngineConfig config = {payload->model_path, payload->device, payload->options,
                            payload->options_len};

  return engine && engine->open_original
             ? engine->open_original(&config, error)
             : npu_model_new_for_config(payload->engine, &config, error);
}

gboolean npu_model_section_read(NpuModelSection *self, const NpuNode *node,
                                const gchar *likely_engine) {
  SimaPluginProcessMlaStagePayload *payload = &self->payload;
  const NpuNode *options = npu_node_get(node, "options");

  self->node = node;
  if (!npu_read_fields(node, npu_mla_fields, payload) ||
      !npu_read_state(npu_node_get(node, "state"), payload))
    return FALSE;
  payload->engine = lower(node->document, payload->engine);
  payload->device = lower(node->document, payload->device);
  /* With no model to open, nothing else would look at the name. */
  if (payload->engine && payload->engine[strspn(payload->engine, G_CSET_a_2_z G_CSET_DIGITS "-_")])
    return npu_node_fail(
        npu_node_get(node, "engine"),
        "is \"%s\", but an engine's name has only letters, digits, \"-\" and \"_\"\n"
        "hint: \"gst-npu devices\" lists the engines",
        payload->engine);
  if (!locate(node, &payload->model_path))
    return FALSE;
  /* An engine that is absent is reported below, unless the contract is taken as written. */
  if (payload->engine)
    self->engine = npu_engine_find(payload->engine, NULL, NULL);
  else if (options && payload->model_path)
    self->engine = npu_engine_recognise(payload->model_path);
  if (options && !self->engine && !payload->engine && likely_engine)
    self->engine = npu_engine_find(likely_engine, NULL, NULL);
  return !options || npu_read_options(options, self->engine, payload);
}

gboolean npu_model_section_open(NpuModelSection *self, NpuReader *reader, const NpuNode *node,
                                const gchar *id, gboolean is_whole) {
  SimaPluginProcessMlaStagePayload *payload = &self->payload;
  g_autoptr(GError) error = NULL;
  const gchar *obstacle;

  if (!npu_model_section_read(self, node, NULL))
    return FALSE;

  const NpuEngine *engine = self->engine;
  self->emulated = engine && engine->open_original;
  obstacle = !payload->model_path && engine && engine->flags & NPU_ENGINE_NEEDS_NO_FILE
                 ? NULL
                 : find_obstacle(payload->model_path);
  if (obstacle && !is_whole)
    return refuse_missing(node, payload->model_path);
  if (obstacle) {
    npu_builder_note(reader->builder, id, "%s, so the contract is taken as written", obstacle);
    return TRUE;
  }
  self->model = open_model(engine, payload, &error);
  self->elsewhere = !self->model && reader->source.any_device &&
                    g_error_matches(error, NPU_ERROR, NPU_ERROR_NOT_FOUND);
  if (self->elsewhere)
    self->model = npu_model_new(payload->model_path, payload->engine, NULL, NULL, 0, NULL);
  if (!self->model)
    return npu_node_fail_error(blame(self, error), error);
  npu_builder_note(reader->builder, id, "runs on the engine %s, device %s",
                   npu_model_get_engine(self->model), npu_model_get_device(self->model));
  return TRUE;
}

void npu_model_section_clear(NpuModelSection *self) {
  g_clear_pointer(&self->model, npu_model_unref);
}

gboolean npu_model_section_verify(const NpuModelSection *self, NpuReader *reader) {
  const NpuStageTable *table = npu_builder_get_table(reader->builder);
  g_autoptr(NpuModel) model = NULL;
  GError *error = NULL;
  const NpuNode *option;

  if (!self->model || self->elsewhere)
    return TRUE;
  model = npu_model_new_for_stage(&table->stages[table->stages_len - 1], &error);
  option = error ? blame_option(self, error) : NULL;
  return npu_reader_accept(model != NULL, option ? option : self->node, &error);
}
