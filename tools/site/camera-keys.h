/* Reads one camera of a site file into the elements of its pipeline. */
#pragma once

#include "tools/site/element.h"

typedef struct {
  gchar *name;
  GPtrArray *elements; /* SiteElement, from the source to the sink */
  gchar *signature;    /* equal for two cameras that would do the same */
  gboolean is_file;    /* so it has an end */
  gboolean key_frames;
  /* What follows its "queue" needs every frame, and not only those with events or a viewer. */
  gboolean needs_all_frames;
} SiteCamera;

/* What all of a site's cameras have in common. */
typedef struct {
  const NpuNode *defaults; /* nullable, as are the next two */
  SiteElement *mqtt, *snapshots;
  gboolean has_page;
  GHashTable *plans; /* from a manifest's path to its NpuPlan, or to NULL if it is wrong */
} SiteCommons;

/* The keys that a camera can take from "defaults". */
extern const gchar *const site_default_keys[];

/* Records the faults in @node's document. Unless the camera runs @here, none of its files is read,
 * and the result is only good for freeing. It is a GAtomicRcBox. */
SiteCamera *site_camera_read(const NpuNode *node, const SiteCommons *commons, gboolean here);
void site_camera_unref(SiteCamera *self);
