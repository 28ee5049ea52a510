/* The built-in label sets. */
#include "manifest/read/labels.h"

#include "manifest/yaml/words.h"

/* By the data set's own ids, of which COCO leaves some unused. */
static const gchar *const coco[] = {"background",   "person",         "bicycle",
                                    "car",          "motorcycle",     "airplane",
                                    "bus",          "train",          "truck",
                                    "boat",         "traffic light",  "fire hydrant",
                                    NULL,           "stop sign",      "parking meter",
                                    "bench",        "bird",           "cat",
                                    "dog",          "horse",          "sheep",
                                    "cow",          "elephant",       "bear",
                                    "zebra",        "giraffe",        NULL,
                                    "backpack",     "umbrella",       NULL,
                                    NULL,           "handbag",        "tie",
                                    "suitcase",     "frisbee",        "skis",
                                    "snowboard",    "sports ball",    "kite",
                                    "baseball bat", "baseball glove", "skateboard",
                                    "surfboard",    "tennis racket",  "bottle",
                                    NULL,           "wine glass",     "cup",
                                    "fork",         "knife",          "spoon",
                                    "bowl",         "banana",         "apple",
                                    "sandwich",     "orange",         "broccoli",
                                    "carrot",       "hot dog",        "pizza",
                                    "donut",        "cake",           "chair",
                                    "couch",        "potted plant",   "bed",
                                    NULL,           "dining table",   NULL,
                                    NULL,           "toilet",         NULL,
                                    "tv",           "laptop",         "mouse",
                                    "remote",       "keyboard",       "cell phone",
                                    "microwave",    "oven",           "toaster",
                                    "sink",         "refrigerator",   NULL,
                                    "book",         "clock",          "vase",
                                    "scissors",     "teddy bear",     "hair drier",
                                    "toothbrush"};
static const gchar *const voc[] = {
    "background", "aeroplane", "bicycle",     "bird",  "boat",        "bottle", "bus",
    "car",        "cat",       "chair",       "cow",   "diningtable", "dog",    "horse",
    "motorbike",  "person",    "pottedplant", "sheep", "sofa",        "train",  "tvmonitor"};

typedef struct {
  const gchar *set;
  const gchar *const *names;
  guint length;
  guint first;      /* 1 leaves out the background */
  gboolean gapless; /* the unused ids are closed up */
} Numbering;

#define COCO coco, G_N_ELEMENTS(coco)
#define VOC voc, G_N_ELEMENTS(voc)

static const Numbering numberings[] = {
    {"coco", COCO, 1, TRUE},    {"coco", COCO, 0, FALSE},  {"coco", COCO, 1, FALSE},
    {"coco", COCO, 0, TRUE},    {"coco80", COCO, 1, TRUE}, {"coco90", COCO, 1, FALSE},
    {"coco91", COCO, 0, FALSE}, {"voc", VOC, 0, TRUE},     {"voc", VOC, 1, TRUE},
    {"voc20", VOC, 1, TRUE},    {"voc21", VOC, 0, TRUE},
};

const gchar *const *npu_label_set_names(void) {
  static const gchar *const names[] = {"coco",  "coco80", "coco90", "coco91", "voc",
                                       "voc20", "voc21",  "none",   NULL};

  return names;
}

gboolean npu_labels_from_set(NpuDocument *document, const gchar *set, GArray *choices) {
  guint before = choices->len;

  for (guint i = 0; i < G_N_ELEMENTS(numberings); i++) {
    const Numbering *way = &numberings[i];
    const gchar **names;
    guint length = 0;

    if (!npu_text_same_word(way->set, set))
      continue;
    names = npu_arena_alloc(document->arena, way->length, sizeof *names);
    for (guint id = way->first; id < way->length; id++) {
      if (way->names[id] || !way->gapless)
        names[length++] = way->names[id];
    }
    npu_labels_append(document, names, length, choices);
  }
  return choices->len > before || npu_text_same_word(set, "none");
}
