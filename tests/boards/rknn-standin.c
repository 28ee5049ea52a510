/* A strict stand-in for librknnrt.so, for models with one picture as their input; see standin.h.
 *
 * STANDIN_CHIP is 3588 (the default), 3576, 3566, or 0 for a machine with no NPU. A model names its
 * "chip". An output may have "spare_blocks" of channels, and "spare_bytes" after each plane.
 * The NPU's memory is apart from the CPU's, and only rknn_mem_sync() moves bytes between them.
 * A memfd stands for a dma-buf. */
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/boards/rknn-types.h"
#include "tests/boards/standin.h"

#define PADDING 0x7b /* a high score as int8, and a huge number as float16 */

typedef struct Context Context;

typedef struct {
  rknn_tensor_mem mem;
  Context *context;
  guint8 *on_device;
} Memory;

typedef struct {
  Memory *memory;
  rknn_tensor_attr attribute;
} Binding;

struct Context {
  const StandinModel *model;
  Context *parent;
  gint n_children, n_memories, busy;
  gfloat *input;
  enum {
    IDLE,
    FILLED,
    RAN,
    FETCHED
  } state;
  Binding bound[2][16];
};

static gint get_chip(void) {
  return standin_get_setting("STANDIN_CHIP", 3588);
}

static Context *enter(rknn_context handle) {
  Context *context = (Context *)(guintptr)handle;

  require(standin_is_live(context, "context"), "the context must be live");
  require(g_atomic_int_add(&context->busy, 1) == 0, "a context is for one thread at a time");
  return context;
}

static void leave(Context *context) {
  g_atomic_int_add(&context->busy, -1);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Context, leave)

static void hang(void) {
  for (;;)
    pause();
}

#define FAIL_IF_ASKED()                                                                            \
  G_STMT_START {                                                                                   \
    gint fault = standin_get_fault(__func__);                                                      \
    if (fault == STANDIN_HANG)                                                                     \
      hang();                                                                                      \
    if (fault)                                                                                     \
      return fault;                                                                                \
  }                                                                                                \
  G_STMT_END

static rknn_context new_context(const StandinModel *model, Context *parent) {
  Context *context = standin_new_handle("context", sizeof *context);

  *context = (Context){model, parent, .input = g_new0(gfloat, model->tensors[0][0].count)};
  return (guintptr)context;
}

int rknn_init(rknn_context *handle, void *model, uint32_t size, uint32_t flags,
              rknn_init_extend *more) {
  require(handle && model && size > 0 && !more, "it takes a model's bytes");
  require(flags == RKNN_FLAG_DISABLE_PROC_HIGH_PRIORITY, "no other flag is harmless");
  if (get_chip() == 0)
    return RKNN_ERR_FAIL;
  const StandinModel *known = standin_find_model(model, size);
  if (!known)
    return RKNN_ERR_MODEL_INVALID;
  if (standin_get_number(known, "model", "chip") != get_chip())
    return RKNN_ERR_TARGET_PLATFORM_UNMATCH;
  FAIL_IF_ASKED();
  *handle = new_context(known, NULL);
  return 0;
}

int rknn_dup_context(rknn_context *from, rknn_context *to) {
  g_autoptr(Context) parent = enter(*from);

  FAIL_IF_ASKED();
  parent->n_children++;
  *to = new_context(parent->model, parent);
  return 0;
}

int rknn_destroy(rknn_context handle) {
  Context *context = enter(handle);

  require(context->n_children == 0, "its copies use its weights, so they must go first");
  require(context->n_memories == 0, "its memories must go first");
  require(context->state != FETCHED, "its outputs must be released");
  if (context->parent)
    context->parent->n_children--;
  g_clear_pointer(&context->input, g_free);
  standin_release(context);
  return 0;
}

int rknn_set_core_mask(rknn_context handle, rknn_core_mask mask) {
  g_autoptr(Context) context = enter(handle);

  require(mask <= 4 || mask == 7 || mask == 0xffff, "the mask must be one of the listed ones");
  if (get_chip() == 3566 || (get_chip() == 3576 && mask != 0xffff && mask & 4))
    return RKNN_ERR_TARGET_PLATFORM_UNMATCH;
  standin_log("mask %p %d", (gpointer)context, mask);
  return 0;
}

static guint get_element_size(const StandinTensor *tensor) {
  return tensor->scale > 0 ? 1 : 2;
}

static guint round_up(guint value, guint step) {
  return (value + step - 1) / step * step;
}

static rknn_tensor_attr describe(const StandinModel *model, gboolean is_output, guint index,
                                 gboolean native) {
  const StandinTensor *tensor = &model->tensors[is_output][index];
  const guint *sizes = tensor->sizes;
  guint element = get_element_size(tensor), block = element == 1 && get_chip() != 3566 ? 16 : 8;
  rknn_tensor_attr attribute = {
      .index = index,
      .n_dims = tensor->rank,
      .n_elems = tensor->count,
      .size = tensor->count * element,
      .size_with_stride = tensor->count * element,
      .fmt = tensor->rank == 4 ? RKNN_TENSOR_NCHW : RKNN_TENSOR_UNDEFINED,
      .type = element == 1 ? RKNN_TENSOR_INT8 : RKNN_TENSOR_FLOAT16,
      .qnt_type = RKNN_TENSOR_QNT_AFFINE_ASYMMETRIC, /* even for floats */
      .zp = tensor->zero_point,
      .scale = element == 1 ? tensor->scale : 1,
  };

  g_strlcpy(attribute.name, tensor->name, sizeof attribute.name);
  memcpy(attribute.dims, sizes, sizeof tensor->sizes);
  if (!is_output) {
    attribute.fmt = RKNN_TENSOR_NHWC;
    attribute.w_stride = round_up(sizes[2], block);
    attribute.size_with_stride = sizes[1] * attribute.w_stride * sizes[3] * element;
  } else if (native && tensor->rank == 4) {
    attribute.fmt = RKNN_TENSOR_NC1HWC2;
    attribute.n_dims = 5;
    attribute.dims[1] = round_up(sizes[1], block) / block +
                        standin_get_number(model, tensor->group, "spare_blocks");
    attribute.dims[4] = block;
    attribute.n_elems = attribute.dims[1] * sizes[2] * sizes[3] * block;
    attribute.size = attribute.n_elems * element;
    attribute.size_with_stride =
        attribute.size +
        attribute.dims[1] * standin_get_number(model, tensor->group, "spare_bytes");
  }
  return attribute;
}

int rknn_query(rknn_context handle, rknn_query_cmd query, void *answer, uint32_t size) {
  g_autoptr(Context) context = enter(handle);
  const guint *counts = context->model->n_tensors;
  gboolean is_output = query == RKNN_QUERY_OUTPUT_ATTR || query == RKNN_QUERY_NATIVE_OUTPUT_ATTR;
  gboolean native = query == RKNN_QUERY_NATIVE_INPUT_ATTR || query == RKNN_QUERY_NATIVE_OUTPUT_ATTR;
  rknn_tensor_attr *attribute = answer;

  FAIL_IF_ASKED();
  if (query == RKNN_QUERY_IN_OUT_NUM) {
    require(size == sizeof(rknn_input_output_num), "the size must be the structure's");
    *(rknn_input_output_num *)answer = (rknn_input_output_num){counts[0], counts[1]};
    return 0;
  }
  require(is_output || native || query == RKNN_QUERY_INPUT_ATTR, "the query must be a known one");
  require(size == sizeof *attribute, "the size must be the structure's");
  require(attribute->index < counts[is_output], "the index must be set");
  *attribute = describe(context->model, is_output, attribute->index, native);
  return 0;
}

static void read_picture(Context *context, gconstpointer data, guint type, gsize row_pixels) {
  const StandinTensor *tensor = &context->model->tensors[0][0];
  gsize row = (gsize)tensor->sizes[2] * tensor->sizes[3];

  require(type == RKNN_TENSOR_UINT8 || type == RKNN_TENSOR_FLOAT32, "it takes bytes or floats");
  for (gsize i = 0; i < tensor->count; i++) {
    gsize at = i / row * row_pixels * tensor->sizes[3] + i % row;

    context->input[i] =
        type == RKNN_TENSOR_UINT8 ? (gfloat)((const guint8 *)data)[at] : ((const gfloat *)data)[at];
  }
}

int rknn_inputs_set(rknn_context handle, uint32_t count, rknn_input inputs[]) {
  g_autoptr(Context) context = enter(handle);
  const StandinTensor *tensor = &context->model->tensors[0][0];

  require(context->state != FETCHED, "the last outputs must be released");
  require(!context->bound[0][0].memory, "a context copies or has memories, never both");
  require(count == 1 && inputs[0].index == 0, "every input must be given");
  require(!inputs[0].pass_through, "passing through skips the compiled normalisation");
  require(inputs[0].fmt == RKNN_TENSOR_NHWC, "a picture must be NHWC");
  require(inputs[0].size == tensor->count * (inputs[0].type == RKNN_TENSOR_UINT8 ? 1 : 4),
          "the size must be the dense tensor's");
  FAIL_IF_ASKED();
  read_picture(context, inputs[0].buf, inputs[0].type, tensor->sizes[2]);
  context->state = FILLED;
  return 0;
}

/* For finite values in float16's range. */
static guint16 to_half(gfloat value) {
  gint exponent = MAX(ilogbf(fabsf(value)), -14);
  glong steps = lrintf(ldexpf(fabsf(value), 10 - exponent));

  return (guint16)((signbit(value) ? 0x8000 : 0) | ((exponent + 14) * 1024L + steps));
}

static void write_output(const Context *context, const rknn_tensor_attr *attribute, guint8 *data) {
  const StandinTensor *tensor = &context->model->tensors[1][attribute->index];
  g_autofree gfloat *values = standin_compute(context->model, context->input, attribute->index);
  gsize element = get_element_size(tensor), pixels = (gsize)tensor->sizes[2] * tensor->sizes[3];
  gsize block = attribute->dims[4];

  memset(data, PADDING, attribute->size_with_stride);
  for (gsize i = 0; i < tensor->count; i++) {
    guint8 *place = data + i * element;

    if (attribute->fmt == RKNN_TENSOR_NC1HWC2)
      place = data + i / pixels / block * (attribute->size_with_stride / attribute->dims[1]) +
              (i % pixels * block + i / pixels % block) * element;
    if (element == 1)
      *(gint8 *)place = (gint8)standin_quantise(tensor, values[i], G_MININT8, G_MAXINT8);
    else
      *(guint16 *)place = to_half(values[i]);
  }
}

static void check_usable(const Memory *memory) {
  struct stat status;

  require(standin_is_live(memory, "memory"), "every tensor needs live memory");
  if (fstat(memory->mem.fd, &status) != 0)
    return;
  require((status.st_mode & ALLPERMS) != STANDIN_CPU_IS_IN, "the CPU's access must have ended");
  if ((status.st_mode & ALLPERMS) == STANDIN_CPU_IS_OUT)
    standin_log("dma-buf");
}

int rknn_run(rknn_context handle, rknn_run_extend *more) {
  g_autoptr(Context) context = enter(handle);
  const Binding *input = &context->bound[0][0];

  require(input->memory || context->state == FILLED, "the inputs must be set for each run");
  FAIL_IF_ASKED();
  context->state = RAN;
  if (!input->memory)
    return 0;
  check_usable(input->memory);
  read_picture(context, input->memory->on_device, input->attribute.type, input->attribute.w_stride);
  for (guint i = 0; i < context->model->n_tensors[1]; i++) {
    const Binding *output = &context->bound[1][i];

    check_usable(output->memory);
    write_output(context, &output->attribute, output->memory->on_device);
  }
  return 0;
}

int rknn_outputs_get(rknn_context handle, uint32_t count, rknn_output outputs[],
                     rknn_output_extend *more) {
  g_autoptr(Context) context = enter(handle);

  require(context->state == RAN, "it must follow a run");
  require(count == context->model->n_tensors[1], "every output must be fetched");
  FAIL_IF_ASKED();
  for (guint i = 0; i < count; i++) {
    rknn_tensor_attr attribute = describe(context->model, TRUE, i, FALSE);

    require(outputs[i].index == i && !outputs[i].want_float, "outputs keep their order and type");
    require(outputs[i].is_prealloc, "allocating for each frame is wasteful");
    require(outputs[i].buf && outputs[i].size == attribute.size, "the buffer must fit");
    write_output(context, &attribute, outputs[i].buf);
  }
  context->state = FETCHED;
  return 0;
}

int rknn_outputs_release(rknn_context handle, uint32_t count, rknn_output outputs[]) {
  g_autoptr(Context) context = enter(handle);

  require(context->state == FETCHED && count == context->model->n_tensors[1],
          "it must match rknn_outputs_get");
  context->state = IDLE;
  return 0;
}

static rknn_tensor_mem *new_memory(Context *context, rknn_tensor_mem mem) {
  Memory *memory = standin_new_handle("memory", sizeof *memory);

  *memory = (Memory){mem, context, g_malloc0(mem.size)};
  context->n_memories++;
  return &memory->mem;
}

rknn_tensor_mem *rknn_create_mem(rknn_context handle, uint32_t size) {
  g_autoptr(Context) context = enter(handle);

  return standin_get_fault(__func__)
             ? NULL
             : new_memory(context, (rknn_tensor_mem){g_malloc0(size), .fd = -1, .size = size});
}

rknn_tensor_mem *rknn_create_mem_from_fd(rknn_context handle, int32_t fd, void *start,
                                         uint32_t size, int32_t offset) {
  g_autoptr(Context) context = enter(handle);
  guint8 last;

  require(pread(fd, &last, 1, (off_t)offset + size - 1) == 1, "the file must hold the range");
  require(last == ((guint8 *)start)[offset + size - 1], "the address is that of the file's start");
  if (standin_get_fault(__func__))
    return NULL;
  standin_log("import");
  /* As the driver does, it keeps the buffer, whatever becomes of the caller's descriptor. */
  return new_memory(context, (rknn_tensor_mem){start, 0, dup(fd), offset, size});
}

static Memory *get_memory(const Context *context, rknn_tensor_mem *mem) {
  require(standin_is_live(mem, "memory"), "the memory must be live");
  require(((Memory *)mem)->context == context, "the memory must be this context's");
  return (Memory *)mem;
}

int rknn_destroy_mem(rknn_context handle, rknn_tensor_mem *memory) {
  g_autoptr(Context) context = enter(handle);

  g_clear_pointer(&get_memory(context, memory)->on_device, g_free);
  if (memory->fd >= 0)
    close(memory->fd);
  else
    g_clear_pointer(&memory->virt_addr, g_free);
  context->n_memories--;
  standin_release(memory);
  return 0;
}

int rknn_set_io_mem(rknn_context handle, rknn_tensor_mem *memory, rknn_tensor_attr *attribute) {
  g_autoptr(Context) context = enter(handle);
  gboolean is_output = strcmp(attribute->name, context->model->tensors[0][0].name) != 0;

  require(attribute->index < context->model->n_tensors[is_output], "the index must be set");
  rknn_tensor_attr expected =
      describe(context->model, is_output, attribute->index, attribute->fmt == RKNN_TENSOR_NC1HWC2);
  require(g_str_equal(attribute->name, expected.name) && attribute->fmt == expected.fmt &&
              attribute->w_stride == expected.w_stride && !attribute->pass_through &&
              attribute->size_with_stride == expected.size_with_stride,
          "the attribute must be one that was queried");
  require(attribute->type == (is_output ? expected.type : RKNN_TENSOR_UINT8),
          "only a picture of bytes is normalised on the NPU");
  require(memory->size >= expected.size_with_stride, "the memory must hold the padded tensor");
  FAIL_IF_ASKED();
  context->bound[is_output][attribute->index] = (Binding){get_memory(context, memory), *attribute};
  return 0;
}

int rknn_mem_sync(rknn_context handle, rknn_tensor_mem *memory, rknn_mem_sync_mode mode) {
  g_autoptr(Context) context = enter(handle);
  guint8 *on_device = get_memory(context, memory)->on_device;
  gboolean to_device = mode == RKNN_MEMORY_SYNC_TO_DEVICE;

  require(to_device || mode == RKNN_MEMORY_SYNC_FROM_DEVICE, "it goes one way");
  FAIL_IF_ASKED();
  if (memory->fd < 0) {
    memcpy(to_device ? on_device : memory->virt_addr, to_device ? memory->virt_addr : on_device,
           memory->size);
    standin_log("copied");
    return 0;
  }
  gssize moved = to_device ? pread(memory->fd, on_device, memory->size, memory->offset)
                           : pwrite(memory->fd, on_device, memory->size, memory->offset);
  require(moved == (gssize)memory->size, "the file must hold the range");
  return 0;
}
