/* Average precision of boxes, as COCO defines it: 10 overlaps, 101 recalls, all areas, and the best
 * 100 detections of each image and category. */
#pragma once

#include "tools/accuracy/coco.h"

/* NaN where there is no label to find. */
typedef struct {
  gdouble ap, ap50, ap75;
  guint labels; /* not counting crowds */
  guint detections;
} Precision;

/* Both arrays are of CocoBox. @each is NULL, or has room for @n_categories. */
Precision precision_measure(const GArray *labels, const GArray *detections, guint n_categories,
                            Precision *each);

/* Of two boxes as x, y, width and height. Against a @crowd, it is the part of @box inside it. */
gdouble box_overlap(const gdouble box[4], const gdouble other[4], gboolean crowd);
