/* The named layouts, each spelt in the one descriptor. */
#include <string.h>

#include "runtime/base/text.h"
#include "runtime/kernels/tiling.h"
#include "runtime/tensor/tensor.h"

#define DEFAULT_BLOCK 16
#define DEFAULT_PIXEL_ALIGN 16
#define NHCW_ROW_ALIGN 8

typedef struct {
  gint order[NPU_AXES];
  gint64 tile[NPU_AXES]; /* 0: the whole axis */
  guint block, align;
  guint32 flags;
} TileForm;

static const gchar axis_letters[] = NPU_AXIS_LETTERS;
static const gchar *const names[] = {"dense",   "pixel-padded", "compact", "padded",
                                     "blocked", "nc1hwc2",      "chw16",   "chw32",
                                     "f8cr",    "nhcw",         NULL};

const gchar *const *npu_layout_names(void) {
  return names;
}

static gboolean is_sima(NpuLayoutKind kind) {
  return kind == NPU_LAYOUT_COMPACT || kind == NPU_LAYOUT_PADDED || kind == NPU_LAYOUT_BLOCKED;
}

/* The logical axis for one of NPU_N to NPU_C, or -1. */
static gint logical_axis(const sima_ev_tensor_desc *desc, gint axis) {
  for (guint i = 0; i < desc->logical.rank; i++) {
    if (npu_tiling_axis(desc->logical.axis_semantics[i]) == axis)
      return (gint)i;
  }
  return -1;
}

/* Packs the axes of @order, slowest first, padding each run of the fastest to @align bytes. */
static void pack_axes(sima_ev_strided_desc *strided, const gint *order, guint count, gint64 stride,
                      guint align) {
  for (guint i = count; i-- > 0;) {
    if (order[i] >= 0) {
      strided->strides_bytes[order[i]] = stride;
      stride *= strided->sizes[order[i]];
    }
    if (i == count - 1)
      stride = (stride + align - 1) / align * align;
  }
}

static void pack_in_order(sima_ev_strided_desc *strided, guint32 dtype, guint align) {
  static const gint order[SIMA_EV_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};

  pack_axes(strided, order, MIN(strided->rank, SIMA_EV_MAX_RANK), npu_element_size(dtype), align);
}

static void pack_nhcw(sima_ev_tensor_desc *desc) {
  gint order[NPU_AXES] = {NPU_N, NPU_D, NPU_H, NPU_C, NPU_W};

  for (guint i = 0; i < NPU_AXES; i++)
    order[i] = logical_axis(desc, order[i]);
  pack_axes(&desc->physical.strided, order, NPU_AXES, npu_element_size(desc->dtype),
            NHCW_ROW_ALIGN);
}

static TileForm tile_form(const NpuLayout *layout) {
  TileForm form = {.order = {NPU_N, NPU_C, NPU_D, NPU_H, NPU_W}, .tile = {1}, .align = 1};

  if (is_sima(layout->kind)) {
    memcpy(&form.tile[NPU_D], layout->tile, sizeof layout->tile);
    form.block = layout->kind == NPU_LAYOUT_COMPACT ? 0 : 16;
    form.align = 16;
    form.flags = SIMA_EV_TILED_BYTE_PLANES |
                 (layout->kind == NPU_LAYOUT_BLOCKED ? SIMA_EV_TILED_CHANNEL_BLOCKS : 0);
  } else if (layout->kind == NPU_LAYOUT_NC1HWC2) {
    form.tile[NPU_D] = form.tile[NPU_H] = 1;
    form.tile[NPU_C] = form.block = layout->block ? layout->block : DEFAULT_BLOCK;
    form.align = MAX(layout->align, 1);
  } else if (layout->kind == NPU_LAYOUT_F8CR) {
    form = (TileForm){{NPU_N, NPU_D, NPU_H, NPU_C, NPU_W}, {1, 1, 1, 0, 8}, 8, 1};
  } else {
    form.tile[NPU_C] = form.block = layout->kind == NPU_LAYOUT_CHW16 ? 16 : 32;
  }
  return form;
}

static void set_tiles(sima_ev_tensor_desc *desc, const TileForm *form) {
  sima_ev_tiled_desc *tiled = &desc->physical.tiled;

  desc->physical_kind = SIMA_EV_LAYOUT_TILED;
  memset(&desc->physical, 0, sizeof desc->physical);
  tiled->tile_align_bytes = form->align;
  tiled->flags = form->flags;
  for (guint level = 0; level < NPU_AXES; level++) {
    gint axis = form->order[level], i = logical_axis(desc, axis);

    if (i < 0)
      continue;
    gint64 size = desc->logical.sizes[i];
    tiled->axis_semantics[i] = desc->logical.axis_semantics[i];
    tiled->tile_sizes[i] = form->tile[axis] ? MIN(form->tile[axis], size) : size;
    tiled->inner_block[i] = axis == NPU_C ? form->block : 0;
    tiled->tile_axis_order[tiled->rank++] = i;
  }
}

static gboolean refuse(const NpuLayout *layout, const gchar *reason, GError **error) {
  g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "the %s layout %s", names[layout->kind], reason);
  return FALSE;
}

static gboolean check_settings(const NpuLayout *layout, GError **error) {
  NpuLayoutKind kind = layout->kind;

  if ((guint)kind > NPU_LAYOUT_NHCW) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "layout %u is not known", (guint)kind);
    return FALSE;
  }
  for (guint i = 0; i < G_N_ELEMENTS(layout->tile); i++) {
    if (layout->tile[i] < 0)
      return refuse(layout, "cannot have a negative tile size", error);
    if (layout->tile[i] && !is_sima(kind))
      return refuse(layout, "takes no tile size\nhint: compact, padded and blocked do", error);
  }
  if (layout->block && kind != NPU_LAYOUT_NC1HWC2)
    return refuse(layout, "takes no block size\nhint: nc1hwc2 does", error);
  if (layout->block > G_MAXUINT8)
    return refuse(layout, "takes blocks of at most 255 channels", error);
  if (layout->align && kind != NPU_LAYOUT_NC1HWC2 && kind != NPU_LAYOUT_PIXEL_PADDED)
    return refuse(layout, "takes no alignment\nhint: pixel-padded and nc1hwc2 do", error);
  if (layout->align > NPU_MAX_TILE_ALIGN)
    return refuse(layout, "takes an alignment of at most 1 MiB", error);
  return TRUE;
}

static gboolean check_axes(const sima_ev_tensor_desc *desc, const NpuLayout *layout,
                           GError **error) {
  if (layout->kind == NPU_LAYOUT_DENSE)
    return TRUE;
  if (layout->kind == NPU_LAYOUT_PIXEL_PADDED)
    return desc->logical.rank >= 2 ||
           refuse(layout, "needs two axes or more\nhint: start the shape with a 1", error);
  if (npu_tensor_find_axis(desc, SIMA_EV_AXIS_UNKNOWN) >= 0 ||
      npu_tensor_find_axis(desc, SIMA_EV_AXIS_C) < 0)
    return refuse(layout,
                  "needs a meaning for every axis, and a channel axis\n"
                  "hint: name the axes, such as NHWC",
                  error);
  return TRUE;
}

gboolean npu_tensor_set_layout(sima_ev_tensor_desc *desc, const NpuLayout *layout, GError **error) {
  sima_ev_tensor_desc next = *desc;

  if (!npu_tensor_check_shape(desc, error) || !check_settings(layout, error) ||
      !check_axes(desc, layout, error))
    return FALSE;
  pack_in_order(&next.logical, next.dtype, 1);
  next.physical_kind = SIMA_EV_LAYOUT_STRIDED;
  next.physical.strided = next.logical;
  if (layout->kind == NPU_LAYOUT_PIXEL_PADDED) {
    pack_in_order(&next.physical.strided, next.dtype,
                  layout->align ? layout->align : DEFAULT_PIXEL_ALIGN);
  } else if (layout->kind == NPU_LAYOUT_NHCW) {
    pack_nhcw(&next);
  } else if (layout->kind != NPU_LAYOUT_DENSE) {
    TileForm form = tile_form(layout);

    set_tiles(&next, &form);
  }
  if (!npu_tensor_measure(&next, &next.storage.nbytes, error))
    return FALSE;
  *desc = next;
  return TRUE;
}

/* The only settings with which @kind could be @desc's layout. Defaults are left at zero. */
static NpuLayout settings_for(const sima_ev_tensor_desc *desc, NpuLayoutKind kind) {
  NpuLayout layout = {kind};
  guint rank = desc->logical.rank;
  NpuTiling tiling;

  if (desc->physical_kind == SIMA_EV_LAYOUT_TILED && npu_tiling_init(&tiling, desc)) {
    if (is_sima(kind))
      memcpy(layout.tile, &tiling.tile[NPU_D], sizeof layout.tile);
    if (kind == NPU_LAYOUT_NC1HWC2) {
      layout.block = tiling.block;
      layout.align = tiling.align > 1 ? tiling.align : 0;
    }
  } else if (kind == NPU_LAYOUT_PIXEL_PADDED && rank >= 2) {
    gint64 pixel = desc->physical.strided.strides_bytes[rank - 2];
    gint64 used = desc->logical.sizes[rank - 1] * npu_element_size(desc->dtype);
    gint64 power = pixel & -pixel;

    if (pixel % DEFAULT_PIXEL_ALIGN || pixel - used >= DEFAULT_PIXEL_ALIGN)
      layout.align = MIN(pixel - used < power ? power : pixel, NPU_MAX_TILE_ALIGN);
  }
  return layout;
}

gboolean npu_tensor_get_layout(const sima_ev_tensor_desc *desc, NpuLayout *layout) {
  if (desc->physical_kind == SIMA_EV_LAYOUT_OPAQUE)
    return FALSE;
  for (NpuLayoutKind kind = NPU_LAYOUT_DENSE; kind <= NPU_LAYOUT_NHCW; kind++) {
    NpuLayout candidate = settings_for(desc, kind);
    sima_ev_tensor_desc named = *desc;

    if (npu_tensor_set_layout(&named, &candidate, NULL) && npu_tensor_same_layout(desc, &named)) {
      *layout = candidate;
      return TRUE;
    }
  }
  return FALSE;
}

static void append_sizes(GString *text, const gint64 *sizes, guint count) {
  for (guint i = 0; i < count; i++)
    g_string_append_printf(text, "%c%" G_GINT64_FORMAT, i ? 'x' : '-', sizes[i]);
}

static void append_unnamed_tiles(GString *text, const sima_ev_tensor_desc *desc) {
  const sima_ev_tiled_desc *tiled = &desc->physical.tiled;
  gint channels = npu_tensor_find_axis(desc, SIMA_EV_AXIS_C);

  g_string_append(text, "tiled");
  append_sizes(text, tiled->tile_sizes, tiled->rank);
  g_string_append(text, "-order");
  for (guint i = 0; i < tiled->rank; i++)
    g_string_append_printf(text, "%u", tiled->tile_axis_order[i]);
  g_string_append_printf(
      text, "-block%u-align%u%s%s", channels < 0 ? 1 : MAX(tiled->inner_block[channels], 1),
      MAX(tiled->tile_align_bytes, 1), tiled->flags & SIMA_EV_TILED_BYTE_PLANES ? "-planes" : "",
      tiled->flags & SIMA_EV_TILED_CHANNEL_BLOCKS ? "-blocks" : "");
}

gchar *npu_tensor_layout_string(const sima_ev_tensor_desc *desc) {
  GString *text = g_string_new(NULL);
  NpuLayout layout;

  if (npu_tensor_get_layout(desc, &layout)) {
    g_string_append(text, names[layout.kind]);
    if (is_sima(layout.kind))
      append_sizes(text, layout.tile, G_N_ELEMENTS(layout.tile));
    if (layout.block)
      g_string_append_printf(text, "-%u", layout.block);
    if (layout.align)
      g_string_append_printf(text, "-align%u", layout.align);
  } else if (desc->physical_kind == SIMA_EV_LAYOUT_STRIDED) {
    g_string_append(text, "strided");
    append_sizes(text, desc->physical.strided.strides_bytes, desc->logical.rank);
  } else if (desc->physical_kind == SIMA_EV_LAYOUT_TILED) {
    append_unnamed_tiles(text, desc);
  } else {
    g_string_append_printf(text, "opaque-%" G_GUINT64_FORMAT, desc->storage.nbytes);
  }
  return g_string_free(text, FALSE);
}

gboolean npu_tensor_init(sima_ev_tensor_desc *desc, guint32 dtype, guint rank, const gint64 *sizes,
                         const gchar *axes, GError **error) {
  /* Built aside, since @sizes may point into @desc. */
  sima_ev_tensor_desc fresh = {
      .dtype = dtype,
      .storage.addr_space = SIMA_EV_ADDR_HOST,
      .logical.rank = rank,
  };

  if (axes && (strlen(axes) != rank || strspn(axes, axis_letters) != rank)) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "axes \"%s\" do not fit a shape of %u sizes\n"
                "hint: give one of the letters N, C, D, H, W or ? for each size",
                axes, rank);
    return FALSE;
  }
  for (guint i = 0; i < MIN(rank, SIMA_EV_MAX_RANK); i++) {
    fresh.logical.sizes[i] = sizes[i];
    fresh.logical.axis_semantics[i] = axes ? strchr(axis_letters, axes[i]) - axis_letters : 0;
  }
  if (!npu_tensor_set_layout(&fresh, &(NpuLayout){NPU_LAYOUT_DENSE}, error))
    return FALSE;
  *desc = fresh;
  return TRUE;
}

gchar *npu_tensor_to_string(const sima_ev_tensor_desc *desc) {
  g_autofree gchar *shape = npu_tensor_shape_string(desc);
  g_autofree gchar *axes = npu_tensor_axes_string(desc);
  g_autofree gchar *layout = npu_tensor_layout_string(desc);
  GString *text = g_string_new(NULL);

  g_string_printf(text, "%s %s", npu_dtype_name(desc->dtype), shape);
  if (axes[strspn(axes, "?")])
    g_string_append_printf(text, " %s", axes);
  g_string_append_printf(text, " %s", layout);
  if (desc->quant.scheme == SIMA_EV_QUANT_PER_TENSOR_AFFINE) {
    g_string_append(text, " scale ");
    npu_text_append_float(text, desc->quant.scale);
    g_string_append_printf(text, " zero-point %d", desc->quant.zero_point);
  } else if (desc->quant.scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE) {
    g_string_append_printf(text, " quantised along axis %u", desc->quant.quant_axis);
  }
  return g_string_free(text, FALSE);
}
