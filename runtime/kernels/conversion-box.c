/* Runs one box. Three of its loops make the kernels' block. A side that the arithmetic cannot use
 * where it lies goes through a buffer, a piece at a time. */
#include <stdalign.h>

#include "runtime/kernels/conversion.h"

/* Elements in a piece, and along a row of one that is transposed. */
#define PIECE 2048
#define TRANSPOSED_ROW 64
/* What the kernels' main loops take at once. */
#define WHOLE_STEP 16

typedef struct {
  alignas(64) uint8_t bytes[2][PIECE * sizeof(int64_t)];
  float reals[PIECE];
  /* A parameter for each element of a piece of short rows, and what they were spread from. */
  struct Spread {
    float scale[PIECE];
    int32_t zero_point[PIECE];
    const float *source;
    ptrdiff_t rows, sheets;
  } spread[2];
} Buffers;

typedef struct {
  const NpuConversion *conversion;
  const NpuBox *box;
  /* At their box's start, with the strides of its first three loops. */
  NpuView views[2];
  NpuQuantView quant[2];
  bool buffered[2];
  bool flat; /* rows are short, so the arithmetic takes a sheet as one row */
  ptrdiff_t piece[NPU_DIRECTIONS];
  Buffers *buffers;
} Job;

static ptrdiff_t min(ptrdiff_t a, ptrdiff_t b) {
  return a < b ? a : b;
}

static bool is_contiguous(const NpuView *view, int direction) {
  return view->stride[direction] == (view->byte_stride == 1 ? view->element : 1);
}

static NpuView packed_view(void *data, uint32_t dtype, int element, const ptrdiff_t *count) {
  ptrdiff_t row = count[NPU_X] * element;

  return (NpuView){data, {element, row, row * count[NPU_Y]}, 1, dtype, element};
}

static void exchange(ptrdiff_t values[NPU_DIRECTIONS]) {
  ptrdiff_t x = values[NPU_X];

  values[NPU_X] = values[NPU_Y];
  values[NPU_Y] = x;
}

static void move(const NpuConvertKernels *kernels, const NpuView *from, const NpuView *to,
                 const ptrdiff_t *count) {
  NpuBlock block = {{count[NPU_X], count[NPU_Y], count[NPU_Z]}, *from, *to};
  bool planes = from->byte_stride != 1 || to->byte_stride != 1;

  if (from->stride[NPU_Z] == from->stride[NPU_Y] * count[NPU_Y] &&
      to->stride[NPU_Z] == to->stride[NPU_Y] * count[NPU_Y]) {
    block.count[NPU_Y] *= count[NPU_Z];
    block.count[NPU_Z] = 1;
  }
  if (is_contiguous(from, NPU_X) && is_contiguous(to, NPU_X)) {
    kernels->copy(&block);
  } else if (!planes && is_contiguous(from, NPU_X) && is_contiguous(to, NPU_Y)) {
    kernels->transpose(&block);
  } else if (!planes && is_contiguous(from, NPU_Y) && is_contiguous(to, NPU_X)) {
    exchange(block.count);
    exchange(block.from.stride);
    exchange(block.to.stride);
    kernels->transpose(&block);
  } else {
    npu_copy_elements(&block);
  }
}

/* Parameters for a sheet that is taken as one row. Successive pieces mostly need the same. */
static void spread_quant(NpuQuantView *quant, struct Spread *spread, const ptrdiff_t *count) {
  ptrdiff_t sheet = count[NPU_X] * count[NPU_Y], i = 0;

  if (!quant->stride[NPU_X] && !quant->stride[NPU_Y])
    return;
  if (spread->source != quant->scale || spread->rows != count[NPU_Y] ||
      spread->sheets != count[NPU_Z]) {
    for (ptrdiff_t z = 0; z < count[NPU_Z]; z++) {
      for (ptrdiff_t y = 0; y < count[NPU_Y]; y++) {
        ptrdiff_t entry = y * quant->stride[NPU_Y] + z * quant->stride[NPU_Z];

        for (ptrdiff_t x = 0; x < count[NPU_X]; x++, i++, entry += quant->stride[NPU_X]) {
          spread->scale[i] = quant->scale[entry];
          spread->zero_point[i] = quant->zero_point[entry];
        }
      }
    }
    spread->source = quant->scale;
    spread->rows = count[NPU_Y];
    spread->sheets = count[NPU_Z];
  }
  *quant = (NpuQuantView){
      spread->scale, spread->zero_point, {1, 0, sheet}, quant->rounding, quant->multiply};
}

static bool is_float32(const NpuView *view) {
  return view->dtype == SIMA_EV_DTYPE_FP32;
}

static void compute(const Job *job, NpuBlock *block, const NpuQuantView quant[2]) {
  const NpuConvertKernels *kernels = job->conversion->kernels;
  NpuView to = block->to;

  if (job->conversion->method == NPU_CONVERT_CAST_WIDE) {
    npu_cast_wide(block);
    return;
  }
  if (!is_float32(&block->from)) {
    if (!is_float32(&to))
      block->to = packed_view(job->buffers->reals, SIMA_EV_DTYPE_FP32, 4, block->count);
    block->quant = quant[NPU_FROM];
    kernels->to_float(block);
    block->from = block->to;
  }
  if (!is_float32(&to)) {
    block->to = to;
    block->quant = quant[NPU_TO];
    kernels->from_float(block);
  }
}

static void run_piece(const Job *job, const int64_t *at, const ptrdiff_t *count) {
  const NpuConvertKernels *kernels = job->conversion->kernels;
  NpuView views[2], near[2];
  NpuQuantView quant[2];

  for (int side = NPU_FROM; side <= NPU_TO; side++) {
    views[side] = job->views[side];
    views[side].data += at[side];
    near[side] = job->buffered[side] ? packed_view(job->buffers->bytes[side], views[side].dtype,
                                                   views[side].element, count)
                                     : views[side];
    quant[side] = job->quant[side];
    quant[side].scale += at[NPU_FROM_QUANT + side];
    quant[side].zero_point += at[NPU_FROM_QUANT + side];
    if (job->flat)
      spread_quant(&quant[side], &job->buffers->spread[side], count);
  }
  if (job->buffered[NPU_FROM])
    move(kernels, &views[NPU_FROM], &near[NPU_FROM], count);
  if (job->conversion->method == NPU_CONVERT_COPY) {
    move(kernels, &near[NPU_FROM], &views[NPU_TO], count);
    return;
  }

  NpuBlock block = {{count[NPU_X], count[NPU_Y], count[NPU_Z]}, near[NPU_FROM], near[NPU_TO]};
  if (job->flat) {
    block.count[NPU_X] *= count[NPU_Y];
    block.count[NPU_Y] = 1;
  }
  compute(job, &block, quant);
  if (job->buffered[NPU_TO])
    move(kernels, &near[NPU_TO], &views[NPU_TO], count);
}

/* Walks the loops from @level down. The first three go a piece at a time. */
static void run_loops(const Job *job, int level, const int64_t *start, ptrdiff_t *count) {
  const NpuLoop *loop = &job->box->loops[level];
  ptrdiff_t step = level < NPU_DIRECTIONS ? job->piece[level] : 1;

  for (int64_t i = 0; i < loop->count; i += step) {
    int64_t at[NPU_OPERANDS];

    for (int operand = 0; operand < NPU_OPERANDS; operand++)
      at[operand] = start[operand] + i * loop->stride[operand];
    if (level < NPU_DIRECTIONS)
      count[level] = min(step, loop->count - i);
    if (level == 0)
      run_piece(job, at, count);
    else
      run_loops(job, level - 1, at, count);
  }
}

/* Moves the loop in which @side moves least, of those from @level on, to @level. */
static void bring_forward(NpuBox *box, int level, int side) {
  int best = level;

  for (int i = level + 1; i < box->depth; i++) {
    if (box->loops[i].stride[side] < box->loops[best].stride[side])
      best = i;
  }
  NpuLoop loop = box->loops[best];
  for (int i = best; i > level; i--)
    box->loops[i] = box->loops[i - 1];
  box->loops[level] = loop;
}

static bool continues(const NpuLoop *inner, const NpuLoop *outer) {
  for (int operand = 0; operand < NPU_OPERANDS; operand++) {
    if (outer->stride[operand] != inner->stride[operand] * inner->count)
      return false;
  }
  return true;
}

/* Puts the loops in @side's memory order, innermost first, and joins those that it can. */
static void order_loops(NpuBox *box, int side) {
  int kept = 0;

  for (int level = 0; level < box->depth; level++)
    bring_forward(box, level, side);
  for (int level = 0; level < box->depth; level++) {
    if (kept && continues(&box->loops[kept - 1], &box->loops[level]))
      box->loops[kept - 1].count *= box->loops[level].count;
    else
      box->loops[kept++] = box->loops[level];
  }
  box->depth = kept;
}

/* Loops follow the input's memory order: a scattered read waits for memory, and a scattered write
 * hardly does. If the output's innermost loop is another, it comes second, or first to have the
 * narrower type transposed. Byte planes cannot be transposed at all. */
static void arrange(const NpuConversion *self, NpuBox *box) {
  bool widens = npu_element_size(self->to.dtype) > npu_element_size(self->from.dtype);
  bool output_leads = box->byte_stride[NPU_FROM] == 1 && (widens || box->byte_stride[NPU_TO] != 1);
  bool transposed = false;

  order_loops(box, NPU_FROM);
  for (int level = 1; level < box->depth; level++)
    transposed |= box->loops[level].stride[NPU_TO] < box->loops[0].stride[NPU_TO];
  if (transposed)
    bring_forward(box, output_leads ? 0 : 1, NPU_TO);
  /* Narrow tiles are taken side by side, to make rows that are long enough to transpose. */
  if (transposed && box->byte_stride[NPU_FROM] != 1 && box->depth > 2 &&
      box->loops[1].count < NPU_SHORT_ROW)
    bring_forward(box, 2, NPU_TO);
  /* Parameters along a row must be adjacent. Rows of one element have no such need. */
  if (box->depth &&
      (box->loops[0].stride[NPU_FROM_QUANT] > 1 || box->loops[0].stride[NPU_TO_QUANT] > 1)) {
    for (int level = box->depth++; level > 0; level--)
      box->loops[level] = box->loops[level - 1];
    box->loops[0] = (NpuLoop){1};
  }
  while (box->depth < NPU_DIRECTIONS)
    box->loops[box->depth++] = (NpuLoop){1};
}

static void describe_side(Job *job, int side, const NpuConversionSide *tensor, uint8_t *data) {
  const NpuLoop *loops = job->box->loops;
  NpuView *view = &job->views[side];
  NpuQuantView *quant = &job->quant[side];

  *view = (NpuView){
      data, {0}, job->box->byte_stride[side], tensor->dtype, npu_element_size(tensor->dtype)};
  *quant = (NpuQuantView){tensor->scale,
                          tensor->zero_point,
                          {0},
                          job->conversion->rounding,
                          side == NPU_TO && job->conversion->multiply};
  for (int direction = 0; direction < NPU_DIRECTIONS; direction++) {
    view->stride[direction] = loops[direction].stride[side];
    quant->stride[direction] = loops[direction].stride[NPU_FROM_QUANT + side];
  }
  if (loops[NPU_X].count == 1)
    view->stride[NPU_X] = view->byte_stride == 1 ? view->element : 1;
}

static bool needs_buffer(const Job *job, int side) {
  const NpuView *view = &job->views[side], *to = &job->views[NPU_TO];
  bool planes = view->byte_stride != 1;

  /* A copy is one move, unless it both transposes and joins or splits planes. */
  if (job->conversion->method == NPU_CONVERT_COPY)
    return side == NPU_FROM && planes != (to->byte_stride != 1) &&
           is_contiguous(view, NPU_X) != is_contiguous(to, NPU_X);
  if (!is_contiguous(view, NPU_X) || (planes && view->element > 2))
    return true;
  return job->flat &&
         (planes || view->stride[NPU_Y] != job->box->loops[NPU_X].count * view->element);
}

/* About @limit of @count, such that the last piece is not too short for a vector. */
static ptrdiff_t piece_size(ptrdiff_t count, ptrdiff_t limit) {
  if (count <= limit || limit < WHOLE_STEP)
    return min(count, limit);
  limit -= limit % WHOLE_STEP;
  return count % limit && count % limit < NPU_SHORT_ROW ? limit - NPU_SHORT_ROW : limit;
}

static void choose_pieces(Job *job) {
  const NpuView *from = &job->views[NPU_FROM], *to = &job->views[NPU_TO];
  const NpuLoop *loops = job->box->loops;
  bool transposed = !is_contiguous(from, NPU_X) || !is_contiguous(to, NPU_X);
  bool one_step = job->conversion->method != NPU_CONVERT_REAL || is_float32(from) || is_float32(to);

  if (one_step && !transposed && !job->flat && !job->buffered[NPU_FROM] && !job->buffered[NPU_TO]) {
    for (int direction = 0; direction < NPU_DIRECTIONS; direction++)
      job->piece[direction] = loops[direction].count;
    return;
  }
  ptrdiff_t rows = transposed ? min(loops[NPU_Y].count, PIECE / TRANSPOSED_ROW) : 1;
  job->piece[NPU_X] = piece_size(loops[NPU_X].count, PIECE / rows);
  job->piece[NPU_Y] = piece_size(loops[NPU_Y].count, PIECE / job->piece[NPU_X]);
  job->piece[NPU_Z] = min(loops[NPU_Z].count, PIECE / (job->piece[NPU_X] * job->piece[NPU_Y]));
}

void npu_conversion_run_box(const NpuConversion *self, NpuBox *box, const uint8_t *from,
                            uint8_t *to) {
  Buffers buffers;
  Job job = {.conversion = self, .box = box, .buffers = &buffers};
  ptrdiff_t count[NPU_DIRECTIONS] = {0};

  arrange(self, box);
  describe_side(&job, NPU_FROM, &self->from, (uint8_t *)from);
  describe_side(&job, NPU_TO, &self->to, to);
  job.flat = self->method != NPU_CONVERT_COPY && box->loops[NPU_X].count < NPU_SHORT_ROW;
  for (int side = NPU_FROM; side <= NPU_TO; side++) {
    job.buffered[side] = needs_buffer(&job, side);
    buffers.spread[side].source = NULL;
  }
  choose_pieces(&job);
  run_loops(&job, box->depth - 1, box->start, count);
}
