/* A labelled set of images, from a COCO annotation file. */
#pragma once

#include <glib.h>

#define COCO_MAX_BYTES ((gsize)512 << 20)
#define COCO_MAX_DEPTH 32

typedef struct {
  gchar *id; /* as JSON: a number, or a string in its quotes */
  gchar *file;
  gdouble width, height; /* 0 if they are not given */
} CocoImage;

typedef struct {
  gint64 id;
  gchar *name;
  gchar *parent; /* its supercategory, or NULL */
} CocoCategory;

/* A label or a detection. */
typedef struct {
  guint image, category; /* places in the set's arrays */
  gdouble box[4];        /* x, y, width, height */
  gdouble score;
  gboolean crowd;
} CocoBox;

typedef struct {
  GArray *images;     /* CocoImage, by id */
  GArray *categories; /* CocoCategory, by id */
  GArray *labels;     /* CocoBox */
} CocoSet;

CocoSet *coco_read(const gchar *path, GError **error);
void coco_free(CocoSet *self);

/* @detections, an array of CocoBox, in COCO's results format. */
GString *coco_write_results(const CocoSet *self, const GArray *detections);

/* What is written for @value, so that scores are those of the results file. */
gdouble coco_round(gdouble value, guint decimals);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CocoSet, coco_free)
