/* The engine for Rockchip's NPUs. Each lane has a context of its own, on one of the NPU's cores. */
#include "common/makers.h"
#include "rknn/route.h"

#define MAX_LANES 3

typedef struct {
  NpuRknnPorts ports;
  const NpuRknnRoute *route;
  RknnContext contexts[MAX_LANES]; /* the first holds the weights, and the others share them */
  gpointer lanes[MAX_LANES];
} Copy;

static const gchar *const known_options[] = {"native", "input-type", "cores", NULL};

static guint rate_file(const gchar *path) {
  return g_str_has_suffix(path, ".rknn") || npu_maker_file_starts_with(path, NPU_RKNN_MAGIC) ? 100
                                                                                             : 0;
}

static NpuOptionKind get_option_kind(const NpuEngineConfig *config, const NpuOption *option) {
  return g_strv_contains(known_options, option->key) ? NPU_OPTION_SETTING : NPU_OPTION_UNKNOWN;
}

/* Reads a list such as "0,2" or "0-1" as a mask; 0 if the option is not given. */
static gboolean read_cores(const NpuEngineConfig *config, guint *mask, GError **error) {
  const gchar *list = npu_options_get(config, "cores");

  *mask = 0;
  if (list && !g_regex_match_simple("^ *[0-2](-[0-2])?( *, *[0-2](-[0-2])?)* *$", list, 0, 0))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "option \"cores\" is \"%s\", not a list of NPU cores from 0 to 2, such as 0,2",
                    list);
  for (const gchar *digit = list; digit && *digit; digit++) {
    if (!g_ascii_isdigit(*digit))
      continue;
    gint from = g_ascii_digit_value(*digit);
    gint to = digit[1] == '-' ? g_ascii_digit_value(digit[2]) : from;
    for (gint core = MAX(MIN(from, to), 0); core <= MAX(from, to); core++)
      *mask |= 1u << core;
  }
  return TRUE;
}

static gboolean read_settings(const NpuEngineConfig *config, NpuRknnSettings *settings,
                              guint *cores, GError **error) {
  static const gchar *const booleans[] = {"false", "true", NULL};
  static const gchar *const types[] = {"uint8", "float32", NULL};
  guint native = FALSE, as_float = FALSE;

  if (!npu_options_check(config, "rknn", known_options, error) ||
      !npu_options_get_choice(config, "native", booleans, &native, error) ||
      !npu_options_get_choice(config, "input-type", types, &as_float, error) ||
      !read_cores(config, cores, error))
    return FALSE;
  *settings = (NpuRknnSettings){(gboolean)native, (gboolean)as_float};
  return !native || npu_rknn_find_memory_calls(error);
}

static void unload(gpointer data) {
  Copy *copy = data;

  for (guint i = MAX_LANES; i-- > 0;) {
    if (copy->lanes[i])
      copy->route->close(copy->lanes[i]);
    if (copy->contexts[i])
      npu_rknn.destroy(copy->contexts[i]);
  }
  npu_rknn_ports_clear(&copy->ports);
  g_free(copy);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Copy, unload)

/* A copy with its first context and no lanes. @cores is the mask of those that were chosen. */
static Copy *open_copy(const NpuEngineConfig *config, guint *cores, GError **error) {
  g_autoptr(Copy) copy = g_new0(Copy, 1);
  NpuRknnSettings settings;

  if (!read_settings(config, &settings, cores, error) ||
      !npu_rknn_open_model(config->path, &copy->contexts[0], error) ||
      !npu_rknn_ports_read(&copy->ports, copy->contexts[0], &settings, error))
    return NULL;
  copy->route = settings.native ? &npu_rknn_native_route : &npu_rknn_copying_route;
  return g_steal_pointer(&copy);
}

static gboolean describe(const NpuEngineConfig *config, NpuModelInfo *info, GError **error) {
  guint cores;
  g_autoptr(Copy) copy = open_copy(config, &cores, error);

  for (NpuDirection side = NPU_INPUT; copy && side <= NPU_OUTPUT; side++) {
    for (guint i = 0; i < copy->ports.n_ports[side]; i++) {
      const NpuRknnPort *port = &copy->ports.ports[side][i];
      NpuEngineTensor tensor = {port->attribute.name, port->desc,
                                .flags = port->raw_pixels ? NPU_TENSOR_RAW_PIXELS : 0};

      npu_model_info_add_tensor(info, side, &tensor);
    }
  }
  return copy != NULL;
}

/* Gives each lane's mask and returns how many there are, or 0. A mask of 0 is not to be set. */
static guint plan_masks(NpuCoreMode mode, guint chosen, guint n_cores, guint masks[MAX_LANES],
                        GError **error) {
  guint present = (1u << MAX(n_cores, 1)) - 1, cores = chosen ? chosen : present, count = 0;

  if (cores & ~present)
    return npu_fail(error, NPU_ERROR_NOT_FOUND,
                    "option \"cores\" names core %d, but this NPU's last core is %u",
                    g_bit_nth_msf(cores, -1), MAX(n_cores, 1) - 1);
  if (n_cores == 0)
    return 1;
  if (mode != NPU_CORES_GLOBAL) {
    for (guint core = 0; core < n_cores; core++) {
      if (cores & 1u << core)
        masks[count++] = 1u << core;
    }
    return count;
  }
  if (cores == 5 || cores == 6)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "only cores 0-1 or 0-2 can share a request\n"
                    "hint: change the option \"cores\", or use \"core-mode: single\"");
  masks[0] = cores;
  return 1;
}

static gpointer load(const NpuEngineConfig *config, guint n_threads, guint *n_lanes,
                     GError **error) {
  guint cores, masks[MAX_LANES] = {0};
  g_autoptr(Copy) copy = open_copy(config, &cores, error);

  if (!copy)
    return NULL;
  *n_lanes =
      plan_masks(config->core_mode, cores, npu_rknn_count_cores(copy->contexts[0]), masks, error);
  for (guint i = 0; i < *n_lanes; i++) {
    RknnContext context = copy->contexts[0];

    if (i > 0 && !npu_rknn_call(error, dup_context, &copy->contexts[0], &context))
      return NULL;
    copy->contexts[i] = context;
    if (masks[i] && !npu_rknn_call(error, set_core_mask, context, (int)masks[i]))
      return NULL;
    copy->lanes[i] = copy->route->open(context, &copy->ports, error);
    if (!copy->lanes[i])
      return NULL;
  }
  return *n_lanes > 0 ? g_steal_pointer(&copy) : NULL;
}

static gboolean run(gpointer data, const NpuEngineRequest *request, GError **error) {
  Copy *copy = data;

  return copy->route->run(copy->lanes[request->lane], request, error);
}

const NpuEngine *npu_engine_get(void) {
  static const NpuEngine engine = {
      .abi_version = NPU_ENGINE_ABI_VERSION,
      .name = "rknn",
      .flags = NPU_ENGINE_HAS_CORES | NPU_ENGINE_IMPORTS_MEMORY,
      .alignment = 16,
      .rate_file = rate_file,
      .list_devices = npu_rknn_list_devices,
      .describe = describe,
      .load = load,
      .run = run,
      .unload = unload,
      .get_option_kind = get_option_kind,
      .list_files = npu_maker_list_metadata_file,
  };
  return &engine;
}
