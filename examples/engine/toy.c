/* An engine for a make-believe accelerator, to copy for a real one.
 *
 * The device reads 64x64 pictures of four bytes a pixel, and scores each 16x16 cell by a weighted
 * sum of its colours. A model is a file of those weights. */
#include <npu/engine.h>
#include <unistd.h>

enum {
  SIDE = 64,
  CELL = 16,
  CELLS = 16,
  PIXEL = 4,
  CLASSES = 3,
  BOX = 4
};

typedef guint8 Picture[SIDE][SIDE][PIXEL];
typedef gfloat Head[BOX + CLASSES][CELLS];

static guint rate_file(const gchar *path) {
  return g_str_has_suffix(path, ".toy") ? 100 : 0;
}

static gboolean list_devices(NpuEngineDeviceFunc add, gpointer data, GError **error) {
  add("toy0", "A make-believe accelerator", data);
  return TRUE;
}

static gdouble *read_weights(const NpuEngineConfig *config, GError **error) {
  g_autoptr(GKeyFile) file = g_key_file_new();
  g_autofree gdouble *weights = NULL;
  gsize count = 0;
  if (config->path && g_key_file_load_from_file(file, config->path, G_KEY_FILE_NONE, NULL))
    weights = g_key_file_get_double_list(file, "model", "weights", &count, NULL);
  if (count == (gsize)CLASSES * 3)
    return g_steal_pointer(&weights);
  g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "this is not a toy model of nine weights");
  return NULL;
}

/* An engine states its native form, and preprocessing then writes that form directly. */
static gboolean describe(const NpuEngineConfig *config, NpuModelInfo *info, GError **error) {
  g_autofree gdouble *weights = read_weights(config, error);
  if (!weights)
    return FALSE;
  if (config->n_options > 0) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "engine \"toy\" has no option \"%s\"",
                config->options[0].key);
    return FALSE;
  }

  NpuEngineTensor input = {"images"}, output = {"output0"};
  input.desc = (sima_ev_tensor_desc){
      .dtype = SIMA_EV_DTYPE_UINT8,
      .storage = {.nbytes = sizeof(Picture), .addr_space = SIMA_EV_ADDR_HOST},
      .logical = {.rank = 4,
                  .axis_semantics = {SIMA_EV_AXIS_N, SIMA_EV_AXIS_C, SIMA_EV_AXIS_H,
                                     SIMA_EV_AXIS_W},
                  .sizes = {1, 3, SIDE, SIDE},
                  .strides_bytes = {3L * SIDE * SIDE, 1L * SIDE * SIDE, SIDE, 1}},
      .quant = {.scheme = SIMA_EV_QUANT_PER_TENSOR_AFFINE, .scale = 1 / 255.f},
  };
  const gint64 strides[] = {sizeof(Picture), 1, sizeof(Picture) / SIDE, PIXEL};
  input.desc.physical.strided = input.desc.logical;
  memcpy(input.desc.physical.strided.strides_bytes, strides, sizeof strides);

  output.desc = (sima_ev_tensor_desc){
      .dtype = SIMA_EV_DTYPE_FP32,
      .storage = {.nbytes = sizeof(Head), .addr_space = SIMA_EV_ADDR_HOST},
      .logical = {.rank = 3,
                  .sizes = {1, BOX + CLASSES, CELLS},
                  .strides_bytes = {sizeof(Head), sizeof(gfloat[CELLS]), sizeof(gfloat)}},
  };
  output.desc.physical.strided = output.desc.logical;

  npu_model_info_add_tensor(info, NPU_INPUT, &input);
  npu_model_info_add_tensor(info, NPU_OUTPUT, &output);
  return TRUE;
}

static gpointer load(const NpuEngineConfig *config, guint n_threads, guint *n_lanes,
                     GError **error) {
  *n_lanes = 2; /* the depth of the device's queue */
  return read_weights(config, error);
}

static void compute(const gdouble *weights, Picture picture, Head head) {
  for (guint cell = 0; cell < CELLS; cell++) {
    guint left = cell % 4 * CELL, top = cell / 4 * CELL;
    head[0][cell] = left + CELL / 2.f;
    head[1][cell] = top + CELL / 2.f;
    head[2][cell] = head[3][cell] = CELL;
    for (guint kind = 0; kind < CLASSES; kind++) {
      gdouble sum = 0;
      for (guint y = top; y < top + CELL; y++)
        for (guint x = left; x < left + CELL; x++)
          for (guint colour = 0; colour < 3; colour++)
            sum += weights[kind * 3 + colour] * picture[y][x][colour];
      head[BOX + kind][cell] = MAX(sum, 0) / (255 * CELL * CELL);
    }
  }
}

static gboolean run(gpointer weights, const NpuEngineRequest *request, GError **error) {
  /* A driver would be given the file descriptor, where the buffer has one. */
  const NpuEngineBinding *input = &request->inputs[0], *output = &request->outputs[0];
  Picture fetched;
  gboolean by_fd = input->fd >= 0 && pread(input->fd, fetched, sizeof fetched,
                                           (off_t)input->fd_offset) == sizeof fetched;
  gpointer picture = by_fd ? fetched : (gpointer)(guintptr)input->desc.storage.addr;

  if (output->desc.storage.addr) {
    compute(weights, picture, (gpointer)(guintptr)output->desc.storage.addr);
    return TRUE;
  }
  /* The caller has left the shape open, so the result goes through our own memory. */
  Head head;
  sima_ev_tensor_desc made;
  compute(weights, picture, head);
  return npu_tensor_wrap(&made, head, sizeof head, SIMA_EV_DTYPE_FP32, 3,
                         (const gint64[]){1, BOX + CLASSES, CELLS}, NULL, error) &&
         request->deliver(request, 0, &made, error);
}

const NpuEngine *npu_engine_get(void) {
  static const NpuEngine engine = {
      .abi_version = NPU_ENGINE_ABI_VERSION,
      .name = "toy",
      .rate_file = rate_file,
      .list_devices = list_devices,
      .describe = describe,
      .load = load,
      .run = run,
      .unload = g_free,
  };
  return &engine;
}
