#include "gst/video/frame.h"

#include "gst/result-meta.h"
#include "gst/video/dmabuf.h"
#include "runtime/base/private.h"

/* The end of the last sample of any component, with the planes laid out as given. */
static gsize measure(const GstVideoFormatInfo *format, gint width, gint height,
                     const gsize *offsets, const gint *strides) {
  gsize end = 0;

  for (guint i = 0; i < format->n_components; i++) {
    guint plane = format->plane[i];
    gsize columns = GST_VIDEO_SUB_SCALE(format->w_sub[i], width);
    gsize rows = GST_VIDEO_SUB_SCALE(format->h_sub[i], height);

    end = MAX(end, offsets[plane] + (rows - 1) * MAX(strides[plane], 0) +
                       (columns - 1) * format->pixel_stride[i] + format->poffset[i] + 1);
  }
  return end;
}

gboolean npu_frame_map(GstVideoFrame *frame, const GstVideoInfo *caps_info, GstBuffer *buffer,
                       GstMapFlags flags, GError **error) {
  const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);
  const GstVideoFormatInfo *format = caps_info->finfo;

  if (meta && (meta->format != format->format || meta->width < (guint)caps_info->width ||
               meta->height < (guint)caps_info->height))
    return npu_fail(error, NPU_ERROR_INVALID, "a frame is %s %ux%u, but its caps say %s %dx%d",
                    gst_video_format_to_string(meta->format), meta->width, meta->height,
                    format->name, caps_info->width, caps_info->height);

  gsize size = gst_buffer_get_size(buffer);
  gsize needed =
      meta ? measure(format, (gint)meta->width, (gint)meta->height, meta->offset, meta->stride)
           : caps_info->size;
  if (size < needed)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "a frame has %" G_GSIZE_FORMAT " bytes, but %s %dx%d takes %" G_GSIZE_FORMAT
                    "\nhint: put rawvideoparse after a source of plain bytes",
                    size, format->name, caps_info->width, caps_info->height, needed);
  if (!gst_video_frame_map(frame, caps_info, buffer, flags | GST_VIDEO_FRAME_MAP_FLAG_NO_REF))
    return npu_fail(error, NPU_ERROR_IO, "cannot map a frame's memory");
  return TRUE;
}

static NpuPixelFormat pixel_format(GstVideoFormat format) {
  switch (format) {
  case GST_VIDEO_FORMAT_NV12:
    return NPU_PIXEL_NV12;
  case GST_VIDEO_FORMAT_NV21:
    return NPU_PIXEL_NV21;
  case GST_VIDEO_FORMAT_I420:
  case GST_VIDEO_FORMAT_YV12:
    return NPU_PIXEL_I420;
  case GST_VIDEO_FORMAT_Y42B:
    return NPU_PIXEL_Y42B;
  case GST_VIDEO_FORMAT_Y444:
    return NPU_PIXEL_Y444;
  case GST_VIDEO_FORMAT_YUY2:
    return NPU_PIXEL_YUY2;
  case GST_VIDEO_FORMAT_UYVY:
    return NPU_PIXEL_UYVY;
  case GST_VIDEO_FORMAT_RGB:
    return NPU_PIXEL_RGB;
  case GST_VIDEO_FORMAT_BGR:
    return NPU_PIXEL_BGR;
  case GST_VIDEO_FORMAT_RGBx:
  case GST_VIDEO_FORMAT_RGBA:
    return NPU_PIXEL_RGBX;
  case GST_VIDEO_FORMAT_BGRx:
  case GST_VIDEO_FORMAT_BGRA:
    return NPU_PIXEL_BGRX;
  case GST_VIDEO_FORMAT_xRGB:
  case GST_VIDEO_FORMAT_ARGB:
    return NPU_PIXEL_XRGB;
  case GST_VIDEO_FORMAT_xBGR:
  case GST_VIDEO_FORMAT_ABGR:
    return NPU_PIXEL_XBGR;
  default:
    return NPU_PIXEL_GRAY8;
  }
}

gboolean npu_frame_read_caps(GstVideoInfo *info, const GstCaps *caps) {
  GstVideoColorimetry stated = {0};

  if (!npu_dmabuf_read_caps(info, caps))
    return FALSE;

  const GstStructure *structure = gst_caps_get_structure(caps, 0);
  const gchar *text = gst_structure_get_string(structure, "colorimetry");
  const gchar *site = gst_structure_get_string(structure, "chroma-site");
  if (text && gst_video_colorimetry_from_string(&stated, text) &&
      stated.range != GST_VIDEO_COLOR_RANGE_UNKNOWN && !GST_VIDEO_INFO_IS_RGB(info))
    info->colorimetry.range = stated.range;
  if (site)
    info->chroma_site = gst_video_chroma_site_from_string(site);
  return TRUE;
}

/* What the caps leave unknown follows GStreamer's own defaults: BT.601 up to 576 lines and BT.709
 * above, limited range for YUV, and full range for grey. */
static void describe_color(const GstVideoInfo *info, NpuImageFormat *format) {
  GstVideoColorRange range = info->colorimetry.range;

  if (!gst_video_color_matrix_get_Kr_Kb(info->colorimetry.matrix, &format->kr, &format->kb))
    gst_video_color_matrix_get_Kr_Kb(info->height > 576 ? GST_VIDEO_COLOR_MATRIX_BT709
                                                        : GST_VIDEO_COLOR_MATRIX_BT601,
                                     &format->kr, &format->kb);
  format->full_range = range == GST_VIDEO_COLOR_RANGE_UNKNOWN
                           ? !GST_VIDEO_INFO_IS_YUV(info)
                           : range == GST_VIDEO_COLOR_RANGE_0_255;
  format->h_cosited = (info->chroma_site & GST_VIDEO_CHROMA_SITE_H_COSITED) != 0;
  format->v_cosited = (info->chroma_site & GST_VIDEO_CHROMA_SITE_V_COSITED) != 0;
}

void npu_frame_to_image(const GstVideoFrame *frame, NpuImage *image) {
  const GstVideoInfo *info = &frame->info;
  guint n_planes = GST_VIDEO_FRAME_N_PLANES(frame);

  *image = (NpuImage){.format = {
                          .format = pixel_format(GST_VIDEO_INFO_FORMAT(info)),
                          .width = info->width,
                          .height = info->height,
                          .par_n = info->par_n > 0 ? info->par_n : 1,
                          .par_d = info->par_n > 0 ? info->par_d : 1,
                      }};
  describe_color(info, &image->format);
  for (guint i = 0; i < n_planes; i++) {
    guint plane = n_planes == 3 ? GST_VIDEO_FRAME_COMP_PLANE(frame, i) : i;

    image->planes[i] = GST_VIDEO_FRAME_PLANE_DATA(frame, plane);
    image->strides[i] = GST_VIDEO_FRAME_PLANE_STRIDE(frame, plane);
  }
}

static gboolean get_crop_meta(const GstVideoFrame *frame, NpuRect *rect) {
  const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta(frame->buffer);
  guint width = (guint)frame->info.width, height = (guint)frame->info.height;

  if (!crop || !crop->width || !crop->height || crop->x >= width || crop->y >= height)
    return FALSE;
  *rect = (NpuRect){(gint)crop->x, (gint)crop->y, (gint)MIN(crop->width, width - crop->x),
                    (gint)MIN(crop->height, height - crop->y)};
  return TRUE;
}

NpuRect npu_frame_get_picture(const GstVideoFrame *frame, const GstVideoInfo *caps_info) {
  return npu_picture_locate(frame->buffer, caps_info->width, caps_info->height);
}

NpuRect npu_frame_get_crop(const GstVideoFrame *frame, const GstVideoInfo *caps_info) {
  NpuRect crop;

  return get_crop_meta(frame, &crop) ? crop : npu_frame_get_picture(frame, caps_info);
}

gboolean npu_frame_is_plain(GstBuffer *buffer, const GstVideoInfo *caps_info) {
  const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);

  if (!meta)
    return TRUE;
  for (guint i = 0; i < meta->n_planes; i++) {
    if (meta->stride[i] != caps_info->stride[i] || meta->offset[i] != caps_info->offset[i])
      return FALSE;
  }
  return meta->width == (guint)caps_info->width && meta->height == (guint)caps_info->height;
}

GstVideoFrame npu_frame_view(const GstVideoFrame *frame, gint x, gint y, gint width, gint height) {
  const GstVideoFormatInfo *format = frame->info.finfo;
  GstVideoFrame view = *frame;

  view.info.width = width;
  view.info.height = height;
  for (guint component = format->n_components; component-- > 0;) {
    guint plane = format->plane[component];
    gssize column = x >> format->w_sub[component], row = y >> format->h_sub[component];

    view.data[plane] = (guint8 *)frame->data[plane] + row * frame->info.stride[plane] +
                       column * format->pixel_stride[component];
  }
  return view;
}

static gboolean keep_meta(GstBuffer *from, GstMeta **meta, gpointer to) {
  const GstMetaInfo *info = (*meta)->info;
  GstMetaTransformCopy whole = {FALSE, 0, -1};

  if (info->transform_func && info->api != GST_VIDEO_CROP_META_API_TYPE &&
      !gst_meta_api_type_has_tag(info->api, g_quark_from_static_string(GST_META_TAG_MEMORY_STR)))
    info->transform_func(to, *meta, from, g_quark_from_static_string("gst-copy"), &whole);
  return TRUE;
}

gboolean npu_frame_copy_plain(GstBuffer *buffer, const GstVideoInfo *caps_info, GstBuffer *to,
                              GError **error) {
  GstVideoFrame source, target;
  gboolean copied = FALSE;

  if (!npu_frame_map(&source, caps_info, buffer, GST_MAP_READ, error))
    return FALSE;
  if (npu_frame_map(&target, caps_info, to, GST_MAP_WRITE, error)) {
    const GstVideoFormatInfo *format = caps_info->finfo;
    NpuRect picture = npu_frame_get_picture(&source, caps_info);
    /* A packed pair of pixels cannot be split. */
    gint x = format->n_planes == 1 && format->w_sub[1] ? picture.x & ~1 : picture.x;
    GstVideoFrame view = npu_frame_view(&source, x, picture.y, picture.width, picture.height);

    gst_video_frame_copy(&target, &view);
    copied = TRUE;
    gst_video_frame_unmap(&target);
  }
  gst_video_frame_unmap(&source);
  gst_buffer_copy_into(to, buffer, GST_BUFFER_COPY_FLAGS | GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  gst_buffer_foreach_meta(buffer, keep_meta, to);
  return copied;
}
