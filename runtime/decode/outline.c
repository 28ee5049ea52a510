#include "runtime/decode/outline.h"

#include <math.h>

#define NONE G_MAXUINT

typedef struct {
  guint y, left, right;
  guint parent; /* an earlier run of its region, or itself for the first */
  guint next;   /* the following run of its region */
  gfloat sum;
} Run;

typedef struct {
  gdouble x, y;
} Point;

struct NpuOutlines {
  GArray *runs;     /* Run */
  guint above;      /* the first run that a later one can touch */
  GArray *sides[2]; /* Point: the convex hull's left and right, from the top */
};

NpuOutlines *npu_outlines_new(void) {
  NpuOutlines *self = g_new0(NpuOutlines, 1);

  self->runs = g_array_new(FALSE, FALSE, sizeof(Run));
  self->sides[0] = g_array_new(FALSE, FALSE, sizeof(Point));
  self->sides[1] = g_array_new(FALSE, FALSE, sizeof(Point));
  return self;
}

void npu_outlines_free(NpuOutlines *self) {
  g_array_unref(self->runs);
  g_array_unref(self->sides[0]);
  g_array_unref(self->sides[1]);
  g_free(self);
}

static guint find_first(Run *runs, guint run) {
  while (runs[run].parent != run)
    run = runs[run].parent = runs[runs[run].parent].parent;
  return run;
}

void npu_outlines_add_run(NpuOutlines *self, guint y, guint left, guint right, gfloat sum) {
  guint own = self->runs->len;
  Run run = {y, left, right, own, NONE, sum};
  Run *runs = &g_array_index(g_array_append_val(self->runs, run), Run, 0);

  while (runs[self->above].y + 1 < y || (runs[self->above].y < y && runs[self->above].right < left))
    self->above++;
  for (guint i = self->above; runs[i].y < y && runs[i].left <= right; i++) {
    guint a = find_first(runs, i), b = find_first(runs, own);

    runs[MAX(a, b)].parent = MIN(a, b);
  }
}

/* Adds a point no higher than any before it. @outward is -1 on the left and 1 on the right. */
static void extend_side(GArray *side, Point point, gdouble outward) {
  for (; side->len > 0; g_array_set_size(side, side->len - 1)) {
    const Point *last = &g_array_index(side, Point, side->len - 1);

    if (last->y == point.y) {
      if (outward * (last->x - point.x) >= 0)
        return;
    } else if (side->len == 1 || outward * ((last->x - last[-1].x) * (point.y - last[-1].y) -
                                            (point.x - last[-1].x) * (last->y - last[-1].y)) >
                                     0) {
      break;
    }
  }
  g_array_append_val(side, point);
}

/* Leaves the hull in sides[0], and returns the region's mean value. */
static gfloat wrap_region(NpuOutlines *self, guint first, gdouble scale_x, gdouble scale_y) {
  GArray *left = g_array_set_size(self->sides[0], 0), *right = g_array_set_size(self->sides[1], 0);
  const Run *runs = &g_array_index(self->runs, Run, 0);
  gdouble sum = 0, cells = 0;

  for (guint i = first; i != NONE;) {
    Run row = runs[i];

    for (; i != NONE && runs[i].y == row.y; i = runs[i].next) {
      row.right = runs[i].right;
      sum += runs[i].sum;
      cells += runs[i].right - runs[i].left;
    }
    for (guint y = row.y; y <= row.y + 1; y++) {
      extend_side(left, (Point){row.left * scale_x, y * scale_y}, -1);
      extend_side(right, (Point){row.right * scale_x, y * scale_y}, 1);
    }
  }
  for (guint i = right->len; i-- > 0;)
    g_array_append_val(left, g_array_index(right, Point, i));
  return (gfloat)(sum / cells);
}

static NpuEdges fit_at_angle(const Point *hull, guint count, gdouble angle) {
  gdouble cosine = cos(angle), sine = sin(angle);
  Point low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};

  for (const Point *point = hull; point < hull + count; point++) {
    Point turned = {point->x * cosine + point->y * sine, point->y * cosine - point->x * sine};

    low = (Point){MIN(low.x, turned.x), MIN(low.y, turned.y)};
    high = (Point){MAX(high.x, turned.x), MAX(high.y, turned.y)};
  }
  Point middle = {(low.x + high.x) / 2, (low.y + high.y) / 2};
  Point centre = {middle.x * cosine - middle.y * sine, middle.x * sine + middle.y * cosine};
  Point half = {high.x - middle.x, high.y - middle.y};
  return (NpuEdges){centre.x - half.x, centre.y - half.y, centre.x + half.x, centre.y + half.y,
                    angle};
}

/* The smallest rectangle has a side along one of the hull's. */
static NpuEdges fit_rectangle(const Point *hull, guint count) {
  gfloat least = INFINITY;
  NpuEdges best = {0};

  for (guint i = 0; i < count; i++) {
    const Point *from = &hull[i], *to = &hull[(i + 1) % count];
    gdouble angle = remainder(atan2(to->y - from->y, to->x - from->x), G_PI_2);
    NpuEdges box = fit_at_angle(hull, count, angle);
    gfloat area = (box.right - box.left) * (box.bottom - box.top);

    if (area < least) {
      least = area;
      best = box;
    }
  }
  return best;
}

void npu_outlines_finish(NpuOutlines *self, gfloat scale_x, gfloat scale_y, NpuOutlineFunc func,
                         gpointer data) {
  Run *runs = (Run *)(gpointer)self->runs->data;

  for (guint i = self->runs->len; i-- > 0;) {
    guint first = find_first(runs, i);

    if (first != i) {
      runs[i].next = runs[first].next;
      runs[first].next = i;
    }
  }
  for (guint i = 0; i < self->runs->len; i++) {
    if (runs[i].parent != i)
      continue;

    gfloat mean = wrap_region(self, i, scale_x, scale_y);
    NpuEdges box = fit_rectangle(&g_array_index(self->sides[0], Point, 0), self->sides[0]->len);
    func(&box, mean, data);
  }
  g_array_set_size(self->runs, 0);
  self->above = 0;
}
