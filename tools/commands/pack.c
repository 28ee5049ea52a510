/* gst-npu pack: makes, lists, verifies and unpacks packs. */
#include "manifest/pack/contents.h"
#include "manifest/pack/index.h"
#include "manifest/yaml/text.h"
#include "runtime/secrets/secrets.h"
#include "runtime/tensor/tensor.h"
#include "tools/cli.h"
#include "tools/media/claims.h"
#include "tools/media/outfile.h"
#include "tools/pack/draft.h"

#define U64 "%" G_GUINT64_FORMAT

static gchar *output, *name, **settings;
static gboolean any_device, list, verify, unpack;

static const GOptionEntry options[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
     "The pack to make, or the folder to unpack into", "FILE"},
    {"name", 0, 0, G_OPTION_ARG_FILENAME, &name, "The pack's name (default: its first model's)",
     "NAME"},
    {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &settings,
     "State architecture, devices, engine, core-mode, max-batch-size or max-seq-len, or add a file "
     "as labels or data; may be repeated",
     "[MODEL.]KEY=VALUE"},
    {"any-device", 0, 0, G_OPTION_ARG_NONE, &any_device,
     "Let manifests name devices that this machine lacks", NULL},
    {"list", 0, 0, G_OPTION_ARG_NONE, &list, "Print a pack's models and sections", NULL},
    {"verify", 0, 0, G_OPTION_ARG_NONE, &verify, "Check every section of a pack", NULL},
    {"unpack", 0, 0, G_OPTION_ARG_NONE, &unpack, "Write a pack's files into a new folder", NULL},
    {NULL},
};

static gboolean write_bytes(gpointer file, gconstpointer data, gsize size, GError **error) {
  return outfile_write(file, data, size, error);
}

static gboolean make(gchar **paths, GError **error) {
  g_autoptr(NpuPackDraft) draft = npu_pack_draft_new();
  g_autoptr(GHashTable) claims = file_claims_new();
  GPtrArray *sources = npu_pack_draft_get_sources(draft);

  if (any_device)
    npu_pack_draft_allow_any_device(draft);
  for (guint i = 0; paths[i]; i++) {
    if (!npu_pack_draft_add(draft, paths[i], error))
      return FALSE;
  }
  for (guint i = 0; settings && settings[i]; i++) {
    if (!npu_pack_draft_set(draft, settings[i], error))
      return FALSE;
  }
  for (guint i = 0; i < sources->len; i++)
    file_claims_add(claims, sources->pdata[i], "being packed");
  if (!file_claims_add_output(claims, output, error))
    return FALSE;

  g_autoptr(Outfile) file = outfile_new(output, OUTFILE_WHOLE, error);
  return file && npu_pack_draft_write(draft, name, write_bytes, file, error) &&
         outfile_commit(file, error);
}

static void add_line(GString *out, const gchar *format, ...) G_GNUC_PRINTF(2, 3);

static void add_line(GString *out, const gchar *format, ...) {
  va_list args;

  va_start(args, format);
  g_autofree gchar *text = g_strdup_vprintf(format, args);
  va_end(args);

  g_autofree gchar *line = npu_text_printable(text);
  g_string_append_printf(out, "%s\n", line);
}

static void list_tensor(GString *out, const NpuPackTensor *tensor) {
  g_autoptr(GString) shape = g_string_new("[");

  for (guint i = 0; i < tensor->rank; i++) {
    g_string_append(shape, i > 0 ? "," : "");
    if (tensor->sizes[i] == NPU_FREE_SIZE)
      g_string_append_c(shape, '?');
    else
      g_string_append_printf(shape, U64, (guint64)tensor->sizes[i]);
  }
  g_string_append_c(shape, ']');
  if (tensor->nbytes > 0)
    g_string_append_printf(shape, ", " U64 " bytes", tensor->nbytes);
  add_line(out, "      %s %s: %s %s", tensor->direction == NPU_INPUT ? "input" : "output",
           tensor->name, npu_dtype_name(tensor->dtype), shape->str);
}

static void list_section(GString *out, const NpuPackSection *section) {
  g_autofree gchar *devices = g_strjoinv(", ", (gchar **)section->devices);

  add_line(out, "  %s section %s: " U64 " bytes at " U64 ", on %s",
           npu_section_type_names[section->type], section->file, section->size, section->offset,
           *devices ? devices : "the host");
  add_line(out, "      sha256 %s", section->sha256);
  for (guint i = 0; section->tensors[i]; i++)
    list_tensor(out, section->tensors[i]);
}

static const gchar *get_text(const NpuNode *node, const gchar *otherwise) {
  return node && node->text ? node->text : otherwise;
}

static void list_option(GString *out, const NpuNode *option) {
  g_autoptr(GString) line = g_string_new(NULL);

  g_string_printf(line, "%s: %s", get_text(option->key, "?"), get_text(option, ""));
  for (guint i = 0; i < option->length; i++)
    g_string_append_printf(line, "%s%s", i > 0 ? ", " : "", get_text(option->items[i], "..."));

  g_autofree gchar *shown = npu_line_hide_secrets(line->str);
  add_line(out, "      option %s", shown);
}

/* What the manifest itself asks for, which is what a pipeline will do. */
static void list_manifest(GString *out, const NpuDocument *document) {
  g_autoptr(GPtrArray) sections = npu_pack_find_model_sections(document);

  for (guint i = 0; i < sections->len; i++) {
    const NpuNode *section = sections->pdata[i];
    const NpuNode *given = npu_node_get(section, "options");

    add_line(out, "  its manifest runs %s with engine %s, device %s",
             get_text(npu_node_get(section, "path"), "a model"),
             get_text(npu_node_get(section, "engine"), "not stated"),
             get_text(npu_node_get(section, "device"), "not stated"));
    for (guint j = 0; given && given->kind == NPU_NODE_MAP && j < given->length; j++)
      list_option(out, given->items[j]);
  }
}

static void list_model(GString *out, const NpuPack *pack, const NpuPackModel *model) {
  g_autoptr(NpuDocument) document = NULL;
  g_autofree gchar *devices = g_strjoinv(", ", (gchar **)model->devices);
  const NpuPackLlm *llm = model->llm;

  add_line(out, "model %s: type %s, architecture %s, engine %s, core mode %s, devices %s",
           model->name, llm ? "llm" : "cnn", model->architecture, model->engine,
           npu_core_mode_names[model->core_mode], *devices ? devices : "not stated");
  if (llm) {
    add_line(out, "  limits: max-batch-size %u, max-seq-len %u%s", llm->max_batch_size,
             llm->max_seq_len, llm->max_seq_len ? "" : " (not stated)");
    add_line(out, "  KV cache: %s, %u layers, %u heads of size %u, " U64 " bytes at the limits",
             npu_dtype_name(llm->cache_dtype), llm->cache_layers, llm->cache_heads,
             llm->cache_head_size, llm->cache_bytes);
  }
  if (npu_pack_parse_manifest(pack, model, &document, NULL) && document)
    list_manifest(out, document);
  for (guint i = 0; model->sections[i]; i++)
    list_section(out, model->sections[i]);
}

static CliStatus read_pack(const gchar *path) {
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuPack) pack = npu_pack_open(path, &error);
  g_autoptr(GString) out = g_string_new(NULL);

  if (!pack || !(unpack ? npu_pack_unpack(pack, output, &error) : npu_pack_verify(pack, &error)))
    return cli_fail(error);
  if (verify)
    add_line(out, "%s: every section is intact, and names no file or library outside it", path);
  if (list)
    add_line(out, "pack %s, format version %d", npu_pack_get_name(pack), NPU_PACK_VERSION);
  for (const NpuPackModel *const *model = npu_pack_get_models(pack); list && *model; model++)
    list_model(out, pack, *model);
  return cli_print(out->str);
}

static CliStatus run_command(gchar **arguments) {
  g_autoptr(GError) error = NULL;
  gint modes = list + verify + unpack;

  if (modes > 1)
    return cli_usage_error("choose one of --list, --verify and --unpack");
  if (modes == 1 && (arguments[1] || name || settings || any_device || (output && !unpack)))
    return cli_usage_error(
        "--list, --verify and --unpack take one pack, and only --unpack takes -o");
  if (!output && !list && !verify)
    return cli_usage_error(unpack ? "--unpack needs -o FOLDER"
                                  : "pack needs -o FILE, or one of --list, --verify and --unpack");
  if (g_strcmp0(output, "-") == 0)
    return cli_usage_error("-o takes a name, and cannot be standard output");
  if (name && (!*name || !g_utf8_validate(name, -1, NULL)))
    return cli_usage_error("--name needs some UTF-8 text");
  if (modes == 1)
    return read_pack(arguments[0]);
  return make(arguments, &error) ? CLI_OK : cli_fail(error);
}

const CliCommand cli_pack = {
    .name = "pack",
    .summary = "Put manifests, models and labels in one file; list, verify or unpack it",
    .arguments = "MANIFEST... -o FILE",
    .min_arguments = 1,
    .max_arguments = G_MAXUINT,
    .options = options,
    .run = run_command,
};
