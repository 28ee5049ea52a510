/* A result's named values and arrays. A list of them is a GArray, or NULL while it is empty. */
#pragma once

#include <npu/result.h>

/* A named value or array. A new kind of result is one of these, and needs no code here. */
typedef struct {
  GRefString *name;
  GVariant *value; /* one of these two is set */
  NpuArray *array;
} NpuPart;

const NpuPart *npu_parts_find(const GArray *parts, const gchar *name);

/* Takes references. With neither @value nor @array, it removes the part. */
void npu_parts_set(GArray **parts, const gchar *name, GVariant *value, NpuArray *array);
void npu_parts_add_all(GArray **parts, const GArray *others);
