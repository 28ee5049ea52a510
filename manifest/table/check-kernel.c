/* Whether each stage's kernel can run on its tensors: the runtime is asked to plan it. */
#include "manifest/table/checker.h"

#include "manifest/table/kinds.h"
#include "runtime/decode/decoder.h"
#include "runtime/preprocess/preprocess.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/converter.h"
#include "runtime/tensor/tensor.h"

#include <math.h>

static gboolean check_rounding(NpuChecker *self) {
  const SimaPluginQuantLikeStagePayload *quant = npu_stage_quant_payload(self->stage);

  if (quant->rounding > SIMA_EV_ROUND_TO_NEG_INF)
    return npu_check_fail(self, NPU_PART_STAGE, 0, "there is no rounding %d", quant->rounding);
  if (quant->multipliers_len > 0 &&
      (!quant->multipliers || quant->multipliers_len != self->stage->logical_outputs_len))
    return npu_check_fail(self, NPU_PART_STAGE, 0, "it has %u multipliers for %u outputs",
                          quant->multipliers_len, self->stage->logical_outputs_len);
  for (guint i = 0; i < quant->multipliers_len; i++) {
    const sima_ev_quant_desc *stated = &self->stage->logical_outputs[i].desc.quant;

    if (quant->multipliers[i] != 0 && (stated->scheme != SIMA_EV_QUANT_PER_TENSOR_AFFINE ||
                                       !(fabsf(quant->multipliers[i] * stated->scale - 1) < 1e-3F)))
      return npu_check_fail(self, NPU_PART_OUTPUT, i,
                            "its multiplier is not the reciprocal of a per-tensor scale");
  }
  return TRUE;
}

static void check_preprocess(NpuChecker *self) {
  const SimaPluginStageSpec *stage = self->stage;
  g_autoptr(NpuPreprocess) preprocess = NULL;
  g_autoptr(GError) error = NULL;
  sima_ev_tensor_desc output;

  if (stage->logical_inputs_len != 0 || stage->logical_outputs_len != 1) {
    npu_check_fail(self, NPU_PART_STAGE, 0,
                   "preproc reads video and writes one tensor, but it has %u inputs and %u outputs",
                   stage->logical_inputs_len, stage->logical_outputs_len);
    return;
  }
  if (!check_rounding(self))
    return;
  output = npu_stage_output_desc(stage, 0, NULL);
  preprocess = npu_preprocess_new(&stage->payload.processcvu, &output, 1, &error);
  if (!preprocess)
    npu_check_fail(self, NPU_PART_OUTPUT, 0, "%s", error->message);
}

/* Returns the steps that it takes. */
static guint check_pair(NpuChecker *self, const NpuKernelKind *kernel, guint index) {
  const SimaPluginQuantLikeStagePayload *quant = npu_stage_quant_payload(self->stage);
  sima_ev_tensor_desc from = npu_stage_input_desc(self->stage, index, NULL);
  sima_ev_tensor_desc to = npu_stage_output_desc(self->stage, index, NULL);
  guint steps = npu_conversion_steps(&from, &to);
  g_autoptr(NpuConverter) converter = NULL;
  g_autoptr(GError) error = NULL;

  /* Any kernel follows strides; only tiles need a step. */
  if (from.physical_kind == SIMA_EV_LAYOUT_STRIDED)
    steps &= ~(guint)NPU_STEP_DETESS;
  if (to.physical_kind == SIMA_EV_LAYOUT_STRIDED)
    steps &= ~(guint)NPU_STEP_TESS;
  if (steps & ~kernel->steps) {
    const NpuKernelKind *fit = npu_kernel_kind_for_steps(steps);
    g_autofree gchar *from_text = npu_tensor_to_string(&from);
    g_autofree gchar *to_text = npu_tensor_to_string(&to);

    npu_check_fail(self, NPU_PART_OUTPUT, index, "%s cannot turn %s into %s\nhint: use %s",
                   kernel->name, from_text, to_text,
                   fit ? fit->name : "two stages, with a dense tensor between them");
    return steps;
  }
  converter = npu_converter_new(&from, &to, quant->rounding,
                                quant->multipliers_len > 0 ? quant->multipliers[index] : 0, &error);
  if (!converter)
    npu_check_fail(self, NPU_PART_OUTPUT, index, "%s", error->message);
  return steps;
}

static void check_conversion(NpuChecker *self, const NpuKernelKind *kernel) {
  const SimaPluginStageSpec *stage = self->stage;
  guint before = self->faults;
  guint unused = kernel->steps;

  if (stage->logical_inputs_len == 0 || stage->logical_inputs_len != stage->logical_outputs_len) {
    npu_check_fail(self, NPU_PART_STAGE, 0,
                   "%s turns each input into one output, but it has %u inputs and %u outputs",
                   kernel->name, stage->logical_inputs_len, stage->logical_outputs_len);
    return;
  }
  if (!check_rounding(self))
    return;
  for (guint i = 0; i < stage->logical_inputs_len; i++)
    unused &= ~check_pair(self, kernel, i);
  if (self->faults == before && (unused & (NPU_STEP_QUANT | NPU_STEP_DEQUANT)))
    npu_check_fail(self, NPU_PART_STAGE, 0,
                   "%s has nothing to %s\nhint: give an %s a scale, or use %s", kernel->name,
                   unused & NPU_STEP_QUANT ? "quantise" : "dequantise",
                   unused & NPU_STEP_QUANT ? "output" : "input",
                   npu_kernel_kind_for_steps(kernel->steps & ~unused)->name);
}

static void check_window(NpuChecker *self) {
  const SimaPluginStageSpec *stage = self->stage;
  const NpuWindowStagePayload *payload = &stage->payload.window;

  if (stage->logical_inputs_len != 0 || stage->logical_outputs_len != 1 || payload->rate == 0 ||
      payload->rate > NPU_MAX_RATE) {
    npu_check_fail(self, NPU_PART_STAGE, 0,
                   "window has a rate and one output, and reads sound in place of inputs\n"
                   "hint: state the rate that the model was trained on, as in \"rate: 16000\"");
    return;
  }

  const sima_ev_tensor_desc *desc = &stage->logical_outputs->desc;
  g_autofree gchar *text = npu_tensor_to_string(desc);
  gint64 longest = 1;
  for (guint i = 0; i < desc->logical.rank; i++)
    longest = MAX(longest, desc->logical.sizes[i]);
  if ((desc->dtype != SIMA_EV_DTYPE_FP32 && desc->dtype != SIMA_EV_DTYPE_INT16) ||
      desc->quant.scheme != SIMA_EV_QUANT_NONE || !npu_tensor_is_dense(desc) ||
      npu_tensor_count(desc) != (guint64)longest)
    npu_check_fail(self, NPU_PART_OUTPUT, 0,
                   "a window is one row of float32 or int16 samples, but this is %s\n"
                   "hint: a model that takes a spectrogram or several channels cannot start from "
                   "sound",
                   text);
  else if (payload->hop > longest || longest == 1)
    npu_check_fail(self, NPU_PART_OUTPUT, 0,
                   "a window of %" G_GINT64_FORMAT " is too short for a hop of %u samples\n"
                   "hint: the window's length is the shape of the model's input",
                   longest, MAX(payload->hop, 2));
}

static void check_state(NpuChecker *self, const NpuStateLink *link) {
  const SimaPluginStageSpec *stage = self->stage;
  gint output = npu_stage_index_output(stage, link->output);
  gint input = npu_stage_index_input(stage, link->input);
  g_autoptr(GError) error = NULL;

  if (output < 0 || input < 0) {
    npu_check_fail(self, NPU_PART_STAGE, 0, "its state names an %s that it does not have",
                   output < 0 ? "output" : "input");
    return;
  }

  sima_ev_tensor_desc from = npu_stage_output_desc(stage, (guint)output, NULL);
  sima_ev_tensor_desc to = npu_stage_input_desc(stage, (guint)input, NULL);
  g_autoptr(NpuConverter) converter =
      npu_converter_new(&from, &to, SIMA_EV_ROUND_DEFAULT, 0, &error);
  if (!converter)
    npu_check_fail(self, NPU_PART_INPUT, (guint)input, "it cannot hold the state \"%s\": %s",
                   link->output, error->message);
  else if (npu_state_find_input(&stage->payload.processmla, link->input) != link ||
           stage->input_bindings_len <= (guint)input || stage->input_bindings[input].required)
    npu_check_fail(self, NPU_PART_INPUT, (guint)input,
                   "it holds state, so nothing else may feed it");
}

static void check_infer(NpuChecker *self) {
  const SimaPluginStageSpec *stage = self->stage;
  const SimaPluginProcessMlaStagePayload *payload = &stage->payload.processmla;

  if (stage->logical_inputs_len == 0 || stage->logical_outputs_len == 0)
    npu_check_fail(self, NPU_PART_STAGE, 0, "infer needs at least one input and one output");
  for (guint i = 0; i < payload->options_len; i++) {
    if (!payload->options || !payload->options[i].key || !payload->options[i].value) {
      npu_check_fail(self, NPU_PART_STAGE, 0, "option %u has no key or no value", i);
      return;
    }
  }
  if (payload->state_len > 0 && !payload->state)
    npu_check_fail(self, NPU_PART_STAGE, 0, "state is NULL, but has a length");
  for (guint i = 0; payload->state && i < payload->state_len; i++)
    check_state(self, &payload->state[i]);
}

static void check_decode(NpuChecker *self) {
  const SimaPluginStageSpec *stage = self->stage;
  const SimaPluginBoxDecodeStagePayload *payload = &stage->payload.boxdecode;
  sima_ev_tensor_desc heads[SIMA_EV_MAX_IO];
  const gchar *names[SIMA_EV_MAX_IO];
  g_autoptr(NpuDecoder) decoder = NULL;
  g_autoptr(GError) error = NULL;

  if (stage->logical_inputs_len == 0 || stage->logical_outputs_len != 0 || !payload->decode_type) {
    npu_check_fail(self, NPU_PART_STAGE, 0, "boxdecode has a type and inputs, and no outputs");
    return;
  }
  if (payload->labels_len > 0 && payload->labels_len != payload->num_classes) {
    npu_check_fail(self, NPU_PART_STAGE, 0, "it has %u labels for %u classes", payload->labels_len,
                   payload->num_classes);
    return;
  }
  for (guint i = 0; i < stage->logical_inputs_len; i++) {
    heads[i] = npu_stage_input_desc(stage, i, NULL);
    names[i] = npu_stage_name(stage, stage->logical_inputs[i].name);
  }
  decoder = npu_decoder_new(payload, heads, names, stage->logical_inputs_len, &error);
  if (!decoder)
    npu_check_fail(self, NPU_PART_STAGE, 0, "%s", error->message);
}

void npu_check_kernel(NpuChecker *self) {
  if (self->stage->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA)
    check_infer(self);
  else if (self->stage->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE)
    check_decode(self);
  else if (npu_stage_is_preprocess(self->stage))
    check_preprocess(self);
  else if (npu_stage_is_window(self->stage))
    check_window(self);
  else
    check_conversion(self, npu_kernel_kind_find(self->stage->kernel_kind));
}
