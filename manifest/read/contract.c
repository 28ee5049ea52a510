/* Lays what a manifest states of a model's tensors over what the model says. */
#include "manifest/read/model.h"

#include "manifest/yaml/words.h"
#include "runtime/model/lists.h"
#include "runtime/tensor/tensor.h"

static const gchar *const sides[] = {[NPU_INPUT] = "input", [NPU_OUTPUT] = "output"};

gboolean npu_contract_is_whole(const NpuNode *list) {
  for (guint i = 0; i < npu_node_count(list); i++) {
    if (!npu_node_is_whole_tensor(npu_node_item(list, i)))
      return FALSE;
  }
  return npu_node_count(list) > 0;
}

gboolean npu_contract_read_varies(NpuEnd *end) {
  const NpuNode *node = npu_node_get(end->node, "varies");

  return !node || npu_node_bool(node, &end->varies);
}

const NpuNode *npu_contract_name(const NpuNode *entry) {
  const NpuNode *name = npu_node_get(entry, "engine-name");

  if (entry->kind == NPU_NODE_SCALAR)
    return entry;
  return name ? name : npu_node_get(entry, "name");
}

gint npu_contract_find(const NpuModelSection *self, NpuDirection direction, const NpuNode *node) {
  guint count = npu_model_get_n_tensors(self->model, direction);
  g_autofree const gchar **names = g_new0(const gchar *, count + 1);
  g_autofree gchar *hint = NULL;
  const gchar *name = NULL;
  gint index;

  if (!npu_node_text(node, &name))
    return -1;
  index = npu_model_find_tensor(self->model, direction, name);
  if (index >= 0)
    return index;
  for (guint i = 0; i < count; i++)
    names[i] = npu_model_get_tensor_name(self->model, direction, i);
  hint = npu_text_suggest(name, names);
  npu_node_fail(node, "is \"%s\", but the model has no such %s%s", name, sides[direction], hint);
  return -1;
}

gboolean npu_contract_select(NpuModelSection *self, const NpuNode *list, gboolean always) {
  const gchar *names[SIMA_EV_MAX_IO + 1] = {NULL};
  guint count = npu_node_count(list);
  gboolean inner = FALSE;
  gboolean same = count == npu_model_get_n_tensors(self->model, NPU_OUTPUT);
  GError *error = NULL;

  always = always || same;
  for (guint i = 0; i < count; i++) {
    const NpuNode *name = npu_contract_name(npu_node_item(list, i));
    gint index;

    if (!name)
      return TRUE; /* the entries go by their order */
    if (!npu_node_text(name, &names[i]))
      return FALSE;
    index = npu_model_find_tensor(self->model, NPU_OUTPUT, names[i]);
    if (index < 0 && !self->emulated)
      return npu_contract_find(self, NPU_OUTPUT, name) >= 0;
    inner = inner || index < 0;
    same = same && index == (gint)i;
  }
  if (count == 0 || same || !(always || inner))
    return TRUE;
  return npu_reader_accept(npu_model_select_outputs(self->model, names, &error), list, &error);
}

gboolean npu_contract_match(const NpuModelSection *self, NpuDirection direction,
                            const NpuNode *list, NpuEnds *ends) {
  guint count = npu_model_get_n_tensors(self->model, direction);
  gboolean sound = TRUE;

  if (count > SIMA_EV_MAX_IO)
    return npu_node_fail(self->node, "has %u %ss; the limit for a stage is %d", count,
                         sides[direction], SIMA_EV_MAX_IO);
  ends->count = count;
  for (guint i = 0; i < count; i++)
    ends->ends[i] = (NpuEnd){npu_model_get_tensor_name(self->model, direction, i)};
  for (guint i = 0; i < npu_node_count(list); i++) {
    const NpuNode *entry = npu_node_item(list, i);
    const NpuNode *name = npu_contract_name(entry);
    gint index = name ? npu_contract_find(self, direction, name) : (gint)i;

    if (index < 0)
      sound = FALSE;
    else if (index >= (gint)count)
      sound = npu_node_fail(entry, "is one too many: the model has %u", count);
    else if (ends->ends[index].node)
      sound = npu_node_fail(entry, "describes \"%s\" again", ends->ends[index].name);
    else
      ends->ends[index].node = entry;
  }
  return sound;
}

/* The file's own shape. Feature maps are taken to have their channels where the picture has. */
static sima_ev_strided_desc own_shape(const NpuModelSection *self, NpuDirection direction,
                                      guint index) {
  sima_ev_strided_desc shape = npu_model_get_tensor(self->model, direction, index)->logical;
  const sima_ev_tensor_desc *picture = npu_model_get_tensor(self->model, NPU_INPUT, 0);

  if (self->emulated && shape.rank == 4 && !npu_shape_is_named(&shape) && picture &&
      picture->logical.rank == 4)
    memcpy(shape.axis_semantics, picture->logical.axis_semantics, sizeof shape.axis_semantics);
  return shape;
}

/* Turns the contract's @shape into the model's order, and fills its free sizes from @own. */
static gboolean fits(const NpuModelSection *self, sima_ev_strided_desc *shape,
                     const sima_ev_strided_desc *own) {
  if (self->emulated)
    npu_shape_reorder(shape, own);
  for (guint i = 0; i < own->rank && shape->rank == own->rank; i++) {
    if (shape->sizes[i] == NPU_FREE_SIZE)
      shape->sizes[i] = own->sizes[i];
    if (own->sizes[i] != NPU_FREE_SIZE && own->sizes[i] != shape->sizes[i])
      return FALSE;
  }
  return shape->rank == own->rank;
}

static gboolean refuse_shape(const NpuModelSection *self, NpuDirection direction, guint index,
                             const sima_ev_strided_desc *shape, const NpuNode *place) {
  sima_ev_strided_desc own = own_shape(self, direction, index);

  return npu_node_fail(place, "gives the shape %s, but the model's %s \"%s\" is %s\nhint: %s",
                       npu_shape_text(place->document, shape), sides[direction],
                       npu_model_get_tensor_name(self->model, direction, index),
                       npu_shape_text(place->document, &own),
                       self->emulated
                           ? "for another order, add \"axes\"; or leave the shape to the model"
                           : "use the model's own shape, or export the model again for this one");
}

gboolean npu_contract_read_shape(const NpuModelSection *self, NpuDirection direction, guint index,
                                 const NpuNode *entry, sima_ev_strided_desc *shape) {
  const sima_ev_strided_desc own = own_shape(self, direction, index);
  sima_ev_strided_desc in_model;

  *shape = own;
  /* A real engine's tensors are what they are: axes only tell their meaning. */
  if (!self->emulated && npu_node_get(entry, "axes"))
    memset(shape->axis_semantics, 0, sizeof shape->axis_semantics);
  if (!npu_read_shape(entry, shape))
    return FALSE;
  in_model = *shape;
  if (!fits(self, &in_model, &own))
    return refuse_shape(self, direction, index, shape, npu_node_place(entry, "shape"));
  if (self->emulated)
    npu_shape_reorder(&in_model, shape);
  memcpy(shape->sizes, in_model.sizes, sizeof shape->sizes);
  return TRUE;
}

gboolean npu_contract_fix_input(NpuModelSection *self, guint index,
                                const sima_ev_strided_desc *shape, const NpuNode *place) {
  const sima_ev_strided_desc own = own_shape(self, NPU_INPUT, index);
  sima_ev_strided_desc in_model = *shape;
  GError *error = NULL;

  if (!fits(self, &in_model, &own))
    return refuse_shape(self, NPU_INPUT, index, shape, place);
  return memcmp(in_model.sizes, own.sizes, own.rank * sizeof *own.sizes) == 0 ||
         npu_reader_accept(
             npu_model_set_input_shape(self->model, index, in_model.rank, in_model.sizes, &error),
             place, &error);
}

gboolean npu_contract_read_format(const NpuModelSection *self, NpuDirection direction, guint index,
                                  const sima_ev_strided_desc *shape, NpuEnd *end) {
  sima_ev_tensor_desc fixed = *npu_model_get_tensor(self->model, direction, index);
  const sima_ev_tensor_desc *own = &fixed;
  const NpuNode *place = end->node ? end->node : self->node;
  g_autofree gchar *stated = NULL;
  g_autofree gchar *real = NULL;

  if (end->varies)
    npu_tensor_set_shape(&fixed, shape->rank, shape->sizes, NULL);
  end->desc = *own;
  if (!npu_node_states_tensor(end->node)) {
    npu_tensor_take_axes(&end->desc, shape);
    return TRUE;
  }
  if (!npu_read_format(end->node, shape, &end->desc))
    return FALSE;
  if (self->emulated && direction == NPU_OUTPUT && npu_dtype_is_float(own->dtype) &&
      !npu_dtype_is_float(end->desc.dtype) && !npu_node_require(end->node, "scale", "0.05"))
    return FALSE;
  if (self->emulated || (own->dtype == end->desc.dtype && npu_tensor_same_layout(own, &end->desc)))
    return TRUE;
  stated = npu_tensor_to_string(&end->desc);
  real = npu_tensor_to_string(own);
  return npu_node_fail(place,
                       "is %s, but the model's %s is %s\n"
                       "hint: \"engine: emulator\" runs a model behind another device's contract",
                       stated, sides[direction], real);
}

/* A list takes @capacity rows, unless its entry gives it a shape. */
static gboolean read_output(NpuModelSection *self, guint index, gint64 capacity, NpuEnd *end) {
  const NpuModelInfo *info = npu_model_get_info(self->model);
  sima_ev_strided_desc shape;

  if (!npu_contract_read_shape(self, NPU_OUTPUT, index, end->node, &shape))
    return FALSE;
  if (npu_model_info_get_tensor(info, NPU_OUTPUT, index)->flags & NPU_TENSOR_VARIES) {
    end->varies = TRUE;
    for (guint axis = 0; axis < shape.rank; axis++)
      shape.sizes[axis] = shape.sizes[axis] == NPU_FREE_SIZE ? capacity : shape.sizes[axis];
  }
  return npu_contract_read_format(self, NPU_OUTPUT, index, &shape, end) &&
         npu_contract_read_varies(end);
}

gboolean npu_contract_read_outputs(NpuModelSection *self, const NpuNode *list, NpuEnds *outputs) {
  gboolean sound = npu_contract_match(self, NPU_OUTPUT, list, outputs), stated = FALSE;
  GError *error = NULL;
  gint64 capacity = 0;

  for (guint i = 0; sound && i < outputs->count; i++) {
    sound = npu_contract_read_varies(&outputs->ends[i]);
    stated = stated || outputs->ends[i].varies;
  }
  if (!sound || !npu_reader_accept(npu_model_resolve_lists(self->model, stated, &capacity, &error),
                                   self->node, &error))
    return FALSE;
  for (guint i = 0; i < outputs->count; i++)
    sound = read_output(self, i, capacity, &outputs->ends[i]) && sound;
  return sound;
}
