/* The chains that every fault of a stream is tried on. Between them they hold every element, and
 * every way in which frames pass through one. A new element needs only a row in subjects.c. */
#pragma once

#include "tests/elements/rig.h"

typedef enum {
  SUBJECT_DROPS = 1 << 0,   /* may leave frames out */
  SUBJECT_PASSES = 1 << 1,  /* may give frames without results */
  SUBJECT_JSON = 1 << 2,    /* gives lines, not frames */
  SUBJECT_NESTS = 1 << 3,   /* each detection has the same colour's inside it */
  SUBJECT_QUEUES = 1 << 4,  /* holds GStreamer's queue, which passes no EOS after an error */
  SUBJECT_BATCHES = 1 << 5, /* has a model that takes four frames at once */
} SubjectFlags;

typedef struct {
  const gchar *name;
  const gchar *line; /* "@" is the manifest */
  SubjectFlags flags;
  const gchar *stages; /* of a long-form manifest; "@" is the model's keys */
} Subject;

extern Subject subjects[];

/* All of them, or in a run of a share just the first few, which hold every element too.
 * NPU_TEST_POLICY gives all of them, with that policy wherever they name none. */
gint subject_count(void);
/* As rig_share(). Unless a share is asked for, subjects after those few get a tenth of @count. */
guint subject_share(gint index, guint count);

/* The launch line, with the fixture detector on the emulator, which takes @options. */
gchar *subject_line(const Subject *subject, const gchar *options);
GstHarness *subject_harness(const Subject *subject, const gchar *options);

/* Sets a property on every element of ours in @bin that has it, now or once it is added. */
void subject_set(GstElement *bin, const gchar *property, const gchar *value);

/* Frames are 64 or 128 pixels a side. One square of 32 tells the @index by its place and colour. */
GstBuffer *subject_frame(gint width, gint height, guint index);

gboolean subject_has_results(const Subject *subject, GstBuffer *output);

/* The detections of @output all have @label, and together cover just @area. */
void subject_assert_found(const Subject *subject, GstBuffer *output, const gchar *label, Area area);

/* @output has the results of that frame, unless the subject may pass it on without any. */
void subject_assert_frame(const Subject *subject, GstBuffer *output, gint width, gint height,
                          guint index);
