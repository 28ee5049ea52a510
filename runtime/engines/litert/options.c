#include "litert/options.h"

#include "common/makers.h"
#include "common/options.h"
#include "litert/delegate.h"

/* The parts' keys are from litert/c/options in LiteRT's source. */
static const NpuMakerOptions known[] = {
    {"", "cache", "delegate"},
    {NPU_DELEGATE_PREFIX,
     "device Performance Usb.AlwaysDfu Usb.MaxBulkInQueueLength device_id timeout backend_type",
     "device_name artifacts_folder"},
    {"xnnpack.", "enable_ynnpack flags kernel_mode num_threads"},
    {"gpu_options.",
     "allow_src_quantized_fc_conv_ops backend buffer_storage_type convert_weights_on_gpu "
     "enable_constant_tensors_sharing enable_infinite_float_capping hint_waiting_for_completion "
     "kernel_batch_size num_threads_to_compile num_threads_to_upload precision "
     "prefer_texture_weights priority wait_type"},
    {"google_tensor.",
     "enable_dynamic_range_quantization enable_four_bit_compilation enable_large_model_support "
     "float_truncation_type int64_to_int32_truncation performance_mode sharding_intensity"},
    {"intel_openvino.", "graph_backend performance_mode"},
    {"mediatek.", "gemma_compiler_optimizations l1_cache_optimizations neron_sdk_version "
                  "optimization_hint performance_mode"},
    {"qualcomm.",
     "dsp_performance_mode enable_weight_sharing graph_priority htp_performance_mode log_level "
     "num_hvx_threads optimization_level use_conv_hmx use_fold_relu use_htp_preference "
     "use_int64_bias_as_int32 use_qint16_as_quint16 vtcm_size"},
    {"samsung.", "enable_large_model_support samsung_soc_model"},
    {NULL},
};

NpuOptionKind npu_litert_get_option_kind(const NpuEngineConfig *config, const NpuOption *option) {
  if (g_str_equal(option->key, "delegate") && npu_delegate_is_known(option->value))
    return NPU_OPTION_SETTING;
  return npu_maker_get_option_kind(known, option->key);
}

static gboolean is_for_a_part(const gchar *key) {
  return !g_str_equal(key, "cache") && !g_str_equal(key, "delegate") &&
         !g_str_has_prefix(key, NPU_DELEGATE_PREFIX);
}

gboolean npu_litert_check_options(const NpuEngineConfig *config, GError **error) {
  for (guint i = 0; i < config->n_options; i++) {
    const NpuOption *option = &config->options[i];
    if (!npu_maker_check_option(known, "litert", option->key, error))
      return FALSE;
    if (is_for_a_part(option->key) &&
        (!strchr(option->key, '.') || strpbrk(option->value, "\"\r\n")))
      return npu_fail(error, NPU_ERROR_INVALID,
                      "option \"%s\" must be PART.KEY, with one line and no quotes as its value",
                      option->key);
  }
  return npu_maker_get_cache(config, "litert", NULL, error) &&
         npu_delegate_check_options(config, error);
}

/* Each of LiteRT's parts takes its options as TOML, under its own name. Later lines win. */
static void add_line(GHashTable *parts, const gchar *part, const gchar *key, const gchar *value) {
  gchar *end;
  g_ascii_strtod(value, &end);
  gboolean bare = (*value && !*end) || g_str_equal(value, "true") || g_str_equal(value, "false");
  const gchar *before = g_hash_table_lookup(parts, part), *quote = bare ? "" : "\"";
  g_hash_table_insert(
      parts, g_strdup(part),
      g_strconcat(before ? before : "", key, " = ", quote, value, quote, "\n", NULL));
}

gboolean npu_litert_add_options(LiteRtOptions *options, const NpuEngineConfig *config,
                                guint n_threads, GError **error) {
  g_autoptr(GHashTable) parts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
  g_autofree gchar *threads = g_strdup_printf("%u", n_threads);
  add_line(parts, "xnnpack", "num_threads", threads);
  /* Errors go to a buffer, not to stderr. */
  add_line(parts, "runtime_options_string", "error_reporter_mode", "2");
  for (guint i = 0; i < config->n_options; i++) {
    g_auto(GStrv) words = g_strsplit(config->options[i].key, ".", 2);
    if (is_for_a_part(config->options[i].key))
      add_line(parts, words[0], words[1], config->options[i].value);
  }

  GHashTableIter iter;
  g_hash_table_iter_init(&iter, parts);
  for (gpointer part, text; g_hash_table_iter_next(&iter, &part, &text);) {
    LiteRtOpaqueOptions *opaque;
    if (!npu_litert_call(error, CreateOpaqueOptions, part, g_strdup(text), g_free, &opaque) ||
        !npu_litert_call(error, AddOpaqueOptions, options, opaque))
      return FALSE;
  }
  return TRUE;
}
