#include <sys/stat.h>

#include "common/makers.h"
#include "rknn/route.h"

/* More than a pipeline's pool holds. An import keeps its buffer alive, so there must be a bound. */
#define MAX_IMPORTS 32

/* A part of a caller's buffer that the NPU knows. A descriptor's number and an address can both be
 * reused, so the buffer is known by its inode too. */
typedef struct {
  ino_t inode;
  gint fd;
  guint64 address;
  RknnMemory *memory;
} Import;

typedef struct {
  const NpuRknnPort *port;
  RknnMemory *own;   /* for tensors that are not in a dma-buf */
  RknnMemory *bound; /* what the next run uses */
  Import imports[MAX_IMPORTS];
  guint oldest;
  gboolean import_failed; /* as for a memfd: the port is copied from then on */
} Slot;

typedef struct {
  RknnContext context;
  Slot *slots[2]; /* by NpuDirection */
  guint n_slots[2];
} Lane;

static void close_lane(gpointer data) {
  Lane *lane = data;

  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    for (Slot *slot = lane->slots[side]; slot < lane->slots[side] + lane->n_slots[side]; slot++) {
      for (guint i = 0; i < MAX_IMPORTS; i++) {
        if (slot->imports[i].memory)
          npu_rknn.destroy_mem(lane->context, slot->imports[i].memory);
      }
      if (slot->own)
        npu_rknn.destroy_mem(lane->context, slot->own);
    }
    g_free(lane->slots[side]);
  }
  g_free(lane);
}

static gpointer open_lane(RknnContext context, const NpuRknnPorts *ports, GError **error) {
  Lane *lane = g_new0(Lane, 1);
  gboolean made = TRUE;

  lane->context = context;
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    lane->n_slots[side] = ports->n_ports[side];
    lane->slots[side] = g_new0(Slot, ports->n_ports[side]);
    for (guint i = 0; made && i < ports->n_ports[side]; i++) {
      Slot *slot = &lane->slots[side][i];

      slot->port = &ports->ports[side][i];
      slot->own = npu_rknn.create_mem(context, (guint32)slot->port->desc.storage.nbytes);
      made = npu_rknn_check(slot->own ? 0 : RKNN_NO_MEMORY, "rknn_create_mem", error);
    }
  }
  if (!made)
    g_clear_pointer(&lane, close_lane);
  return lane;
}

/* The binding's own bytes as the NPU's memory, or NULL if they must be copied. */
static RknnMemory *import(Lane *lane, Slot *slot, const NpuEngineBinding *binding) {
  guint64 bytes = slot->port->desc.storage.nbytes;
  struct stat status;

  /* Before Linux 5.3 all dma-bufs share one inode, whose size is 0. */
  if (!binding || binding->fd < 0 || slot->import_failed || binding->desc.storage.nbytes < bytes ||
      binding->fd_offset > G_MAXINT32 || fstat(binding->fd, &status) != 0 ||
      (guint64)status.st_size < binding->fd_offset + bytes)
    return NULL;
  for (const Import *known = slot->imports; known < slot->imports + MAX_IMPORTS; known++) {
    if (known->memory && known->inode == status.st_ino && known->fd == binding->fd &&
        known->address == binding->desc.storage.addr)
      return known->memory;
  }

  guint8 *start = (guint8 *)npu_tensor_data(&binding->desc) - binding->fd_offset;
  RknnMemory *memory = npu_rknn.create_mem_from_fd(lane->context, binding->fd, start,
                                                   (guint32)bytes, (gint32)binding->fd_offset);
  slot->import_failed = !memory;
  if (!memory)
    return NULL;
  if (slot->imports[slot->oldest].memory == slot->bound)
    slot->oldest = (slot->oldest + 1) % MAX_IMPORTS;
  if (slot->imports[slot->oldest].memory)
    npu_rknn.destroy_mem(lane->context, slot->imports[slot->oldest].memory);
  slot->imports[slot->oldest] =
      (Import){status.st_ino, binding->fd, binding->desc.storage.addr, memory};
  slot->oldest = (slot->oldest + 1) % MAX_IMPORTS;
  return memory;
}

static gboolean bind(Lane *lane, Slot *slot, const NpuEngineBinding *binding, GError **error) {
  RknnMemory *imported = import(lane, slot, binding), *memory = imported ? imported : slot->own;
  RknnAttribute attribute = slot->port->attribute;

  if (memory == slot->bound)
    return TRUE;
  slot->bound = NULL;
  if (!npu_rknn_call(error, set_io_mem, lane->context, memory, &attribute))
    return FALSE;
  slot->bound = memory;
  return TRUE;
}

/* Between @binding and the slot's own memory, unless the NPU has the binding's. */
static gboolean copy(const Slot *slot, const NpuEngineBinding *binding, NpuDirection side,
                     GError **error) {
  gpointer theirs = npu_tensor_data(&binding->desc), own = slot->own->data;

  if (slot->bound != slot->own)
    return TRUE;
  if (!npu_maker_begin_access(binding, 1, error))
    return FALSE;
  memcpy(side == NPU_INPUT ? own : theirs, side == NPU_INPUT ? theirs : own,
         MIN(slot->port->desc.storage.nbytes, binding->desc.storage.nbytes));
  return npu_maker_end_access(binding, 1, error);
}

static gboolean send(Lane *lane, Slot *slot, const NpuEngineRequest *request, GError **error) {
  const NpuEngineBinding *binding = npu_rknn_port_find_binding(slot->port, NPU_INPUT, request);

  return bind(lane, slot, binding, error) && copy(slot, binding, NPU_INPUT, error) &&
         npu_rknn_call(error, mem_sync, lane->context, slot->bound, RKNN_SYNC_TO_DEVICE);
}

/* For a caller that left the output's shape open, and so takes it dense. */
static gboolean deliver(const Slot *slot, const NpuEngineRequest *request, guint index,
                        GError **error) {
  sima_ev_tensor_desc native = slot->port->desc, dense = native;

  if (!npu_tensor_set_shape(&dense, native.logical.rank, native.logical.sizes, error))
    return FALSE;
  g_autofree gpointer values = g_malloc(dense.storage.nbytes);
  native.storage.addr = (guintptr)slot->own->data;
  dense.storage.addr = (guintptr)values;
  return npu_tensor_convert(&native, &dense, error) &&
         request->deliver(request, index, &dense, error);
}

static gboolean receive(Lane *lane, Slot *slot, const NpuEngineRequest *request, GError **error) {
  const NpuEngineBinding *binding = npu_rknn_port_find_binding(slot->port, NPU_OUTPUT, request);

  if (!binding)
    return TRUE;
  if (!npu_rknn_call(error, mem_sync, lane->context, slot->bound, RKNN_SYNC_FROM_DEVICE))
    return FALSE;
  if (!binding->desc.storage.addr)
    return deliver(slot, request, binding - request->outputs, error);
  return copy(slot, binding, NPU_OUTPUT, error);
}

static gboolean run(gpointer data, const NpuEngineRequest *request, GError **error) {
  Lane *lane = data;
  Slot *inputs = lane->slots[NPU_INPUT], *outputs = lane->slots[NPU_OUTPUT];
  gboolean ok = TRUE;

  for (guint i = 0; ok && i < lane->n_slots[NPU_INPUT]; i++)
    ok = send(lane, &inputs[i], request, error);
  for (guint i = 0; ok && i < lane->n_slots[NPU_OUTPUT]; i++)
    ok = bind(lane, &outputs[i], npu_rknn_port_find_binding(outputs[i].port, NPU_OUTPUT, request),
              error);
  ok = ok && npu_rknn_call(error, run, lane->context, NULL);
  for (guint i = 0; ok && i < lane->n_slots[NPU_OUTPUT]; i++)
    ok = receive(lane, &outputs[i], request, error);
  return ok;
}

const NpuRknnRoute npu_rknn_native_route = {open_lane, run, close_lane};
