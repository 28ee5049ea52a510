#include "tests/support/picture.h"

#include <math.h>
#include <string.h>

/* The bytes of a packed pixel, or of a pair for 4:2:2. */
static const gchar *byte_order(NpuPixelFormat format) {
  static const gchar *const orders[NPU_PIXEL_GRAY8 + 1] = {
      [NPU_PIXEL_YUY2] = "YUYV", [NPU_PIXEL_UYVY] = "UYVY", [NPU_PIXEL_RGB] = "RGB",
      [NPU_PIXEL_BGR] = "BGR",   [NPU_PIXEL_RGBX] = "RGBx", [NPU_PIXEL_BGRX] = "BGRx",
      [NPU_PIXEL_XRGB] = "xRGB", [NPU_PIXEL_XBGR] = "xBGR"};
  return orders[format];
}

static gboolean is_rgb(NpuPixelFormat format) {
  return byte_order(format) && strchr(byte_order(format), 'R');
}

static gboolean is_semi_planar(NpuPixelFormat format) {
  return format == NPU_PIXEL_NV12 || format == NPU_PIXEL_NV21;
}

static gint count_components(NpuPixelFormat format) {
  return format == NPU_PIXEL_GRAY8 ? 1 : 3;
}

static gint x_subsampling(NpuPixelFormat format, gint c) {
  return c == 0 || is_rgb(format) || format == NPU_PIXEL_Y444 ? 1 : 2;
}

static gint y_subsampling(NpuPixelFormat format, gint c) {
  return c > 0 && (is_semi_planar(format) || format == NPU_PIXEL_I420) ? 2 : 1;
}

static gint component_width(const NpuImageFormat *format, gint c) {
  return (format->width - 1) / x_subsampling(format->format, c) + 1;
}

static gint component_height(const NpuImageFormat *format, gint c) {
  return (format->height - 1) / y_subsampling(format->format, c) + 1;
}

static gint count_planes(NpuPixelFormat format) {
  return byte_order(format) ? 1 : is_semi_planar(format) ? 2 : count_components(format);
}

static gint row_bytes(const NpuImageFormat *format, gint plane) {
  const gchar *order = byte_order(format->format);
  if (order)
    return component_width(format, 1) * (gint)strlen(order);
  return component_width(format, plane) * (plane == 1 && is_semi_planar(format->format) ? 2 : 1);
}

guint8 *test_image_at(const NpuImage *image, gint c, gint x, gint y) {
  const NpuPixelFormat format = image->format.format;
  const gchar *order = byte_order(format);
  gint plane = c, byte = x;
  if (order) {
    const gint size = !is_rgb(format) && c == 0 ? 2 : (gint)strlen(order);
    plane = 0;
    byte = x * size + (gint)(strchr(order, (is_rgb(format) ? "RGB" : "YUV")[c]) - order);
  } else if (c > 0 && is_semi_planar(format)) {
    plane = 1;
    byte = 2 * x + ((c == 2) == (format == NPU_PIXEL_NV12));
  }
  return (guint8 *)image->planes[plane] + y * image->strides[plane] + byte;
}

NpuImageFormat test_format(NpuPixelFormat format, gint width, gint height) {
  return (NpuImageFormat){format, width, height, 1, 1, .kr = 0.2126, .kb = 0.0722, .h_cosited = 1};
}

static guint8 scramble(guint32 seed, gint c, gint x, gint y) {
  guint32 bits = (seed * 3 + c) * 0x9e3779b1u + x * 0x85ebca6bu + y * 0xc2b2ae35u;
  bits = (bits ^ bits >> 15) * 0x2c1b3c6du;
  return (bits ^ bits >> 12) * 0x297a2d39u >> 24;
}

static guint8 paint(TestContent content, gboolean chroma, guint32 seed, gint c, gint x, gint y) {
  if (content == TEST_NOISE)
    return scramble(seed, c, x, y);
  if (content == TEST_EDGES)
    return scramble(seed, c, x / 3, y / 5) & 1 ? 255 : 0;
  const gint ramp = ABS((x * (c + 1) + y * (3 - c)) / 8 % 128 - 64) - 32;
  const gint block = scramble(seed, c, x / 67, y / 45) / 4 - 32;
  const gint grain = scramble(seed, c, x, y) % 9 - 4;
  return 128 + (ramp + block + grain) / (chroma ? 3 : 1);
}

gsize test_image_size(const NpuImage *image) {
  const gint last = count_planes(image->format.format) - 1;
  return image->planes[last] - image->planes[0] + row_bytes(&image->format, last) +
         image->strides[last] * (component_height(&image->format, last) - 1);
}

NpuImage *test_image_new(const NpuImageFormat *format, TestContent content, gint padding,
                         guint32 seed) {
  NpuImage *image = g_new0(NpuImage, 1);
  const gint n_planes = count_planes(format->format);
  gsize offsets[4] = {0};
  image->format = *format;
  for (gint i = 0; i < n_planes; i++) {
    image->strides[i] = row_bytes(format, i) + padding;
    offsets[i + 1] = offsets[i] + image->strides[i] * component_height(format, i);
  }
  const gsize size = offsets[n_planes] - padding;
  const guint8 *data = memset(g_malloc(size), 0xa5, size);
  image->planes[0] = data;
  for (gint i = 1; i < n_planes; i++)
    image->planes[i] = data + offsets[i];
  for (gint c = 0; c < count_components(format->format); c++) {
    const gint width = component_width(format, c);
    const gboolean chroma = c > 0 && !is_rgb(format->format);
    for (gint y = 0; y < component_height(format, c); y++) {
      for (gint x = 0; x < width; x++)
        *test_image_at(image, c, x, y) = paint(content, chroma, seed, c, x, y);
    }
  }
  return image;
}

void test_image_free(NpuImage *image) {
  g_free((gpointer)image->planes[0]);
  g_free(image);
}

NpuRect test_place(const SimaPluginProcessCvuStagePayload *payload, const NpuImageFormat *format,
                   NpuRect region, gint width, gint height) {
  const gdouble w = 1.0 * region.width * format->par_n / format->par_d, h = region.height;
  const gboolean centre = payload->align == NPU_ALIGN_CENTER;
  NpuRect at = {0, 0, width, height};
  if (payload->resize == NPU_RESIZE_NONE) {
    at = (NpuRect){0, 0, region.width, region.height};
  } else if (payload->resize == NPU_RESIZE_CROP) {
    const gdouble r = fmax(width / w, height / h);
    at = (NpuRect){0, 0, (gint)rint(w * r), (gint)rint(h * r)};
  } else if (payload->resize == NPU_RESIZE_LETTERBOX) {
    const gdouble r = fmin(width / w, height / h);
    at.width = (gint)fmax(centre ? rint(w * r) : w * r, 1);
    at.height = (gint)fmax(centre ? rint(h * r) : h * r, 1);
  }
  if (centre || payload->resize == NPU_RESIZE_CROP) {
    at.x = (width - at.width) / 2;
    at.y = (height - at.height) / 2;
  }
  return at;
}

/* One axis of one component: the region, its scaled length, and the component's grid. */
typedef struct {
  gint start, length, scaled, subsampling;
  gboolean cosited;
} Scale;

#define MAX_TERMS 512

typedef struct {
  gint n, indices[MAX_TERMS];
  gdouble weights[MAX_TERMS];
} Terms;

static void add_term(Terms *terms, const Scale *s, gdouble index, gdouble weight) {
  const gint first = s->start / s->subsampling, last = (s->start + s->length - 1) / s->subsampling;
  g_assert(terms->n < MAX_TERMS);
  terms->indices[terms->n] = CLAMP((gint)index, first, last);
  terms->weights[terms->n++] = weight;
}

/* From the region's coordinates, in which pixel i spans i to i + 1, to the component's. */
static gdouble to_component(const Scale *s, gdouble at) {
  return (s->start + at + (s->subsampling == 2 && s->cosited ? 0.5 : 0)) / s->subsampling;
}

/* Pillow stretches its filter when it shrinks, and shares the weight among the pixels that exist.
 */
static void add_antialiased_terms(Terms *terms, const Scale *s, gboolean cubic, gdouble centre,
                                  gdouble ratio) {
  const gdouble width = fmax(ratio / s->subsampling, 1), at = to_component(s, centre);
  gdouble total = 0;
  for (gint j = s->start / s->subsampling; j <= (s->start + s->length - 1) / s->subsampling; j++) {
    const gdouble d = fabs(j + 0.5 - at) / width;
    if (d < 1)
      add_term(terms, s, j, cubic ? 1 - 2.5 * d * d + 1.5 * d * d * d : 1 - d);
    else if (d < 2 && cubic)
      add_term(terms, s, j, -0.5 * (d - 1) * (d - 2) * (d - 2));
  }
  for (gint j = 0; j < terms->n; j++)
    total += terms->weights[j];
  for (gint j = 0; j < terms->n; j++)
    terms->weights[j] /= total;
}

static void find_terms(Terms *terms, const Scale *s, NpuScaling scaling, gboolean shrinks, gint i) {
  const gdouble ratio = 1 / (1.0 * s->scaled / s->length), centre = (i + 0.5) * ratio;
  terms->n = 0;
  if (scaling == NPU_SCALING_NEAREST) {
    add_term(terms, s, (s->start + floor(i * ratio)) / s->subsampling, 1);
  } else if (scaling == NPU_SCALING_BILINEAR || scaling == NPU_SCALING_ASYMMETRIC_BILINEAR) {
    const gdouble sampled = scaling == NPU_SCALING_BILINEAR ? centre : i * ratio + 0.5;
    const gdouble at = to_component(s, CLAMP(sampled, 0.5, s->length - 0.5)) - 0.5;
    add_term(terms, s, floor(at), 1 - (at - floor(at)));
    add_term(terms, s, floor(at) + 1, at - floor(at));
  } else if (scaling == NPU_SCALING_BICUBIC) {
    const gdouble at = to_component(s, centre) - 0.5, t = at - floor(at), u = 1 - t;
    add_term(terms, s, floor(at) - 1, -0.75 * t * u * u);
    add_term(terms, s, floor(at), 1 - 2.25 * t * t + 1.25 * t * t * t);
    add_term(terms, s, floor(at) + 1, 1 - 2.25 * u * u + 1.25 * u * u * u);
    add_term(terms, s, floor(at) + 2, -0.75 * u * t * t);
  } else if (scaling != NPU_SCALING_AREA) {
    add_antialiased_terms(terms, s, scaling == NPU_SCALING_ANTIALIASED_BICUBIC, centre, ratio);
  } else {
    const gdouble from = to_component(s, 1.0 * i * s->length / s->scaled);
    const gdouble to = to_component(s, (i + 1.0) * s->length / s->scaled);
    /* Unless both axes shrink, OpenCV gives all that lies past the first pixel to the second. */
    for (gint j = (gint)from; j < to; j++)
      add_term(terms, s, shrinks ? j : MIN(j, (gint)from + 1),
               (fmin(to, j + 1) - fmax(from, j)) / (to - from));
  }
}

static gdouble resample(const NpuImage *image, NpuScaling scaling, NpuRect region, NpuRect at,
                        gint c, gint x, gint y) {
  const NpuImageFormat *f = &image->format;
  const Scale across = {region.x, region.width, at.width, x_subsampling(f->format, c),
                        f->h_cosited};
  const Scale down = {region.y, region.height, at.height, y_subsampling(f->format, c),
                      f->v_cosited};
  const gboolean shrinks = at.width <= region.width && at.height <= region.height;
  if (scaling == NPU_SCALING_ANTIALIASED_BILINEAR && at.width >= region.width &&
      at.height >= region.height)
    scaling = NPU_SCALING_BILINEAR;
  Terms columns, rows;
  gdouble sum = 0;
  find_terms(&columns, &across, scaling, shrinks, x - at.x);
  find_terms(&rows, &down, scaling, shrinks, y - at.y);
  for (gint j = 0; j < rows.n; j++) {
    for (gint i = 0; i < columns.n; i++)
      sum += rows.weights[j] * columns.weights[i] *
             *test_image_at(image, c, columns.indices[i], rows.indices[j]);
  }
  return CLAMP(sum, 0, 255);
}

/* Gives red, green, blue and gray. */
static void convert(const NpuImageFormat *f, const gdouble in[3], gdouble out[4]) {
  if (is_rgb(f->format)) {
    memcpy(out, in, 3 * sizeof *in);
    out[3] = 0.299 * in[0] + 0.587 * in[1] + 0.114 * in[2];
    return;
  }
  const gdouble y = f->full_range ? in[0] : (in[0] - 16) / 219 * 255;
  const gdouble pb = f->full_range ? in[1] - 128 : (in[1] - 128) / 224 * 255;
  const gdouble pr = f->full_range ? in[2] - 128 : (in[2] - 128) / 224 * 255;
  out[0] = y + 2 * (1 - f->kr) * pr;
  out[2] = y + 2 * (1 - f->kb) * pb;
  out[1] = (y - f->kr * out[0] - f->kb * out[2]) / (1 - f->kr - f->kb);
  out[3] = y;
}

static void find_neighbours(Terms *terms, const Scale *s, gdouble position) {
  const gdouble at = to_component(s, position - s->start) - 0.5;
  terms->n = 0;
  add_term(terms, s, floor(at), 1 - (at - floor(at)));
  add_term(terms, s, floor(at) + 1, at - floor(at));
}

void test_sample(const NpuImage *image, NpuRect bounds, gdouble x, gdouble y, gdouble out[4]) {
  const NpuImageFormat *f = &image->format;
  gdouble in[3] = {0, 128, 128};
  for (gint c = 0; c < count_components(f->format); c++) {
    Terms columns, rows;
    find_neighbours(&columns,
                    &(Scale){bounds.x, bounds.width, 0, x_subsampling(f->format, c), f->h_cosited},
                    x);
    find_neighbours(
        &rows, &(Scale){bounds.y, bounds.height, 0, y_subsampling(f->format, c), f->v_cosited}, y);
    in[c] = 0;
    for (gint row = 0; row < 2; row++) {
      for (gint column = 0; column < 2; column++)
        in[c] += rows.weights[row] * columns.weights[column] *
                 *test_image_at(image, c, columns.indices[column], rows.indices[row]);
    }
  }
  convert(f, in, out);
  for (gint c = 0; c < 4; c++)
    out[c] = CLAMP(out[c], 0, 255);
}

gdouble *test_preprocess(const SimaPluginProcessCvuStagePayload *payload, const NpuImage *image,
                         const NpuRect *region, gint width, gint height) {
  const NpuImageFormat *format = &image->format;
  const NpuRect from = region ? *region : (NpuRect){0, 0, format->width, format->height};
  const NpuRect at = test_place(payload, format, from, width, height);
  const gint n_channels = payload->color == NPU_COLOR_GRAY ? 1 : 3;
  gdouble *canvas = g_new(gdouble, (gsize)width * height * n_channels), *next = canvas;
  for (gint y = 0; y < height; y++) {
    for (gint x = 0; x < width; x++) {
      gdouble in[3] = {0, 128, 128};
      gdouble out[4] = {payload->pad, payload->pad, payload->pad, payload->pad};
      if (x >= at.x && x < at.x + at.width && y >= at.y && y < at.y + at.height) {
        for (gint c = 0; c < count_components(format->format); c++)
          in[c] = resample(image, payload->scaling, from, at, c, x, y);
        convert(format, in, out);
      }
      for (gint c = 0; c < n_channels; c++) {
        const gdouble level = out[n_channels == 1                   ? 3
                                  : payload->color == NPU_COLOR_BGR ? 2 - c
                                                                    : c];
        *next++ = CLAMP(level, 0, 255);
      }
    }
  }
  return canvas;
}
