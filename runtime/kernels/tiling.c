#include "runtime/kernels/tiling.h"

int npu_element_size(uint32_t dtype) {
  switch (dtype) {
  case SIMA_EV_DTYPE_INT8:
  case SIMA_EV_DTYPE_UINT8:
  case SIMA_EV_DTYPE_BOOL:
    return 1;
  case SIMA_EV_DTYPE_INT16:
  case SIMA_EV_DTYPE_UINT16:
  case SIMA_EV_DTYPE_BF16:
  case SIMA_EV_DTYPE_FP16:
    return 2;
  case SIMA_EV_DTYPE_INT32:
  case SIMA_EV_DTYPE_UINT32:
  case SIMA_EV_DTYPE_FP32:
    return 4;
  case SIMA_EV_DTYPE_INT64:
    return 8;
  default:
    return 0;
  }
}

int npu_tiling_axis(uint32_t semantic) {
  static const int axes[] = {-1, NPU_N, NPU_C, NPU_D, NPU_H, NPU_W};

  return semantic <= SIMA_EV_AXIS_W ? axes[semantic] : -1;
}

int64_t npu_strided_reach(const sima_ev_strided_desc *strided, int element) {
  int64_t reach = element;

  for (uint32_t i = 0; i < strided->rank; i++)
    reach += (strided->sizes[i] - 1) * strided->strides_bytes[i];
  return reach;
}

int64_t npu_strided_nbytes(const sima_ev_strided_desc *strided, int element) {
  int64_t nbytes = npu_strided_reach(strided, element);

  for (uint32_t i = 0; i < strided->rank; i++) {
    if (strided->sizes[i] * strided->strides_bytes[i] > nbytes)
      nbytes = strided->sizes[i] * strided->strides_bytes[i];
  }
  return nbytes;
}

static int64_t round_up(int64_t value, int64_t multiple) {
  if ((multiple & (multiple - 1)) == 0)
    return (value + multiple - 1) & -multiple;
  return (value + multiple - 1) / multiple * multiple;
}

static int64_t tile_bytes(const NpuTiling *self, const int64_t size[NPU_AXES]) {
  int64_t pixels = size[NPU_D] * size[NPU_H] * size[NPU_W];

  return round_up(pixels * round_up(size[NPU_C], self->block) * self->element, self->align);
}

/* The bytes of one step along an axis depend on which slower axes are at their last tile. So the
 * steps form a binary tree, stored from index 1, whose odd children are for a last tile. */
static int64_t plan_steps(NpuTiling *self) {
  int64_t bytes[2 << NPU_AXES];

  for (size_t leaf = 1 << NPU_AXES; leaf < 2 << NPU_AXES; leaf++) {
    int64_t size[NPU_AXES] = {0};

    for (int level = 0; level < NPU_AXES; level++) {
      int axis = self->order[level];
      bool last = leaf >> (NPU_AXES - 1 - level) & 1;

      size[axis] =
          last ? self->size[axis] - (self->tiles[axis] - 1) * self->tile[axis] : self->tile[axis];
    }
    bytes[leaf] = tile_bytes(self, size);
  }
  for (int level = NPU_AXES - 1; level >= 0; level--) {
    for (size_t node = 1u << level; node < 2u << level; node++) {
      self->step[node] = bytes[2 * node];
      bytes[node] = (self->tiles[self->order[level]] - 1) * bytes[2 * node] + bytes[2 * node + 1];
    }
  }
  return bytes[1];
}

static void init_tiles(NpuTiling *self, const sima_ev_tiled_desc *tiled) {
  bool present[NPU_AXES] = {false};
  int level = 0;

  for (uint32_t i = 0; i < tiled->rank; i++) {
    int axis = npu_tiling_axis(tiled->axis_semantics[i]);

    if (tiled->tile_sizes[i] < self->size[axis])
      self->tile[axis] = tiled->tile_sizes[i];
    self->tiles[axis] = (self->size[axis] + self->tile[axis] - 1) / self->tile[axis];
    self->count *= self->tiles[axis];
    if (tiled->inner_block[i] > 1)
      self->block = tiled->inner_block[i];
    present[axis] = true;
    self->order[level++] = npu_tiling_axis(tiled->axis_semantics[tiled->tile_axis_order[i]]);
  }
  for (int axis = 0; axis < NPU_AXES; axis++) {
    if (!present[axis])
      self->order[level++] = axis;
  }
  self->tiled = true;
  self->align = tiled->tile_align_bytes ? tiled->tile_align_bytes : 1;
  self->flags = tiled->flags;
  self->nbytes = plan_steps(self);
}

bool npu_tiling_init(NpuTiling *self, const sima_ev_tensor_desc *desc) {
  *self = (NpuTiling){.count = 1, .element = npu_element_size(desc->dtype), .block = 1};
  for (int axis = 0; axis < NPU_AXES; axis++) {
    self->size[axis] = self->tile[axis] = self->tiles[axis] = 1;
    self->order[axis] = axis;
    self->stride[axis] = self->element;
  }
  for (uint32_t i = 0; i < desc->logical.rank; i++) {
    int axis = npu_tiling_axis(desc->logical.axis_semantics[i]);

    if (axis < 0 && desc->logical.sizes[i] > 1)
      return false;
    if (axis < 0)
      continue;
    self->size[axis] = self->tile[axis] = desc->logical.sizes[i];
    if (desc->physical_kind == SIMA_EV_LAYOUT_STRIDED)
      self->stride[axis] = desc->physical.strided.strides_bytes[i];
  }
  if (desc->physical_kind == SIMA_EV_LAYOUT_TILED) {
    init_tiles(self, &desc->physical.tiled);
    return true;
  }
  if (desc->physical_kind != SIMA_EV_LAYOUT_STRIDED)
    return false;
  self->nbytes = npu_strided_nbytes(&desc->physical.strided, self->element);
  if (desc->storage.nbytes < (uint64_t)self->nbytes)
    self->nbytes = (int64_t)desc->storage.nbytes;
  return true;
}

static void describe_whole(const NpuTiling *self, NpuTile *tile) {
  *tile = (NpuTile){.nbytes = self->nbytes, .block = self->size[NPU_C], .byte_stride = 1};
  for (int axis = 0; axis < NPU_AXES; axis++) {
    tile->size[axis] = self->size[axis];
    tile->stride[axis] = self->stride[axis];
  }
}

static void describe_tile(const NpuTiling *self, const int64_t index[NPU_AXES], NpuTile *tile) {
  bool planes = self->flags & SIMA_EV_TILED_BYTE_PLANES;
  size_t node = 1;

  tile->offset = 0;
  for (int level = 0; level < NPU_AXES; level++) {
    int axis = self->order[level];
    bool last = index[axis] == self->tiles[axis] - 1;

    tile->offset += index[axis] * self->step[node];
    tile->start[axis] = index[axis] * self->tile[axis];
    tile->size[axis] = last ? self->size[axis] - tile->start[axis] : self->tile[axis];
    node = 2 * node + last;
  }
  tile->nbytes = tile_bytes(self, tile->size);
  tile->block = self->flags & SIMA_EV_TILED_CHANNEL_BLOCKS
                    ? self->block
                    : round_up(tile->size[NPU_C], self->block);
  tile->byte_stride = planes && self->element > 1 ? tile->block : 1;
  tile->stride[NPU_C] = planes ? 1 : self->element;
  tile->stride[NPU_W] = tile->block * self->element;
  for (int axis = NPU_H; axis >= NPU_N; axis--)
    tile->stride[axis] = tile->stride[axis + 1] * tile->size[axis + 1];
  tile->block_stride = tile->stride[NPU_N];
}

void npu_tiling_find(const NpuTiling *self, const int64_t at[NPU_AXES], NpuTile *tile) {
  int64_t index[NPU_AXES];

  if (!self->tiled) {
    describe_whole(self, tile);
    return;
  }
  for (int axis = 0; axis < NPU_AXES; axis++)
    index[axis] = at[axis] < self->tile[axis] ? 0 : at[axis] / self->tile[axis];
  describe_tile(self, index, tile);
}

void npu_tiling_get(const NpuTiling *self, int64_t index, NpuTile *tile) {
  int64_t indices[NPU_AXES] = {0};

  if (!self->tiled) {
    describe_whole(self, tile);
    return;
  }
  for (int level = NPU_AXES - 1; level >= 0; level--) {
    int axis = self->order[level];

    if (self->tiles[axis] > 1) {
      indices[axis] = index % self->tiles[axis];
      index /= self->tiles[axis];
    }
  }
  describe_tile(self, indices, tile);
}
