/* An external delegate for TensorFlow Lite, for tests. It takes each float TRANSPOSE and NEG and
 * computes them. It also takes the one operator of a file compiled for Coral or by Vela, and
 * answers that with zeros but for a 255, at the index that the input's first byte gives.
 *
 * Its option "device" is "usb" by default; with "absent" it finds no device, and with "idle" it
 * takes nothing. After some requests, "faulty" fails one, "lost" fails all, and "hung" never
 * answers. The structures start as those in tflite/core/c/common.h do. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define MAX_RANK 4
#define GOOD_CALLS 10

enum {
  FLOAT32 = 1,
  CUSTOM = 32,
  TRANSPOSE = 39,
  NEG = 59,
  ALLOWS_DYNAMIC_TENSORS = 1,
};

typedef struct {
  int size, data[];
} Ints;

typedef struct {
  int type;
  void *data;
  Ints *dims;
  float scale;
  int zero_point, allocation_type;
  size_t bytes;
  void *rest[8];
} Tensor;

typedef struct {
  Ints *inputs, *outputs, *intermediates, *temporaries;
  void *user_data;
} Node;

typedef struct Context Context;
typedef struct Delegate Delegate;

typedef struct {
  void *(*init)(Context *context, const char *buffer, size_t length);
  void (*free)(Context *context, void *data);
  int (*prepare)(Context *context, Node *node);
  int (*invoke)(Context *context, Node *node);
  void *profiling_string;
  int code;
  const char *custom_name;
  int version;
  void *rest[3];
} Registration;

struct Context {
  size_t n_tensors;
  int (*get_plan)(Context *context, Ints **plan);
  Tensor *tensors;
  void *impl;
  int (*resize)(Context *context, Tensor *tensor, Ints *dims);
  void *report_error, *add_tensors;
  int (*get_node)(Context *context, int index, Node **node, Registration **registration);
  int (*replace_nodes)(Context *context, Registration registration, const Ints *nodes,
                       Delegate *delegate);
};

struct Delegate {
  void *data;
  int (*prepare)(Context *context, Delegate *delegate);
  void *buffer_calls[3];
  int64_t flags;
  void *builder;
};

typedef struct {
  Delegate *delegate;
  Ints *nodes;
} Partition;

/* No two of the operators that it takes are neighbours in the tests' models. */
typedef struct {
  int code, input, order, output;
} Kernel;

static Ints *new_ints(int size) {
  Ints *ints = calloc(1, sizeof *ints + size * sizeof *ints->data);
  ints->size = size;
  return ints;
}

static void *init(Context *context, const char *buffer, size_t length) {
  const Partition *partition = (const Partition *)buffer;
  Registration *registration;
  Node *node;
  if (partition->nodes->size != 1 ||
      context->get_node(context, partition->nodes->data[0], &node, &registration) != 0)
    abort();
  /* Vela's operator has its commands, weights and scratch memory before the model's input. */
  int last = node->inputs->data[node->inputs->size - 1];
  Kernel *kernel = malloc(sizeof *kernel);
  *kernel =
      (Kernel){registration->code, registration->code == CUSTOM ? last : node->inputs->data[0],
               last, node->outputs->data[0]};
  return kernel;
}

static void free_kernel(Context *context, void *kernel) {
  free(kernel);
}

static int find_source_axis(const Context *context, const Kernel *kernel, int axis) {
  return kernel->code == TRANSPOSE ? ((int *)context->tensors[kernel->order].data)[axis] : axis;
}

static int prepare_kernel(Context *context, Node *node) {
  static char scratch;
  const Kernel *kernel = node->user_data;
  if (kernel->code == CUSTOM) {
    /* The scratch tensors get no memory, and TFLite refuses to run with an input that has none. */
    for (int i = 0; i < node->inputs->size; i++) {
      Tensor *input = &context->tensors[node->inputs->data[i]];
      if (!input->data && node->inputs->data[i] != kernel->input)
        input->data = &scratch;
    }
    return 0;
  }
  const Ints *from = context->tensors[kernel->input].dims;
  Ints *dims = new_ints(from->size);
  for (int axis = 0; axis < dims->size; axis++)
    dims->data[axis] = from->data[find_source_axis(context, kernel, axis)];
  return context->resize(context, &context->tensors[kernel->output], dims);
}

static enum {
  SOUND,
  FAULTY,
  LOST,
  HUNG
} fault;

static int fails(void) {
  static int n_calls;
  if (fault == SOUND || ++n_calls <= GOOD_CALLS)
    return 0;
  while (fault == HUNG)
    pause();
  return fault == LOST || n_calls == GOOD_CALLS + 1;
}

static int invoke(Context *context, Node *node) {
  const Kernel *kernel = node->user_data;
  const Tensor *input = &context->tensors[kernel->input],
               *output = &context->tensors[kernel->output];
  if (fails())
    return 1;
  if (kernel->code == CUSTOM) {
    memset(output->data, 0, output->bytes);
    ((uint8_t *)output->data)[*(uint8_t *)input->data % output->bytes] = 255;
    return 0;
  }
  int rank = input->dims->size;
  size_t strides[MAX_RANK], count = 1;
  for (int axis = rank; axis-- > 0; count *= input->dims->data[axis])
    strides[axis] = count;
  for (size_t i = 0; i < count; i++) {
    size_t rest = i, source = 0;
    for (int axis = rank; axis-- > 0; rest /= output->dims->data[axis])
      source += rest % output->dims->data[axis] * strides[find_source_axis(context, kernel, axis)];
    float value = ((float *)input->data)[source];
    ((float *)output->data)[i] = kernel->code == NEG ? -value : value;
  }
  return 0;
}

static int takes(const Context *context, const Node *node, const Registration *registration) {
  if (registration->code == CUSTOM)
    return strcmp(registration->custom_name, "edgetpu-custom-op") == 0 ||
           strcmp(registration->custom_name, "ethos-u") == 0;
  const Tensor *input = &context->tensors[node->inputs->data[0]];
  return (registration->code == TRANSPOSE || registration->code == NEG) && input->type == FLOAT32 &&
         input->dims->size <= MAX_RANK;
}

static int take_nodes(Context *context, Delegate *delegate) {
  Ints *plan;
  if (context->get_plan(context, &plan) != 0)
    return 1;
  Ints *taken = new_ints(plan->size);
  taken->size = 0;
  for (int i = 0; i < plan->size; i++) {
    Registration *registration;
    Node *node;
    if (context->get_node(context, plan->data[i], &node, &registration) == 0 &&
        takes(context, node, registration))
      taken->data[taken->size++] = plan->data[i];
  }
  Registration kernel = {init, free_kernel, prepare_kernel, invoke, .custom_name = "test"};
  int status = context->replace_nodes(context, kernel, taken, delegate);
  free(taken);
  return status;
}

static int take_nothing(Context *context, Delegate *delegate) {
  return 0;
}

EXPORT Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count,
                                               void (*report)(const char *));
EXPORT void tflite_plugin_destroy_delegate(Delegate *delegate);

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count,
                                        void (*report)(const char *)) {
  const char *device = "usb";
  for (size_t i = 0; i < count; i++) {
    if (strcmp(keys[i], "device") != 0) {
      report("the test delegate has only the option device");
      return NULL;
    }
    device = values[i];
  }
  if (strcmp(device, "absent") == 0)
    return NULL;
  static const char *const faults[] = {[FAULTY] = "faulty", [LOST] = "lost", [HUNG] = "hung"};
  for (int i = FAULTY; i <= HUNG; i++)
    if (strcmp(device, faults[i]) == 0)
      fault = i;
  Delegate *delegate = malloc(sizeof *delegate);
  *delegate = (Delegate){.prepare = strcmp(device, "idle") == 0 ? take_nothing : take_nodes,
                         .flags = ALLOWS_DYNAMIC_TENSORS};
  return delegate;
}

void tflite_plugin_destroy_delegate(Delegate *delegate) {
  free(delegate);
}
