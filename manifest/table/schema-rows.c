/* The table, its rows and their descriptors. Reserved fields and addresses are zero in a table, so
 * they are left out. */
#include "manifest/table/schema.h"

#define AXES(parent)                                                                               \
  NPU_ARRAY(parent, axis_semantics, ENUM), .prefix = "SIMA_EV_AXIS_",                              \
                                           .names = (const gchar *const[]) {                       \
    "unknown", "n", "c", "d", "h", "w", NULL                                                       \
  }

#define T sima_ev_storage_desc
static const NpuField storage_fields[] = {
    {NPU_ONE(T, nbytes, UINT)},
    {NPU_ONE(T, addr_space, UINT)},
    {NPU_ONE(T, alignment_bytes, UINT)},
    {NPU_ONE(T, storage_offset_bytes, INT)},
    {0},
};
#undef T

#define T sima_ev_strided_desc
static const NpuField strided_fields[] = {
    {NPU_ONE(T, rank, UINT)},           {AXES(T)}, {NPU_ARRAY(T, sizes, INT)},
    {NPU_ARRAY(T, strides_bytes, INT)}, {0},
};
#undef T

#define T sima_ev_tiled_desc
static const NpuField tiled_fields[] = {
    {NPU_ONE(T, rank, UINT)},
    {AXES(T)},
    {NPU_ARRAY(T, tile_axis_order, UINT)},
    {NPU_ARRAY(T, inner_block, UINT)},
    {NPU_ARRAY(T, tile_sizes, INT)},
    {NPU_ONE(T, tile_align_bytes, UINT)},
    {NPU_ONE(T, flags, UINT)},
    {0},
};
#undef T

#define T sima_ev_quant_desc
static const NpuField quant_fields[] = {
    {NPU_ENUM(T, scheme, "SIMA_EV_QUANT_", "none", "per-tensor-affine", "per-axis-affine")},
    {NPU_ONE(T, quant_axis, UINT)},
    {NPU_ONE(T, scale, FLOAT)},
    {NPU_ONE(T, zero_point, INT)},
    {NPU_ONE(T, param_count, UINT)},
    {0},
};
#undef T

#define T sima_ev_tensor_desc
static gboolean is_strided(gconstpointer desc) {
  return ((const T *)desc)->physical_kind == SIMA_EV_LAYOUT_STRIDED;
}

static gboolean is_tiled(gconstpointer desc) {
  return ((const T *)desc)->physical_kind == SIMA_EV_LAYOUT_TILED;
}

static const NpuField desc_fields[] = {
    {NPU_ENUM(T, dtype, "SIMA_EV_DTYPE_", "invalid", "int8", "int16", "int32", "bf16", "fp16",
              "fp32", "uint8", "uint16", "uint32")},
    {NPU_ENUM(T, physical_kind, "SIMA_EV_LAYOUT_", "strided", "tiled", "opaque")},
    {NPU_ONE(T, storage, STRUCT), .fields = storage_fields},
    {NPU_ONE(T, logical, STRUCT), .fields = strided_fields},
    {NPU_ONE(T, physical.strided, STRUCT), .fields = strided_fields, .is_live = is_strided},
    {NPU_ONE(T, physical.tiled, STRUCT), .fields = tiled_fields, .is_live = is_tiled},
    {NPU_ONE(T, quant, STRUCT), .fields = quant_fields},
    {0},
};
#undef T

#define T SimaPluginPhysicalBuffer
const NpuField npu_segment_fields[] = {
    {NPU_ONE(T, name, UINT)},
    {NPU_ONE(T, index, UINT)},
    {NPU_ONE(T, size_bytes, UINT)},
    {NPU_ENUM(T, device_kind, "SIMA_PLUGIN_DEVICE_KIND_", "unknown", "cpu", "mla", "evxx")},
    {NPU_ENUM(T, memory_flags, "SIMA_PLUGIN_MEMORY_", "", "zeroed")},
    {NPU_ONE(T, source_index, INT)},
    {NPU_ONE(T, source_offset, INT)},
    {0},
};
#undef T

#define T SimaPluginQuantSpec
static const NpuField quant_spec_fields[] = {
    {NPU_ENUM(T, granularity, "SIMA_PLUGIN_QUANT_", "per-tensor", "per-axis")},
    {NPU_ONE(T, axis, UINT)},
    {NPU_LIST(T, scales, FLOAT, gfloat)},
    {NPU_LIST(T, zero_points, INT, gint32)},
    {0},
};
#undef T

#define T SimaPluginLogicalInput
static const NpuField input_fields[] = {
    {NPU_ONE(T, name, UINT)},
    {NPU_ONE(T, engine_name, UINT)},
    {NPU_ONE(T, physical_index, UINT)},
    {NPU_ONE(T, desc, STRUCT), .fields = desc_fields},
    {NPU_ITEMS(T, quant, STRUCT, POINTER), .c_type = "SimaPluginQuantSpec",
     .fields = quant_spec_fields},
    {NPU_LIST(T, value, UINT, guint8)},
    {0},
};
#undef T

#define T SimaPluginInputBinding
static const NpuField binding_fields[] = {
    {NPU_ONE(T, logical_input, UINT)}, {NPU_ONE(T, source_stage, UINT)},
    {NPU_ONE(T, source_slot, UINT)},   {NPU_ONE(T, sink_pad, UINT)},
    {NPU_ONE(T, required, BOOL)},      {0},
};
#undef T

#define T SimaPluginLogicalTensor
static const NpuField output_fields[] = {
    {NPU_ONE(T, name, UINT)},           {NPU_ONE(T, engine_name, UINT)},
    {NPU_ONE(T, physical_index, UINT)}, {NPU_ONE(T, output_slot, UINT)},
    {NPU_ONE(T, quant_index, INT)},     {NPU_ONE(T, desc, STRUCT), .fields = desc_fields},
    {NPU_ONE(T, varies, BOOL)},         {0},
};
#undef T

#define T SimaPluginOutputRoute
static const NpuField route_fields[] = {
    {NPU_ONE(T, output_slot, UINT)},
    {NPU_ONE(T, cm_output_name, UINT)},
    {NPU_ONE(T, segment_name, UINT)},
    {0},
};
#undef T

#define T SimaPluginStageSpec
#define DEFINE_IS(name, kind)                                                                      \
  static gboolean is_##name(gconstpointer stage) {                                                 \
    return ((const T *)stage)->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_##kind;                   \
  }
#define PAYLOAD(name, list) NPU_ONE(T, payload.name, STRUCT), .fields = (list), .is_live = is_##name

DEFINE_IS(processcvu, PROCESSCVU)
DEFINE_IS(processmla, PROCESSMLA)
DEFINE_IS(boxdecode, BOXDECODE)
DEFINE_IS(detessdequant, DETESSDEQUANT)
DEFINE_IS(quant, QUANT)
DEFINE_IS(tess, TESS)
DEFINE_IS(dequant, DEQUANT)
DEFINE_IS(quanttess, QUANTTESS)
DEFINE_IS(window, WINDOW)

const NpuField npu_stage_fields[] = {
    {NPU_ONE(T, element_name, TEXT)},
    {NPU_ONE(T, logical_stage_id, TEXT)},
    {NPU_ONE(T, plugin_kind, TEXT)},
    {NPU_ONE(T, kernel_kind, TEXT)},
    {NPU_LIST(T, name_table, TEXT, gchar *const)},
    {NPU_LIST(T, logical_inputs, STRUCT, SimaPluginLogicalInput), .fields = input_fields},
    {NPU_LIST(T, input_bindings, STRUCT, SimaPluginInputBinding), .fields = binding_fields},
    {NPU_LIST(T, physical_inputs, STRUCT, SimaPluginPhysicalBuffer), .fields = npu_segment_fields},
    {NPU_LIST(T, physical_outputs, STRUCT, SimaPluginPhysicalBuffer), .fields = npu_segment_fields},
    {NPU_LIST(T, logical_outputs, STRUCT, SimaPluginLogicalTensor), .fields = output_fields},
    {NPU_LIST(T, output_order, STRUCT, SimaPluginOutputRoute), .fields = route_fields},
    {NPU_LIST(T, output_quant, STRUCT, SimaPluginQuantSpec), .fields = quant_spec_fields},
    {NPU_LIST(T, required_preprocess_meta_fields, TEXT, gchar *const)},
    {NPU_ENUM(T, payload_kind, "SIMA_PLUGIN_STAGE_PAYLOAD_", "none", "processcvu", "processmla",
              "boxdecode", "detessdequant", "quant", "tess", "dequant", "quanttess", "window")},
    {PAYLOAD(processcvu, npu_cvu_fields)},
    {PAYLOAD(processmla, npu_mla_fields)},
    {PAYLOAD(boxdecode, npu_decode_fields)},
    {PAYLOAD(detessdequant, npu_quant_like_fields)},
    {PAYLOAD(quant, npu_quant_like_fields)},
    {PAYLOAD(tess, npu_quant_like_fields)},
    {PAYLOAD(dequant, npu_quant_like_fields)},
    {PAYLOAD(quanttess, npu_quant_like_fields)},
    {PAYLOAD(window, npu_window_fields)},
    {0},
};
#undef T

#define T NpuStageTable
const NpuField npu_table_fields[] = {
    {NPU_ONE(T, abi_version, UINT)},
    {NPU_ONE(T, stage_size, UINT)},
    {NPU_ONE(T, name, TEXT)},
    {NPU_LIST(T, stages, STRUCT, SimaPluginStageSpec), .fields = npu_stage_fields},
    {0},
};
#undef T
