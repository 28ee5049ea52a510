#include "onnxruntime/options.h"

#include "common/makers.h"
#include "common/options.h"

static const NpuMakerOptions own = {"", "optimization cache"};

/* From onnxruntime_session_options_config_keys.h. */
static const NpuMakerOptions session = {
    NPU_ORT_CONFIG_PREFIX,
    "ep.dynamic.workload_type mlas.enable_gemm_fastmath_arm64_bfloat16 mlas.use_lut_gemm "
    "optimization.disable_specified_optimizers optimization.enable_cast_chain_elimination "
    "optimization.enable_gelu_approximation session.allow_released_opsets_only "
    "session.disable_aot_function_inlining session.disable_cpu_ep_fallback "
    "session.disable_double_qdq_remover session.disable_model_compile session.disable_prepacking "
    "session.disable_quant_qdq session.dynamic_block_base session.enable_quant_qdq_cleanup "
    "session.fail_on_suboptimal_compiled_model session.force_spinning_stop "
    "session.graph_optimizations_loop_level session.inter_op.allow_spinning "
    "session.intra_op.allow_spinning session.intra_op_thread_affinities "
    "session.qdq_matmulnbits_accuracy_level session.qdqisint8allowed session.set_denormal_as_zero "
    "session.strict_shape_type_inference session.use_device_allocator_for_initializers "
    "session.x64quantprecision"};

/* Capturing a graph is left out: it replays the addresses of the first request's tensors. */
static const struct {
  const gchar *name;
  NpuMakerOptions options;
} providers[] = {
    {"coreml",
     {"", "AllowLowPrecisionAccumulationOnGPU EnableOnSubgraphs MLComputeUnits ModelFormat "
          "RequireStaticInputShapes SpecializationStrategy"}},
    {"cuda",
     {"", "arena_extend_strategy cudnn_conv1d_pad_to_nc1d cudnn_conv_algo_search "
          "cudnn_conv_use_max_workspace device_id do_copy_in_default_stream "
          "enable_skip_layer_norm_strict_mode fuse_conv_bias gpu_mem_limit prefer_nhwc sdpa_kernel "
          "tunable_op_enable tunable_op_max_tuning_duration_ms tunable_op_tuning_enable "
          "use_ep_level_unified_stream use_tf32"}},
    {"migraphx",
     {"",
      "device_id migraphx_arena_extend_strategy migraphx_bf16_enable migraphx_exhaustive_tune "
      "migraphx_fp16_enable migraphx_fp8_enable migraphx_int8_enable "
      "migraphx_int8_use_native_calibration_table migraphx_mem_limit",
      "migraphx_int8_calibration_table_name"}},
    {"openvino",
     {"", "device_type disable_dynamic_shapes enable_opencl_throttling enable_qdq_optimizer "
          "model_priority num_of_threads num_streams precision reshape_input"}},
    {"qnn",
     {"",
      "backend_type device_id enable_htp_fp16_precision enable_htp_shared_memory_allocator "
      "enable_htp_spill_fill_buffer htp_arch htp_bf16_enable "
      "htp_graph_finalization_optimization_mode htp_performance_mode "
      "offload_graph_io_quantization qnn_context_priority rpc_control_latency soc_model vtcm_mb",
      "backend_path op_packages"}},
    {"tensorrt",
     {"",
      "device_id trt_auxiliary_streams trt_bf16_enable trt_build_heuristics_enable "
      "trt_builder_optimization_level trt_context_memory_sharing_enable trt_dla_core "
      "trt_dla_enable trt_force_sequential_engine_build trt_fp16_enable trt_int8_enable "
      "trt_int8_use_native_calibration_table trt_layer_norm_fp32_fallback "
      "trt_max_partition_iterations trt_max_workspace_size trt_min_subgraph_size "
      "trt_op_types_to_exclude trt_profile_max_shapes trt_profile_min_shapes "
      "trt_profile_opt_shapes trt_sparsity_enable trt_tactic_sources",
      "trt_extra_plugin_lib_paths trt_int8_calibration_table_name"}},
    {"webgpu",
     {"", "defaultBufferCacheMode enableInt64 forceCpuNodeNames powerPreference preferredLayout "
          "storageBufferCacheMode uniformBufferCacheMode validationMode"}},
    {"xnnpack", {"", "intra_op_num_threads"}},
};

gboolean npu_ort_is_provider_option(const gchar *key) {
  return !g_str_equal(key, "optimization") && !g_str_equal(key, "cache") &&
         !g_str_has_prefix(key, NPU_ORT_CONFIG_PREFIX);
}

/* QNN's other backends write the graph to files, and compute nothing. */
static gboolean is_idle_backend(const NpuOption *option) {
  return g_str_equal(option->key, "backend_type") &&
         !g_strv_contains((const gchar *const[]){"htp", "gpu", "cpu", NULL}, option->value);
}

NpuOptionKind npu_ort_get_option_kind(const NpuEngineConfig *config, const NpuOption *option) {
  NpuMakerOptions lists[G_N_ELEMENTS(providers) + 3] = {own, session};
  for (guint i = 0; i < G_N_ELEMENTS(providers); i++)
    lists[2 + i] = providers[i].options;
  return is_idle_backend(option) ? NPU_OPTION_UNKNOWN
                                 : npu_maker_get_option_kind(lists, option->key);
}

gboolean npu_ort_check_options(const NpuEngineConfig *config, const gchar *provider,
                               GError **error) {
  NpuMakerOptions lists[4] = {own, session};
  for (guint i = 0; i < G_N_ELEMENTS(providers); i++)
    if (g_str_equal(providers[i].name, provider))
      lists[2] = providers[i].options;
  for (guint i = 0; i < config->n_options; i++) {
    const NpuOption *option = &config->options[i];
    if (!npu_maker_check_option(lists, "onnxruntime", option->key, error))
      return FALSE;
    if (is_idle_backend(option))
      return npu_fail(error, NPU_ERROR_INVALID,
                      "option \"backend_type\" is \"%s\", not one of htp, gpu, cpu", option->value);
  }
  return npu_maker_get_cache(config, "onnxruntime", NULL, error);
}
