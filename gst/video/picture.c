#include "gst/video/picture.h"

#include <math.h>

#include "gst/video/frame.h"
#include "gst/video/turn.h"

/* The width and the height of what the model saw, in the frame's own pixels. */
static void measure_seen(const NpuPreprocessMeta *meta, GstVideoOrientationMethod turn,
                         gdouble size[2]) {
  gboolean transposes = npu_turn_transposes(turn);

  size[transposes] = MIN(meta->scaled_width, meta->resized_width) * meta->affine[0];
  size[!transposes] = MIN(meta->scaled_height, meta->resized_height) * meta->affine[4];
}

/* A stretched picture gets pixels that are not square, so that it is shown in the source's shape.
 */
static GstVideoInfo describe(const NpuPictureOutput *self, const NpuDecoder *decoder,
                             const NpuPreprocessMeta *meta, GstVideoOrientationMethod turn) {
  gboolean transposes = npu_turn_transposes(turn);
  gint size[2];
  gdouble seen[2];
  GstVideoInfo info;

  npu_decoder_get_picture_size(decoder, meta, &size[transposes], &size[!transposes]);
  gst_video_info_set_format(&info, GST_VIDEO_FORMAT_RGB, size[0], size[1]);
  info.fps_n = self->source.fps_n;
  info.fps_d = MAX(self->source.fps_d, 1);
  if (!meta)
    return info;

  measure_seen(meta, turn, seen);
  gdouble aspect = seen[0] / size[0] * size[1] / seen[1];
  if (self->source.par_n > 0)
    aspect *= (gdouble)self->source.par_n / self->source.par_d;
  /* A letterbox rounds the picture to whole pixels of the model's input. */
  if (fabs(aspect - 1) * MIN(meta->scaled_width, meta->scaled_height) > 1)
    gst_util_fraction_multiply((gint)CLAMP(lround(aspect * 720), 1, G_MAXUINT16), 720, 1, 1,
                               &info.par_n, &info.par_d);
  return info;
}

static void clear_pool(NpuPictureOutput *self) {
  gst_clear_buffer(&self->last);
  if (self->pool)
    gst_buffer_pool_set_active(self->pool, FALSE);
  gst_clear_object(&self->pool);
}

void npu_picture_output_clear(NpuPictureOutput *self) {
  clear_pool(self);
  g_clear_pointer(&self->upright, g_byte_array_unref);
  g_clear_pointer(&self->turned, g_byte_array_unref);
}

static GstCaps *set_info(NpuPictureOutput *self, const GstVideoInfo *info) {
  GstCaps *caps = gst_video_info_to_caps(info);

  clear_pool(self);
  self->info = *info;
  self->pool = gst_video_buffer_pool_new();

  GstStructure *config = gst_buffer_pool_get_config(self->pool);
  gst_buffer_pool_config_set_params(config, caps, (guint)info->size, 0, 0);
  gst_buffer_pool_set_config(self->pool, config);
  gst_buffer_pool_set_active(self->pool, TRUE);
  return caps;
}

GstCaps *npu_picture_output_negotiate(NpuPictureOutput *self, const NpuDecoder *decoder,
                                      const GstCaps *source, const NpuPreprocessMeta *meta) {
  if (!source || !npu_frame_read_caps(&self->source, source))
    self->source = (GstVideoInfo){0};

  GstVideoInfo info = describe(self, decoder, meta, GST_VIDEO_ORIENTATION_IDENTITY);
  return set_info(self, &info);
}

/* The stream's tag still says which way is up, so the picture must lie as its frames do. */
static void paint_turned(NpuPictureOutput *self, NpuDecoder *decoder, const NpuPreprocessMeta *meta,
                         GstVideoOrientationMethod turn, guint8 *pixels) {
  NpuImage image = {{NPU_PIXEL_RGB, .par_n = 1, .par_d = 1}};

  if (!self->upright) {
    self->upright = g_byte_array_new();
    self->turned = g_byte_array_new();
  }
  npu_decoder_get_picture_size(decoder, meta, &image.format.width, &image.format.height);
  image.strides[0] = 3 * (gssize)image.format.width;
  g_byte_array_set_size(self->upright, (guint)(image.strides[0] * image.format.height));
  npu_decoder_write_picture(decoder, meta, self->upright->data, image.strides[0]);
  image.planes[0] = self->upright->data;
  npu_turn_image(npu_turn_invert(turn), &image, self->turned);
  for (gssize y = 0; y < self->info.height; y++)
    memcpy(pixels + y * self->info.stride[0], image.planes[0] + y * image.strides[0],
           image.strides[0]);
}

gboolean npu_picture_output_paint(NpuPictureOutput *self, NpuDecoder *decoder, GstPad *pad,
                                  const NpuPreprocessMeta *meta, GstVideoOrientationMethod turn,
                                  GError **error) {
  GstVideoInfo info = describe(self, decoder, meta, turn);
  GstMapInfo map;

  if (!gst_video_info_is_equal(&info, &self->info)) {
    g_autoptr(GstCaps) caps = set_info(self, &info);

    gst_pad_push_event(pad, gst_event_new_caps(caps));
  }
  gst_clear_buffer(&self->last);
  if (gst_buffer_pool_acquire_buffer(self->pool, &self->last, NULL) != GST_FLOW_OK ||
      !gst_buffer_map(self->last, &map, GST_MAP_WRITE))
    return npu_fail(error, NPU_ERROR_LIMIT, "no memory for the model's picture");
  if (turn == GST_VIDEO_ORIENTATION_IDENTITY)
    npu_decoder_write_picture(decoder, meta, map.data, info.stride[0]);
  else
    paint_turned(self, decoder, meta, turn, map.data);
  gst_buffer_unmap(self->last, &map);
  return TRUE;
}

void npu_picture_output_place(NpuPictureOutput *self, const NpuSourceItem *item,
                              GstVideoOrientationMethod turn) {
  const NpuRect *rect = &item->region.rect;
  gint width = self->info.width, height = self->info.height;
  gdouble seen[2];

  measure_seen(&item->preprocess, turn, seen);

  gdouble across = width / seen[0], down = height / seen[1];
  self->mapping = (NpuMapping){across,
                               down,
                               width / 2.0 - (rect->x + rect->width / 2.0) * across,
                               height / 2.0 - (rect->y + rect->height / 2.0) * down,
                               width,
                               height};
}

/* The memory is lent and not shared, so that it returns to the pool. An element that draws on the
 * picture gets a copy. */
GstBuffer *npu_picture_output_get(const NpuPictureOutput *self, GstBuffer *frame) {
  GstMapInfo map;

  if (!self->last || !gst_buffer_map(self->last, &map, GST_MAP_READ))
    return NULL;

  GstBuffer *view =
      gst_buffer_new_wrapped_full(GST_MEMORY_FLAG_READONLY, map.data, map.size, 0, map.size,
                                  gst_buffer_ref(self->last), (GDestroyNotify)gst_buffer_unref);
  gst_buffer_unmap(self->last, &map);
  gst_buffer_copy_into(view, frame, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  return view;
}
