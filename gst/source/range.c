#include "gst/source/range.h"

#include "gst/video/frame.h"

/* The caps of a probe's event, if it has any. */
static GstCaps *get_caps(GstPadProbeInfo *info) {
  GstCaps *caps = NULL;

  if (GST_EVENT_TYPE(info->data) == GST_EVENT_CAPS)
    gst_event_parse_caps(info->data, &caps);
  return caps;
}

static gboolean is_h26x(const GstCaps *caps) {
  const GstStructure *structure = gst_caps_get_structure(caps, 0);

  return gst_structure_has_name(structure, "video/x-h264") ||
         gst_structure_has_name(structure, "video/x-h265");
}

/* All unknown if the caps do not say. */
static GstVideoColorimetry get_colorimetry(const GstCaps *caps) {
  const gchar *text = gst_structure_get_string(gst_caps_get_structure(caps, 0), "colorimetry");
  GstVideoColorimetry colorimetry = {0};

  if (text)
    gst_video_colorimetry_from_string(&colorimetry, text);
  return colorimetry;
}

/* Replaces the probe's event. One that is all unknown removes the field. */
static void set_colorimetry(GstPadProbeInfo *info, const GstVideoColorimetry *colorimetry) {
  g_autoptr(GstCaps) caps = gst_caps_copy(get_caps(info));
  g_autofree gchar *text = gst_video_colorimetry_to_string(colorimetry);

  if (text)
    gst_caps_set_simple(caps, "colorimetry", G_TYPE_STRING, text, NULL);
  else
    gst_structure_remove_field(gst_caps_get_structure(caps, 0), "colorimetry");
  gst_event_unref(info->data);
  info->data = gst_event_new_caps(caps);
}

/* A parser reports the stream's colours only if it is not told the container's. */
static GstPadProbeReturn on_parser_input(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  GstVideoColorimetry *container = data;
  const GstCaps *caps = get_caps(info);

  if (caps && is_h26x(caps)) {
    *container = get_colorimetry(caps);
    set_colorimetry(info, &(GstVideoColorimetry){0});
  }
  return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn on_parser_output(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  const GstVideoColorimetry *container = data;
  const GstCaps *caps = get_caps(info);

  if (caps && is_h26x(caps)) {
    GstVideoColorimetry both = get_colorimetry(caps);

    if (both.range != GST_VIDEO_COLOR_RANGE_0_255)
      both.range = container->range;
    both.matrix = container->matrix ? container->matrix : both.matrix;
    both.transfer = container->transfer ? container->transfer : both.transfer;
    both.primaries = container->primaries ? container->primaries : both.primaries;
    set_colorimetry(info, &both);
  }
  return GST_PAD_PROBE_OK;
}

/* A decoder too reads the range from the stream only if it is not told one. Limited is what it
 * takes when the stream does not say. */
static GstPadProbeReturn on_decoder_input(GstPad *pad, GstPadProbeInfo *info, gpointer unused) {
  const GstCaps *caps = get_caps(info);
  GstVideoColorimetry colorimetry = caps ? get_colorimetry(caps) : (GstVideoColorimetry){0};

  if (colorimetry.range == GST_VIDEO_COLOR_RANGE_16_235 && is_h26x(caps)) {
    colorimetry.range = GST_VIDEO_COLOR_RANGE_UNKNOWN;
    set_colorimetry(info, &colorimetry);
  }
  return GST_PAD_PROBE_OK;
}

/* With the usual matrix beside it, a full range survives converters and encoders. */
static GstPadProbeReturn on_decoder_output(GstPad *pad, GstPadProbeInfo *info, gpointer unused) {
  const GstCaps *caps = get_caps(info);
  GstVideoColorimetry stated = caps ? get_colorimetry(caps) : (GstVideoColorimetry){0};
  GstVideoInfo video;

  if (stated.range == GST_VIDEO_COLOR_RANGE_0_255 &&
      stated.matrix == GST_VIDEO_COLOR_MATRIX_UNKNOWN && npu_frame_read_caps(&video, caps))
    set_colorimetry(info, &video.colorimetry);
  return GST_PAD_PROBE_OK;
}

static void watch(GstElement *element, const gchar *name, GstPadProbeCallback callback,
                  gpointer data) {
  g_autoptr(GstPad) pad = gst_element_get_static_pad(element, name);

  if (pad)
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, callback, data, NULL);
}

void npu_range_watch_parser(GstElement *parser) {
  GstVideoColorimetry *container = g_new0(GstVideoColorimetry, 1);

  g_object_set_data_full(G_OBJECT(parser), "npu-container-colorimetry", container, g_free);
  watch(parser, "sink", on_parser_input, container);
  watch(parser, "src", on_parser_output, container);
}

void npu_range_watch_decoder(GstElement *decoder) {
  watch(decoder, "sink", on_decoder_input, NULL);
  watch(decoder, "src", on_decoder_output, NULL);
}
