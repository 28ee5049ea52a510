/* The stage table: everything that a pipeline's stages decide before a frame flows.
 *
 * A table is immutable, so any thread may read it. Nested structs name things by an index into
 * their stage's name_table. Reserved fields are zero, and zero is the default of any field that
 * takes their place, so a table compiled into a program keeps its meaning. */
#pragma once

#include <npu/stage-payload.h>

G_BEGIN_DECLS

#define NPU_STAGE_ABI_VERSION 1

/* A name index that names nothing. */
#define NPU_NO_NAME G_MAXUINT

typedef enum {
  SIMA_PLUGIN_DEVICE_KIND_UNKNOWN,
  SIMA_PLUGIN_DEVICE_KIND_CPU,
  SIMA_PLUGIN_DEVICE_KIND_MLA,
  SIMA_PLUGIN_DEVICE_KIND_EVXX,
} SimaPluginDeviceKind;

typedef enum {
  /* Tensors do not cover the segment: the bytes between them are zeroed when it is allocated. */
  SIMA_PLUGIN_MEMORY_ZEROED = 1 << 0,
} SimaPluginMemoryFlags;

/* A named memory segment. */
typedef struct {
  guint name;
  guint index; /* its place in its array */
  guint64 size_bytes;
  SimaPluginDeviceKind device_kind; /* who writes it */
  guint memory_flags;
  /* An input that an earlier stage feeds is a view, from @source_offset, into that stage's
   * physical output @source_index. Otherwise they are -1 and 0. */
  gint source_index;
  gint64 source_offset;
  guint64 reserved[2];
} SimaPluginPhysicalBuffer;

typedef enum {
  SIMA_PLUGIN_QUANT_PER_TENSOR,
  SIMA_PLUGIN_QUANT_PER_AXIS,
} SimaPluginQuantGranularity;

/* The numbers behind a descriptor's quantisation, whose addresses are zero in a table. */
typedef struct {
  SimaPluginQuantGranularity granularity;
  guint axis;
  const gfloat *scales;
  guint scales_len;
  const gint32 *zero_points;
  guint zero_points_len;
} SimaPluginQuantSpec;

/* A tensor that a stage reads: a window, placed by desc.storage, into a physical input. */
typedef struct {
  guint name;
  guint engine_name; /* its name in the model; NPU_NO_NAME means @name */
  guint physical_index;
  sima_ev_tensor_desc desc;
  const SimaPluginQuantSpec *quant; /* NULL unless quantised */
  const guint8 *value; /* a constant: none, or all the bytes of an input that is not required */
  guint value_len;
  guint64 reserved[2];
} SimaPluginLogicalInput;

/* What feeds a logical input; there is one for each, in their order. All the inputs on one pad
 * come from one stage. */
typedef struct {
  guint logical_input;
  guint source_stage; /* a logical_stage_id, or NPU_NO_NAME for bytes from outside the table */
  guint source_slot;  /* that stage's output slot */
  guint sink_pad;     /* 0 is the pad "sink"; N is the request pad "sink_N" */
  gboolean required;  /* if not, and the pad is absent, the input reads as its value, or as zeros */
  guint reserved[3];
} SimaPluginInputBinding;

/* A tensor that a stage writes: a window, placed by desc.storage, into a physical output. */
typedef struct {
  guint name;
  guint engine_name; /* its name in the model; NPU_NO_NAME means @name */
  guint physical_index;
  guint output_slot;
  gint quant_index; /* into output_quant; -1 unless quantised */
  sima_ev_tensor_desc desc;
  /* Of a model's output: it may come out with fewer rows than @desc has. The rest are zeros. */
  gboolean varies;
  guint reserved[3];
} SimaPluginLogicalTensor;

/* One output's turn. A stage publishes its segments in the order that its routes first name them:
 * that is the order of a buffer's bytes, and so of a dump. */
typedef struct {
  guint output_slot;
  guint cm_output_name;
  guint segment_name;
  guint reserved;
} SimaPluginOutputRoute;

typedef enum {
  SIMA_PLUGIN_STAGE_PAYLOAD_NONE,
  SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSCVU,
  SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA,
  SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE,
  SIMA_PLUGIN_STAGE_PAYLOAD_DETESSDEQUANT,
  SIMA_PLUGIN_STAGE_PAYLOAD_QUANT,
  SIMA_PLUGIN_STAGE_PAYLOAD_TESS,
  SIMA_PLUGIN_STAGE_PAYLOAD_DEQUANT,
  SIMA_PLUGIN_STAGE_PAYLOAD_QUANTTESS,
  SIMA_PLUGIN_STAGE_PAYLOAD_WINDOW,
} SimaPluginStagePayloadKind;

/* One stage. One that reads video or sound has no inputs here; a decoder has no outputs. */
typedef struct {
  const gchar *element_name;     /* the element's name in a pipeline */
  const gchar *logical_stage_id; /* what bindings and the stage-id property refer to */
  const gchar *plugin_kind;      /* the element that runs it, such as "npuprocesscvu" */
  const gchar *kernel_kind;      /* the operation: a graph family, "infer" or "boxdecode" */
  const gchar *const *name_table;
  guint name_table_len;
  const SimaPluginLogicalInput *logical_inputs;
  guint logical_inputs_len;
  const SimaPluginInputBinding *input_bindings;
  guint input_bindings_len;
  const SimaPluginPhysicalBuffer *physical_inputs;
  guint physical_inputs_len;
  const SimaPluginPhysicalBuffer *physical_outputs;
  guint physical_outputs_len;
  const SimaPluginLogicalTensor *logical_outputs;
  guint logical_outputs_len;
  const SimaPluginOutputRoute *output_order;
  guint output_order_len;
  const SimaPluginQuantSpec *output_quant;
  guint output_quant_len;
  const gchar *const *required_preprocess_meta_fields;
  guint required_preprocess_meta_fields_len;
  SimaPluginStagePayloadKind payload_kind;
  union {
    SimaPluginProcessCvuStagePayload processcvu;
    SimaPluginProcessMlaStagePayload processmla;
    SimaPluginBoxDecodeStagePayload boxdecode;
    SimaPluginDetessDequantStagePayload detessdequant;
    SimaPluginQuantLikeStagePayload quant;
    SimaPluginQuantLikeStagePayload tess;
    SimaPluginQuantLikeStagePayload dequant;
    SimaPluginQuantLikeStagePayload quanttess;
    NpuWindowStagePayload window;
    guint64 reserved[64];
  } payload;
} SimaPluginStageSpec;

/* A stage comes after every stage that feeds it. */
typedef struct {
  guint abi_version; /* NPU_STAGE_ABI_VERSION */
  guint stage_size;  /* sizeof(SimaPluginStageSpec) */
  const gchar *name;
  const SimaPluginStageSpec *stages;
  guint stages_len;
  guint64 reserved[4];
} NpuStageTable;

G_END_DECLS
