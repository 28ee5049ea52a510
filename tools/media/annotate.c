#include "tools/media/annotate.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/base/private.h"
#include "tools/media/pipe.h"
#include "tools/media/still.h"
#include "tools/media/video-file.h"

/* A file, which is open from its first frame until it is finished. */
typedef struct {
  gchar *path;
  gboolean opened;
  VideoFile *video;
  Outfile *image;
} Target;

struct Annotator {
  Target *only;
  GHashTable *targets; /* or, in a folder: from an Input to its own */
  Pipe *painter;       /* for images */
};

static Target *target_new(const gchar *path) {
  return g_memdup2(&(Target){g_strdup(path)}, sizeof(Target));
}

static void target_free(gpointer data) {
  Target *target = data;

  g_clear_pointer(&target->video, video_file_free);
  g_clear_pointer(&target->image, outfile_free);
  g_free(target->path);
  g_free(target);
}

static gboolean target_finish(Target *target, GError **error) {
  gboolean ok = !target->video || video_file_finish(target->video, error);

  g_clear_pointer(&target->video, video_file_free);
  return ok;
}

AnnotateKind annotator_find_kind(const gchar *path) {
  if (g_str_has_suffix(path, "/") || g_file_test(path, G_FILE_TEST_IS_DIR))
    return ANNOTATE_FOLDER;
  if (video_file_supports(path))
    return ANNOTATE_VIDEO;
  if (still_find_format(path))
    return ANNOTATE_IMAGE;
  return *path && !*path_get_extension(path) ? ANNOTATE_FOLDER : ANNOTATE_UNKNOWN;
}

static gboolean open_file(Annotator *self, Target *target, GError **error) {
  target->opened = TRUE;
  if (!still_find_format(target->path)) {
    target->video = video_file_new(target->path, error);
    return target->video != NULL;
  }

  target->image = outfile_new(target->path, OUTFILE_WHOLE, error);
  if (!target->image || self->painter)
    return target->image != NULL;
  self->painter = pipe_new(
      "npuoverlay name=in ! videoconvert ! video/x-raw,format=RGB ! appsink name=out", error);
  return self->painter && pipe_start(self->painter, error);
}

/* The input's own name, if we can write that format and no other input has it. @counts holds the
 * names given out, each with the last number tried for it. */
static gchar *name_output(const Input *input, GHashTable *counts) {
  g_autofree gchar *stem = input_get_basename(input);
  const gchar *extension = path_get_extension(stem);
  gboolean writable = input->still ? still_find_format(stem) != NULL : video_file_supports(stem);

  if (*extension)
    stem[extension - stem - 1] = '\0';
  if (!writable)
    extension = input->still ? "png" : "mp4";

  g_autofree gchar *plain = g_strdup_printf("%s.%s", stem, extension);
  gchar *name = g_strdup(plain);
  guint number = MAX(GPOINTER_TO_UINT(g_hash_table_lookup(counts, plain)), 1);
  while (g_hash_table_contains(counts, name)) {
    g_free(name);
    name = g_strdup_printf("%s-%u.%s", stem, ++number, extension);
  }
  g_hash_table_insert(counts, g_strdup(name), NULL);
  g_hash_table_insert(counts, g_steal_pointer(&plain), GUINT_TO_POINTER(number));
  return name;
}

static gboolean open_folder(Annotator *self, const gchar *folder, GPtrArray *inputs,
                            FileClaims *claims, GError **error) {
  g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

  if (g_mkdir_with_parents(folder, 0777) != 0 || access(folder, W_OK | X_OK) != 0)
    return npu_fail(error, NPU_ERROR_IO, "cannot write the folder %s: %s", folder,
                    g_strerror(errno));
  self->targets = g_hash_table_new_full(NULL, NULL, NULL, target_free);
  for (guint i = 0; i < inputs->len; i++) {
    g_autofree gchar *name = name_output(inputs->pdata[i], counts);
    g_autofree gchar *path = g_build_filename(folder, name, NULL);

    g_hash_table_insert(self->targets, inputs->pdata[i], target_new(path));
    if (!file_claims_add_output(claims, path, error))
      return FALSE;
  }
  return TRUE;
}

Annotator *annotator_new(const gchar *path, GPtrArray *inputs, FileClaims *claims, GError **error) {
  Annotator *self = g_new0(Annotator, 1);

  if (annotator_find_kind(path) != ANNOTATE_FOLDER)
    self->only = target_new(path);
  if (self->only ? file_claims_add_output(claims, path, error) && open_file(self, self->only, error)
                 : open_folder(self, path, inputs, claims, error))
    return self;
  annotator_free(self);
  return NULL;
}

void annotator_free(Annotator *self) {
  g_clear_pointer(&self->only, target_free);
  g_clear_pointer(&self->targets, g_hash_table_unref);
  g_clear_pointer(&self->painter, pipe_free);
  g_free(self);
}

static gboolean write_image(Annotator *self, Target *target, GstSample *sample, GError **error) {
  g_autoptr(Outfile) file = g_steal_pointer(&target->image);
  g_autoptr(GstSample) painted = pipe_convert(self->painter, sample, error);
  g_autoptr(GBytes) bytes =
      painted ? still_encode(painted, still_find_format(target->path), error) : NULL;

  return bytes &&
         outfile_write(file, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), error) &&
         outfile_commit(file, error);
}

gboolean annotator_write(Annotator *self, const FeedFrame *frame, GError **error) {
  Target *target = self->only ? self->only : g_hash_table_lookup(self->targets, frame->input);

  if (!target->opened && !open_file(self, target, error))
    return FALSE;
  if (target->video)
    return video_file_write(target->video, frame, error);
  return !target->image || write_image(self, target, frame->sample, error);
}

gboolean annotator_end_input(Annotator *self, const Input *input, GError **error) {
  return self->only || target_finish(g_hash_table_lookup(self->targets, input), error);
}

gboolean annotator_finish(Annotator *self, GError **error) {
  return !self->only || target_finish(self->only, error);
}
