#include "tools/media/reader.h"

#include <gst/base/gstbasesrc.h>

struct Reader {
  const Input *input;
  const _Atomic gboolean *give_up;
  Pipe *pipe;
};

static void explain(Reader *self, GError **error) {
  g_autoptr(GError) cause = pipe_take_source_error(self->pipe, FALSE);
  g_autofree gchar *prefix = g_strdup_printf("cannot read %s: ", self->input->name);

  if (!cause)
    return;
  g_clear_error(error);
  g_set_error_literal(error, cause->domain, cause->code,
                      cause->message +
                          (g_str_has_prefix(cause->message, prefix) ? strlen(prefix) : 0));
}

Reader *reader_new(const Input *input, const _Atomic gboolean *give_up, GError **error) {
  Pipe *pipe = pipe_new("npusrc name=source ! appsink name=out", error);

  if (!pipe)
    return NULL;

  g_autoptr(Reader) self = g_memdup2(&(Reader){input, give_up, pipe}, sizeof(Reader));
  g_object_set(pipe_get(pipe, "source"), "uri", input->path ? input->path : input->uri, NULL);
  if (pipe_start(pipe, error))
    return g_steal_pointer(&self);
  explain(self, error);
  return NULL;
}

void reader_free(Reader *self) {
  pipe_free(self->pipe);
  g_free(self);
}

GstSample *reader_next(Reader *self, GError **error) {
  GstSample *sample = pipe_pull(self->pipe, self->give_up, error);

  if (!sample)
    explain(self, error);
  return sample;
}

gboolean reader_is_live(const Reader *self) {
  return gst_base_src_is_live(GST_BASE_SRC(pipe_get(self->pipe, "source")));
}
