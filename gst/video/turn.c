#include "gst/video/turn.h"

#include "runtime/result/result.h"

/* Pixels are copied in squares, so that reading down a column stays in the cache. */
#define BLOCK 32

/* From the upright picture to the frame: the axes change places, and then the frame's are reversed.
 */
typedef struct {
  gboolean transpose, reverse_x, reverse_y;
} Steps;

static const Steps all_steps[] = {
    [GST_VIDEO_ORIENTATION_IDENTITY] = {FALSE, FALSE, FALSE},
    [GST_VIDEO_ORIENTATION_90R] = {TRUE, FALSE, TRUE},
    [GST_VIDEO_ORIENTATION_180] = {FALSE, TRUE, TRUE},
    [GST_VIDEO_ORIENTATION_90L] = {TRUE, TRUE, FALSE},
    [GST_VIDEO_ORIENTATION_HORIZ] = {FALSE, TRUE, FALSE},
    [GST_VIDEO_ORIENTATION_VERT] = {FALSE, FALSE, TRUE},
    [GST_VIDEO_ORIENTATION_UL_LR] = {TRUE, FALSE, FALSE},
    [GST_VIDEO_ORIENTATION_UR_LL] = {TRUE, TRUE, TRUE},
};

gboolean npu_turn_transposes(GstVideoOrientationMethod turn) {
  return all_steps[turn].transpose;
}

GstVideoOrientationMethod npu_turn_invert(GstVideoOrientationMethod turn) {
  if (turn == GST_VIDEO_ORIENTATION_90R)
    return GST_VIDEO_ORIENTATION_90L;
  return turn == GST_VIDEO_ORIENTATION_90L ? GST_VIDEO_ORIENTATION_90R : turn;
}

NpuRect npu_turn_rect(GstVideoOrientationMethod turn, NpuRect rect, gint width, gint height) {
  Steps steps = all_steps[turn];

  if (steps.reverse_x)
    rect.x = width - rect.x - rect.width;
  if (steps.reverse_y)
    rect.y = height - rect.y - rect.height;
  return steps.transpose ? (NpuRect){rect.y, rect.x, rect.height, rect.width} : rect;
}

/* A grid of samples, each of @size bytes, that lie @step apart in rows that lie @stride apart. */
typedef struct {
  const guint8 *data;
  gssize step, stride;
  gint width, height, size;
} Plane;

/* The same samples, as they lie in the upright picture. */
static Plane view_upright(Plane plane, Steps steps) {
  if (steps.reverse_x) {
    plane.data += (plane.width - 1) * plane.step;
    plane.step = -plane.step;
  }
  if (steps.reverse_y) {
    plane.data += (plane.height - 1) * plane.stride;
    plane.stride = -plane.stride;
  }
  if (steps.transpose)
    return (Plane){plane.data, plane.stride, plane.step, plane.height, plane.width, plane.size};
  return plane;
}

static inline void copy_samples(Plane from, guint8 *to, gsize size) {
  for (gint top = 0; top < from.height; top += BLOCK) {
    for (gint left = 0; left < from.width; left += BLOCK) {
      for (gint y = top; y < MIN(top + BLOCK, from.height); y++) {
        for (gint x = left; x < MIN(left + BLOCK, from.width); x++)
          memcpy(to + ((gsize)y * from.width + x) * size,
                 from.data + y * from.stride + x * from.step, size);
      }
    }
  }
}

/* With the size a constant, each copy is one move. */
static void copy_plane(Plane from, guint8 *to) {
  if (from.size == 1)
    copy_samples(from, to, 1);
  else if (from.size == 2)
    copy_samples(from, to, 2);
  else if (from.size == 3)
    copy_samples(from, to, 3);
  else
    copy_samples(from, to, 4);
}

/* Gives the number of planes. Packed YUV is seen as three. */
static guint list_planes(const NpuImage *image, Plane planes[3]) {
  NpuPixelFormat format = image->format.format;
  gint width = image->format.width, height = image->format.height;
  gint half_width = (width + 1) / 2, half_height = (height + 1) / 2;

  for (guint i = 0; i < 3; i++)
    planes[i] = (Plane){image->planes[i], 1, image->strides[i], width, height, 1};
  switch (format) {
  case NPU_PIXEL_NV12:
  case NPU_PIXEL_NV21:
    planes[1] = (Plane){image->planes[1], 2, image->strides[1], half_width, half_height, 2};
    return 2;
  case NPU_PIXEL_I420:
    planes[1].height = planes[2].height = half_height;
    G_GNUC_FALLTHROUGH;
  case NPU_PIXEL_Y42B:
    planes[1].width = planes[2].width = half_width;
    G_GNUC_FALLTHROUGH;
  case NPU_PIXEL_Y444:
    return 3;
  case NPU_PIXEL_YUY2:
  case NPU_PIXEL_UYVY:
    planes[1] = (Plane){
        image->planes[0] + (format == NPU_PIXEL_YUY2), 4, image->strides[0], half_width, height, 1};
    planes[2] = planes[1];
    planes[2].data += 2;
    planes[0].data += format == NPU_PIXEL_UYVY;
    planes[0].step = 2;
    return 3;
  case NPU_PIXEL_GRAY8:
    return 1;
  default:
    planes[0].step = planes[0].size = format == NPU_PIXEL_RGB || format == NPU_PIXEL_BGR ? 3 : 4;
    return 1;
  }
}

/* Spreads the first half of the rows over all @height of them. */
static void double_rows(guint8 *plane, gsize width, gint height) {
  for (gint y = height - 1; y > 0; y--)
    memcpy(plane + y * width, plane + (y / 2) * width, width);
}

void npu_turn_image(GstVideoOrientationMethod turn, NpuImage *image, GByteArray *storage) {
  Steps steps = all_steps[turn];
  const NpuImageFormat old = image->format;
  gboolean is_422 =
      old.format == NPU_PIXEL_Y42B || old.format == NPU_PIXEL_YUY2 || old.format == NPU_PIXEL_UYVY;
  Plane planes[3];
  guint n_planes = list_planes(image, planes);
  gsize room = (gsize)(old.width + 1) * (old.height + 1) * planes[0].size; /* for any one plane */

  if (steps.transpose) {
    image->format.width = old.height;
    image->format.height = old.width;
    image->format.par_n = old.par_d;
    image->format.par_d = old.par_n;
    image->format.h_cosited = old.v_cosited;
    image->format.v_cosited = old.h_cosited;
  }
  /* On its side, 4:2:2 has half the rows of chroma and all the columns, as no format does. */
  if (is_422)
    image->format.format = steps.transpose ? NPU_PIXEL_Y444 : NPU_PIXEL_Y42B;

  g_byte_array_set_size(storage, n_planes * room);
  for (guint i = 0; i < n_planes; i++) {
    Plane upright = view_upright(planes[i], steps);
    guint8 *to = storage->data + i * room;

    copy_plane(upright, to);
    if (is_422 && steps.transpose && i > 0)
      double_rows(to, upright.width, image->format.height);
    image->planes[i] = to;
    image->strides[i] = (gssize)upright.width * upright.size;
  }
}

/* A box of no size is a point. */
static NpuBox box_back(Steps steps, NpuBox box, gint width, gint height) {
  if (steps.transpose)
    box = (NpuBox){box.y, box.x, box.height, box.width};
  if (steps.reverse_x)
    box.x = (gfloat)width - box.x - box.width;
  if (steps.reverse_y)
    box.y = (gfloat)height - box.y - box.height;
  return box;
}

static void mask_back(Steps steps, NpuMask *mask, gint width, gint height) {
  if (!mask)
    return;

  /* The way back has the reversals on the other side of the transposition. */
  Steps back = steps.transpose ? (Steps){TRUE, steps.reverse_y, steps.reverse_x} : steps;
  g_autoptr(GBytes) old = mask->cells;
  gsize size = g_bytes_get_size(old);
  guint8 *cells = g_malloc(size);
  Plane grid = {
      g_bytes_get_data(old, NULL), 1, mask->columns, (gint)mask->columns, (gint)mask->rows, 1};

  grid = view_upright(grid, size ? back : (Steps){back.transpose});
  copy_plane(grid, cells);
  mask->cells = g_bytes_new_take(cells, size);
  mask->columns = grid.width;
  mask->rows = grid.height;
  mask->box = box_back(steps, mask->box, width, height);
  mask->canvas = box_back(steps, mask->canvas, width, height);
}

/* The numbers stay as they are stored, and only their place turns. */
static void arrays_back(Steps steps, NpuResult *result, gint width, gint height) {
  NpuBox origin = box_back(steps, (NpuBox){0, 0}, width, height);
  NpuBox right = box_back(steps, (NpuBox){1, 0}, width, height);
  NpuBox below = box_back(steps, (NpuBox){0, 1}, width, height);
  NpuMapping back = {right.x - origin.x, below.y - origin.y, origin.x, origin.y, width, height,
                     below.x - origin.x, right.y - origin.y};
  g_auto(GStrv) names = npu_result_list_names(result);

  for (GStrv name = names; *name; name++) {
    NpuArray *array = npu_result_get_array(result, *name);
    g_autoptr(NpuArray) moved = array ? npu_array_move(array, &back) : NULL;

    if (moved)
      npu_result_set_array(result, *name, moved);
  }
}

void npu_turn_result_back(GstVideoOrientationMethod turn, NpuResult *result, gint width,
                          gint height) {
  Steps steps = all_steps[turn];

  if (!result || turn == GST_VIDEO_ORIENTATION_IDENTITY)
    return;
  mask_back(steps, result->mask, width, height);
  arrays_back(steps, result, width, height);
  for (guint i = 0; i < npu_result_get_n_detections(result); i++) {
    NpuDetection *detection = result->detections->pdata[i];

    /* An oriented box keeps its angle, since its sides change places too, unless it is mirrored. */
    detection->box = box_back(steps, detection->box, width, height);
    if (detection->oriented && (steps.transpose + steps.reverse_x + steps.reverse_y) % 2)
      detection->angle = -detection->angle;
    for (guint k = 0; k < detection->n_keypoints; k++) {
      NpuKeypoint *point = &detection->keypoints[k];
      NpuBox moved = box_back(steps, (NpuBox){point->x, point->y}, width, height);

      point->x = moved.x;
      point->y = moved.y;
    }
    mask_back(steps, detection->mask, width, height);
    npu_turn_result_back(turn, detection->result, width, height);
  }
}
