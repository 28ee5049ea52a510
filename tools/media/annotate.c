#include "tools/media/annotate.h"

#include <errno.h>
#include <gdk-pixbuf/gdk-pixbuf.h>
#include <gst/video/video.h>
#include <unistd.h>

#include "runtime/base/private.h"
#include "tools/media/outfile.h"
#include "tools/media/video-file.h"

/* A file, which is open from its first frame until it is finished. */
typedef struct {
  gchar *path;
  gboolean live, opened;
  VideoFile *video;
  Outfile *image;
} Target;

struct Annotator {
  const gchar *preset;
  GHashTable *targets; /* from each Input to its file in a folder, or from NULL to the only one */
};

static void target_free(gpointer data) {
  Target *target = data;

  g_clear_pointer(&target->video, video_file_free);
  g_clear_pointer(&target->image, outfile_free);
  g_free(target->path);
  g_free(target);
}

static const gchar *find_image_format(const gchar *path) {
  static const gchar *const formats[][2] = {
      {"bmp", "bmp"}, {"jpeg", "jpeg jpg jfif"}, {"png", "png"}, {"tiff", "tif tiff"}};

  for (gsize i = 0; i < G_N_ELEMENTS(formats); i++)
    if (npu_path_has_extension(path, formats[i][1]))
      return formats[i][0];
  return NULL;
}

AnnotateKind annotator_find_kind(const gchar *path) {
  if (g_str_has_suffix(path, "/") || g_file_test(path, G_FILE_TEST_IS_DIR))
    return ANNOTATE_FOLDER;
  if (video_file_supports(path))
    return ANNOTATE_VIDEO;
  if (find_image_format(path))
    return ANNOTATE_IMAGE;
  return *path && !*npu_path_get_extension(path) ? ANNOTATE_FOLDER : ANNOTATE_UNKNOWN;
}

static gboolean open_file(Annotator *self, Target *target, GError **error) {
  target->opened = TRUE;
  if (find_image_format(target->path))
    target->image = outfile_new(target->path, OUTFILE_WHOLE, error);
  else
    target->video = video_file_new(target->path, self->preset, target->live, error);
  return target->image || target->video;
}

static gboolean add_target(Annotator *self, const Input *input, const gchar *path, gboolean live,
                           FileClaims *claims, GError **error) {
  Target *target = g_memdup2(&(Target){g_strdup(path), live}, sizeof(Target));

  g_hash_table_insert(self->targets, (gpointer)input, target);
  return file_claims_add_output(claims, path, error) && (input || open_file(self, target, error));
}

/* The input's own name, if we can write that format and no other input has it. @counts holds the
 * names given out, each with the last number tried for it. */
static gchar *name_output(const Input *input, GHashTable *counts) {
  g_autofree gchar *stem = input_get_basename(input);
  const gchar *extension = npu_path_get_extension(stem);
  gboolean writable = input->still ? find_image_format(stem) != NULL : video_file_supports(stem);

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
  for (guint i = 0; i < inputs->len; i++) {
    const Input *input = inputs->pdata[i];
    g_autofree gchar *name = name_output(input, counts);
    g_autofree gchar *path = g_build_filename(folder, name, NULL);

    if (!add_target(self, input, path, !input->finite, claims, error))
      return FALSE;
  }
  return TRUE;
}

Annotator *annotator_new(const gchar *path, const gchar *preset, GPtrArray *inputs,
                         FileClaims *claims, GError **error) {
  Annotator *self = g_new(Annotator, 1);

  *self = (Annotator){preset, g_hash_table_new_full(NULL, NULL, NULL, target_free)};
  if (annotator_find_kind(path) == ANNOTATE_FOLDER
          ? open_folder(self, path, inputs, claims, error)
          : add_target(self, NULL, path, !inputs_are_finite(inputs), claims, error))
    return self;
  annotator_free(self);
  return NULL;
}

void annotator_free(Annotator *self) {
  g_hash_table_unref(self->targets);
  g_free(self);
}

static gboolean write_image(Target *target, GstSample *sample, GError **error) {
  g_autoptr(Outfile) file = g_steal_pointer(&target->image);
  g_autoptr(GstCaps) caps = gst_caps_from_string("video/x-raw,format=RGB");
  g_autoptr(GstSample) rgb =
      gst_caps_can_intersect(caps, gst_sample_get_caps(sample))
          ? gst_sample_ref(sample)
          : gst_video_convert_sample(sample, caps, GST_CLOCK_TIME_NONE, NULL);
  const gchar *format = find_image_format(target->path);
  GstVideoFrame frame;
  GstVideoInfo info;

  if (!rgb || !gst_video_info_from_caps(&info, gst_sample_get_caps(rgb)) ||
      !gst_video_frame_map(&frame, &info, gst_sample_get_buffer(rgb), GST_MAP_READ))
    return npu_fail(error, NPU_ERROR_FAILED, "cannot write %s: the frame cannot be made RGB",
                    target->path);

  g_autoptr(GdkPixbuf) picture =
      gdk_pixbuf_new_from_data(frame.data[0], GDK_COLORSPACE_RGB, FALSE, 8, info.width, info.height,
                               GST_VIDEO_FRAME_PLANE_STRIDE(&frame, 0), NULL, NULL);
  g_autofree gchar *data = NULL;
  gsize size;
  gboolean ok =
      gdk_pixbuf_save_to_buffer(picture, &data, &size, format, error,
                                g_str_equal(format, "jpeg") ? "quality" : NULL, "92", NULL);
  gst_video_frame_unmap(&frame);
  return ok && outfile_write(file, data, size, error) && outfile_commit(file, error);
}

gboolean annotator_write(Annotator *self, const FeedFrame *frame, GError **error) {
  Target *own = g_hash_table_lookup(self->targets, frame->input);
  Target *target = own ? own : g_hash_table_lookup(self->targets, NULL);

  if (!target->opened && !open_file(self, target, error))
    return FALSE;
  if (target->video)
    return video_file_write(target->video, frame, error);
  return !target->image || write_image(target, frame->sample, error);
}

gboolean annotator_finish(Annotator *self, const Input *input, GError **error) {
  Target *target = g_hash_table_lookup(self->targets, input);
  gboolean ok = !target || !target->video || video_file_finish(target->video, error);

  if (target)
    g_clear_pointer(&target->video, video_file_free);
  return ok;
}
