/* What our engines have in common. */
#pragma once

#include <npu/engine.h>
#include <stdio.h>

/* Sets @error in the NPU_ERROR domain and returns FALSE. */
#define npu_fail(error, code, ...) (g_set_error((error), NPU_ERROR, (code), __VA_ARGS__), FALSE)

static inline const gchar *npu_maker_name_side(NpuDirection side) {
  return side == NPU_INPUT ? "input" : "output";
}

typedef struct {
  const gchar *symbol;
  gpointer *address;
} NpuMakerCall;

/* Fills each address from @library, which @title names in a message. */
gboolean npu_maker_find_calls(gpointer library, const gchar *title, const NpuMakerCall *calls,
                              guint n_calls, GError **error);

/* Adds the last lines of @log, which is what a library said while it failed, to the error. */
void npu_maker_add_log(GError **error, const gchar *log);

/* A model's file in our own memory, where nothing that happens to the file can reach it. */
GBytes *npu_maker_read_file(const gchar *path, GError **error);

/* Reads the option "cache", and gives @engine's folder of compiled models. @folder (nullable) is
 * left NULL if the cache is off, or if the folder cannot be written. */
gboolean npu_maker_get_cache(const NpuEngineConfig *config, const gchar *engine, gchar **folder,
                             GError **error);

/* Gives a dense result to output @index of @request: checks its shape, and copies it unless it was
 * written in place. */
gboolean npu_maker_hand_over(const NpuEngineRequest *request, guint index,
                             const sima_ev_tensor_desc *made, GError **error);

/* The index of the binding with that name, or -1. */
gint npu_maker_find_binding(const NpuEngineBinding *bindings, guint count, const gchar *name);

/* npu_engine_open_library(), whose error for an absent library says how @engine's is installed. */
gpointer npu_maker_open(const gchar *engine, const gchar *name, const gchar *soname,
                        GError **error);
/* The same for a library that "gst-npu install" cannot get: @source says how to get it. */
gpointer npu_maker_open_from(const gchar *name, const gchar *soname, const gchar *source,
                             GError **error);

/* For an engine with NPU_ENGINE_IMPORTS_MEMORY that reads or writes @bindings with the CPU after
 * all: these start and end its access to those that are in dma-bufs. */
gboolean npu_maker_begin_access(const NpuEngineBinding *bindings, guint count, GError **error);
gboolean npu_maker_end_access(const NpuEngineBinding *bindings, guint count, GError **error);

/* A list_files() for a format with no place for labels: Ultralytics puts them beside the model. */
GPtrArray *npu_maker_list_metadata_file(const gchar *path, GError **error);

/* Whether @path is a regular file whose first bytes are @magic. */
gboolean npu_maker_file_starts_with(const gchar *path, const gchar *magic);
