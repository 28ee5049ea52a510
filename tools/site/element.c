#include "tools/site/element.h"

#include <sys/stat.h>

#include "manifest/credentials.h"
#include "manifest/load.h"
#include "manifest/yaml/value.h"
#include "runtime/base/text.h"

SiteElement *site_element_new(const gchar *factory) {
  SiteElement *self = g_new(SiteElement, 1);

  *self = (SiteElement){factory, g_ptr_array_new_with_free_func(g_free)};
  return self;
}

SiteElement *site_element_copy(const SiteElement *self) {
  SiteElement *copy = site_element_new(self->factory);

  for (guint i = 0; i < self->properties->len; i++)
    g_ptr_array_add(copy->properties, g_strdup(self->properties->pdata[i]));
  copy->plan = self->plan ? npu_plan_ref(self->plan) : NULL;
  return copy;
}

void site_element_free(SiteElement *self) {
  g_ptr_array_unref(self->properties);
  g_clear_pointer(&self->plan, npu_plan_unref);
  g_free(self);
}

void site_element_set(SiteElement *self, const gchar *name, const gchar *value) {
  if (!value)
    return;
  g_ptr_array_add(self->properties, g_strdup(name));
  g_ptr_array_add(self->properties, g_strdup(value));
}

const gchar *site_element_get(const SiteElement *self, const gchar *name) {
  for (guint i = 0; i < self->properties->len; i += 2) {
    if (g_str_equal(self->properties->pdata[i], name))
      return self->properties->pdata[i + 1];
  }
  return NULL;
}

void site_element_read_number(SiteElement *self, const gchar *name, const NpuNode *node,
                              gdouble min, gdouble max) {
  g_autoptr(GString) text = g_string_new(NULL);
  gfloat value;

  if (!npu_node_float(node, min, max, &value))
    return;
  npu_text_append_float(text, value);
  site_element_set(self, name, text->str);
}

void site_element_read_count(SiteElement *self, const gchar *name, const NpuNode *node, gint64 min,
                             gint64 max) {
  gint64 value;

  if (!npu_node_int(node, min, max, &value))
    return;

  g_autofree gchar *text = g_strdup_printf("%" G_GINT64_FORMAT, value);
  site_element_set(self, name, text);
}

void site_element_read_choice(SiteElement *self, const gchar *name, const NpuNode *node,
                              const gchar *const *choices) {
  guint index;

  if (npu_node_choice(node, choices, &index))
    site_element_set(self, name, choices[index]);
}

void site_element_read_credentials(SiteElement *self, const NpuNode *node) {
  g_autofree gchar *user = NULL;
  g_autofree gchar *password = NULL;
  g_autoptr(GError) error = NULL;
  const gchar *path;

  if (!npu_node_file(node, &path))
    return;
  /* The name is not repeated, since it may be a password that was written in its place. */
  if (!g_file_test(path, G_FILE_TEST_EXISTS))
    npu_node_fail(node, "names no file\nhint: give the path of a file that holds USER:PASSWORD");
  else if (npu_credentials_read(path, &user, &password, &error))
    site_element_set(self, "credentials", path);
  else
    npu_node_fail_error(node, error);
}

void site_sign_file(const gchar *path, GString *signature) {
  struct stat info;

  if (path && stat(path, &info) == 0)
    g_string_append_printf(signature, " %lld %lld.%ld", (long long)info.st_size,
                           (long long)info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
}

void site_element_sign(const SiteElement *self, GString *signature) {
  const gchar *const *files = self->plan ? npu_plan_get_files(self->plan) : NULL;

  g_string_append(signature, self->factory);
  for (guint i = 0; i < self->properties->len; i++) {
    const gchar *text = self->properties->pdata[i];

    g_string_append_printf(signature, " %zu:%s", strlen(text), text);
  }
  for (guint i = 0; files && files[i]; i++)
    site_sign_file(files[i], signature);
}
