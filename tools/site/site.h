/* A site file, checked and turned into pipelines; docs/sites.md has its keys. */
#pragma once

#include "tools/site/camera-keys.h"

/* Which of the file's cameras this process takes. */
typedef struct {
  const gchar *machine; /* NULL for this machine's host name */
  gchar **cameras;      /* their names, whatever their machine; or NULL */
  gboolean all;         /* those of every machine, unless one of the above is set */
} SiteShare;

typedef struct {
  gchar *address; /* an IP address; NULL if there is no page */
  guint16 port;
  gboolean is_loopback;
  gchar *token; /* or NULL */
  GStrv hosts;  /* further names that a request may use, or NULL */
} SitePage;

typedef struct {
  GPtrArray *cameras;     /* SiteCamera */
  SiteElement *mqtt;      /* the sink as all cameras have it, or NULL */
  SiteElement *snapshots; /* likewise */
  SitePage page;
} Site;

/* Whether the file at @path is meant as a site, and not as a manifest. */
gboolean site_file_is_one(const gchar *path);

Site *site_load(const gchar *path, const SiteShare *share, GError **error);
void site_free(Site *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Site, site_free)
