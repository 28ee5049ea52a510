/* Tuned: it scales before it converts, and planar RGB spares it a transpose. Its vector arithmetic
 * saturates, so int8 has to go by way of int16. */
#include "benchmarks/preprocess/nnstreamer.h"

GstHarness *nnstreamer_chain_new(const Work *work) {
  g_autoptr(GstElementFactory) factory = gst_element_factory_find("tensor_transform");

  if (!factory)
    return NULL;
  g_autofree gchar *line = g_strdup_printf(
      "videoscale ! video/x-raw,format=NV12,width=%d,height=%d,pixel-aspect-ratio=1/1 ! "
      "videoconvert dither=none ! video/x-raw,format=%s ! tensor_converter ! %s",
      work->side, work->side, work->floats ? "RGBP" : "RGB",
      work->floats ? "tensor_transform mode=arithmetic option=typecast:float32,mul:0.003921569"
                   : "tensor_transform mode=arithmetic option=typecast:int16,add:-128 ! "
                     "tensor_transform mode=typecast option=int8");
  GstHarness *harness = gst_harness_new_parse(line);
  feed_caps(harness, work, work->from);
  return harness;
}
