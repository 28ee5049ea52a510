/* A conversion element in a harness, planned from descriptors. */
#pragma once

#include <glib.h>
#include <npu/tensor-abi.h>

typedef struct ConvertElement ConvertElement;

/* npuquanttess if the inputs are float32, else npudetessdequant. Each side's @count tensors lie in
 * order in one segment, and are quantised per tensor or not at all. */
ConvertElement *convert_element_new(const sima_ev_tensor_desc *from, const sima_ev_tensor_desc *to,
                                    guint count, gfloat multiplier);
void convert_element_free(ConvertElement *self);

const gchar *convert_element_get_name(const ConvertElement *self);

/* Pushes a frame, uncopied, and pulls the result. Ends the program if that differs from @wanted,
 * which may be NULL. */
void convert_element_run(ConvertElement *self, const guint8 *input, const guint8 *wanted);
