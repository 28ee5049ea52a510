/* Written by "gst-npu codegen": change the manifest, not this file.
 * Include it, and pass &cells_table to npu_plan_new_static(). */
#include <npu/stage-abi.h>

G_GNUC_UNUSED static const NpuStageTable cells_table = {
  .abi_version = 1,
  .stage_size = 688,
  .name = "cells",
  .stages = (const SimaPluginStageSpec[]){{
    .element_name = "preprocess",
    .logical_stage_id = "preprocess",
    .plugin_kind = "npuprocesscvu",
    .kernel_kind = "preproc",
    .name_table = (const gchar *const[]){"images"},
    .name_table_len = 1,
    .physical_outputs = (const SimaPluginPhysicalBuffer[]){{
      .size_bytes = 12288,
      .device_kind = SIMA_PLUGIN_DEVICE_KIND_CPU,
      .source_index = -1,
    }},
    .physical_outputs_len = 1,
    .logical_outputs = (const SimaPluginLogicalTensor[]){{
      .engine_name = NPU_NO_NAME,
      .desc = {
        .dtype = SIMA_EV_DTYPE_INT8,
        .physical_kind = SIMA_EV_LAYOUT_TILED,
        .storage = {
          .nbytes = 12288,
          .addr_space = 256,
        },
        .logical = {
          .rank = 4,
          .axis_semantics = {SIMA_EV_AXIS_N, SIMA_EV_AXIS_H, SIMA_EV_AXIS_W, SIMA_EV_AXIS_C},
          .sizes = {1, 64, 64, 3},
          .strides_bytes = {12288, 192, 3, 1},
        },
        .physical.tiled = {
          .rank = 4,
          .axis_semantics = {SIMA_EV_AXIS_N, SIMA_EV_AXIS_H, SIMA_EV_AXIS_W, SIMA_EV_AXIS_C},
          .tile_axis_order = {0, 3, 1, 2},
          .tile_sizes = {1, 64, 13, 3},
          .tile_align_bytes = 16,
          .flags = 1,
        },
        .quant = {
          .scheme = SIMA_EV_QUANT_PER_TENSOR_AFFINE,
          .scale = 0.003921569F,
          .zero_point = -128,
        },
      },
    }},
    .logical_outputs_len = 1,
    .output_order = (const SimaPluginOutputRoute[]){{0}},
    .output_order_len = 1,
    .output_quant = (const SimaPluginQuantSpec[]){{
      .scales = (const gfloat[]){0.003921569F},
      .scales_len = 1,
      .zero_points = (const gint32[]){-128},
      .zero_points_len = 1,
    }},
    .output_quant_len = 1,
    .payload_kind = SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSCVU,
    .payload.processcvu = {
      .pad = 114.0F,
      .range = {0.0F, 1.0F},
      .std = {1.0F, 1.0F, 1.0F},
    },
  }, {
    .element_name = "infer",
    .logical_stage_id = "infer",
    .plugin_kind = "npuprocessmla",
    .kernel_kind = "infer",
    .name_table = (const gchar *const[]){"images", "preprocess", "output0"},
    .name_table_len = 3,
    .logical_inputs = (const SimaPluginLogicalInput[]){{
      .engine_name = NPU_NO_NAME,
      .desc = {
        .dtype = SIMA_EV_DTYPE_INT8,
        .physical_kind = SIMA_EV_LAYOUT_TILED,
        .storage = {
          .nbytes = 12288,
          .addr_space = 256,
        },
        .logical = {
          .rank = 4,
          .axis_semantics = {SIMA_EV_AXIS_N, SIMA_EV_AXIS_H, SIMA_EV_AXIS_W, SIMA_EV_AXIS_C},
          .sizes = {1, 64, 64, 3},
          .strides_bytes = {12288, 192, 3, 1},
        },
        .physical.tiled = {
          .rank = 4,
          .axis_semantics = {SIMA_EV_AXIS_N, SIMA_EV_AXIS_H, SIMA_EV_AXIS_W, SIMA_EV_AXIS_C},
          .tile_axis_order = {0, 3, 1, 2},
          .tile_sizes = {1, 64, 13, 3},
          .tile_align_bytes = 16,
          .flags = 1,
        },
        .quant = {
          .scheme = SIMA_EV_QUANT_PER_TENSOR_AFFINE,
          .scale = 0.003921569F,
          .zero_point = -128,
        },
      },
      .quant = (const SimaPluginQuantSpec[]){{
        .scales = (const gfloat[]){0.003921569F},
        .scales_len = 1,
        .zero_points = (const gint32[]){-128},
        .zero_points_len = 1,
      }},
    }},
    .logical_inputs_len = 1,
    .input_bindings = (const SimaPluginInputBinding[]){{
      .source_stage = 1,
      .required = TRUE,
    }},
    .input_bindings_len = 1,
    .physical_inputs = (const SimaPluginPhysicalBuffer[]){{
      .size_bytes = 12288,
      .device_kind = SIMA_PLUGIN_DEVICE_KIND_CPU,
    }},
    .physical_inputs_len = 1,
    .physical_outputs = (const SimaPluginPhysicalBuffer[]){{
      .name = 2,
      .size_bytes = 448,
      .device_kind = SIMA_PLUGIN_DEVICE_KIND_MLA,
      .source_index = -1,
    }},
    .physical_outputs_len = 1,
    .logical_outputs = (const SimaPluginLogicalTensor[]){{
      .name = 2,
      .engine_name = NPU_NO_NAME,
      .quant_index = -1,
      .desc = {
        .dtype = SIMA_EV_DTYPE_FP32,
        .storage = {
          .nbytes = 448,
          .addr_space = 256,
        },
        .logical = {
          .rank = 3,
          .sizes = {1, 7, 16},
          .strides_bytes = {448, 64, 4},
        },
        .physical.strided = {
          .rank = 3,
          .sizes = {1, 7, 16},
          .strides_bytes = {448, 64, 4},
        },
      },
    }},
    .logical_outputs_len = 1,
    .output_order = (const SimaPluginOutputRoute[]){{
      .cm_output_name = 2,
      .segment_name = 2,
    }},
    .output_order_len = 1,
    .payload_kind = SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA,
    .payload.processmla = {
      .model_path = "detector.onnx",
      .engine = "emulator",
      .options = (const NpuOption[]){{
        .key = "latency-ms",
        .value = "0",
      }},
      .options_len = 1,
    },
  }, {
    .element_name = "decode",
    .logical_stage_id = "decode",
    .plugin_kind = "npuboxdecode",
    .kernel_kind = "boxdecode",
    .name_table = (const gchar *const[]){"output0", "infer"},
    .name_table_len = 2,
    .logical_inputs = (const SimaPluginLogicalInput[]){{
      .engine_name = NPU_NO_NAME,
      .desc = {
        .dtype = SIMA_EV_DTYPE_FP32,
        .storage = {
          .nbytes = 448,
          .addr_space = 256,
        },
        .logical = {
          .rank = 3,
          .sizes = {1, 7, 16},
          .strides_bytes = {448, 64, 4},
        },
        .physical.strided = {
          .rank = 3,
          .sizes = {1, 7, 16},
          .strides_bytes = {448, 64, 4},
        },
      },
    }},
    .logical_inputs_len = 1,
    .input_bindings = (const SimaPluginInputBinding[]){{
      .source_stage = 1,
      .required = TRUE,
    }},
    .input_bindings_len = 1,
    .physical_inputs = (const SimaPluginPhysicalBuffer[]){{
      .size_bytes = 448,
      .device_kind = SIMA_PLUGIN_DEVICE_KIND_MLA,
    }},
    .physical_inputs_len = 1,
    .required_preprocess_meta_fields = (const gchar *const[]){"preproc_original_width", "preproc_original_height",
      "preproc_affine_m00", "preproc_affine_m01", "preproc_affine_m02",
      "preproc_affine_m10", "preproc_affine_m11", "preproc_affine_m12"},
    .required_preprocess_meta_fields_len = 8,
    .payload_kind = SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE,
    .payload.boxdecode = {
      .decode_type = "yolov8",
      .canvas_width = 64,
      .canvas_height = 64,
      .head_order = NPU_HEAD_ORDER_CHANNELS_FIRST,
      .threshold = 0.5F,
      .nms_iou = 0.45F,
      .top_k = 100,
      .num_classes = 3,
      .labels = (const gchar *const[]){"red", "green", "blue"},
      .labels_len = 3,
    },
  }},
  .stages_len = 3,
};
