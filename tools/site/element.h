/* An element and its properties as text, from which a pipeline is built or a launch line printed.
 */
#pragma once

#include <npu/plan.h>

#include "manifest/yaml/document.h"

typedef struct {
  const gchar *factory;
  GPtrArray *properties; /* a name, its value, the next name… */
  NpuPlan *plan;         /* of the property "manifest", or NULL */
} SiteElement;

SiteElement *site_element_new(const gchar *factory);
SiteElement *site_element_copy(const SiteElement *self);
void site_element_free(SiteElement *self);

/* A NULL @value sets nothing. */
void site_element_set(SiteElement *self, const gchar *name, const gchar *value);
const gchar *site_element_get(const SiteElement *self, const gchar *name);

/* These check @node, and set the property from it unless it is NULL. */
void site_element_read_number(SiteElement *self, const gchar *name, const NpuNode *node,
                              gdouble min, gdouble max);
void site_element_read_count(SiteElement *self, const gchar *name, const NpuNode *node, gint64 min,
                             gint64 max);
void site_element_read_choice(SiteElement *self, const gchar *name, const NpuNode *node,
                              const gchar *const *choices);
void site_element_read_credentials(SiteElement *self, const NpuNode *node);

/* Appends text that differs whenever the properties do, or the model's files. */
void site_element_sign(const SiteElement *self, GString *signature);
void site_sign_file(const gchar *path, GString *signature);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SiteElement, site_element_free)
