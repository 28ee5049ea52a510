/* A YAML document as a tree of nodes that know their places, and the faults found in it. */
#pragma once

#include "manifest/arena.h"
#include "runtime/base/private.h"

#define NPU_MAX_DEPTH 32
#define NPU_MAX_SCALAR_BYTES 4095 /* what every C compiler takes in one string */
/* These two count an alias as a copy of its anchor. */
#define NPU_MAX_NODES 500000
#define NPU_MAX_EXPANDED_BYTES ((gsize)16 << 20)
/* The constants, labels, priors, thresholds and scales of all stages, which a few words can make.
 */
#define NPU_MAX_DATA_BYTES ((gsize)32 << 20)
#define NPU_MAX_FAULTS 20

typedef struct NpuNode NpuNode;

/* A file that a document names, and where. */
typedef struct {
  const NpuNode *node;
  const gchar *path; /* absolute */
} NpuNamedFile;

/* Where a manifest comes from, which decides what it may name. */
typedef enum {
  NPU_TRUST_OWN,     /* the user's: any file, library or download */
  NPU_TRUST_PACKING, /* going into a pack: any file, but only the options that a pack may set */
  NPU_TRUST_PACKED,  /* from a pack: only those options, and only files below its folder */
} NpuTrust;

/* How messages speak of a kind of file. */
typedef struct {
  const gchar *noun;  /* such as "the manifest" */
  const gchar *start; /* a hint for one that is empty */
} NpuDocumentKind;

typedef struct {
  const NpuDocumentKind *kind;
  const gchar *name;   /* for messages */
  const gchar *folder; /* what relative paths start from */
  const gchar *text;
  const NpuNode *root; /* NULL if the text is not YAML */
  NpuArena *arena;     /* readers may keep things here too */
  GArray *files;       /* of NpuNamedFile */
  gsize data_bytes;    /* see npu_node_charge() */
  GArray *faults;
  guint n_faults; /* only the first NPU_MAX_FAULTS are kept */
  NpuError code;  /* of the first */
  NpuTrust trust;
  /* Nullable. For each text that names a file, the path that is to be read in its place. */
  GHashTable *stand_ins;
} NpuDocument;

typedef enum {
  NPU_NODE_NULL,
  NPU_NODE_SCALAR,
  NPU_NODE_LIST,
  NPU_NODE_MAP,
} NpuNodeKind;

struct NpuNode {
  NpuDocument *document;
  const NpuNode *parent;
  const NpuNode *key; /* in a map */
  const gchar *text;  /* as written, even for a null; NULL for a list or a map */
  NpuNode **items;    /* a map's are its values */
  guint length;
  guint line, column; /* from 0 */
  NpuNodeKind kind;
  gboolean merged; /* "<<" brought it in, so the map's own keys win */
};

/* @text is from npu_text_decode(). The strings must outlive the document. Never NULL. */
NpuDocument *npu_document_parse(const gchar *name, const gchar *folder, const gchar *text);
/* The same, for a file that is not a manifest. */
NpuDocument *npu_document_parse_as(const NpuDocumentKind *kind, const gchar *name,
                                   const gchar *folder, const gchar *text);
void npu_document_free(NpuDocument *self);

/* Records a fault. A last line of the message that starts "hint: " is shown after the excerpt. */
void npu_document_fail(NpuDocument *self, guint line, guint column, NpuError code,
                       const gchar *message);

/* Fails with every fault, in the file's order, if there is one. */
gboolean npu_document_finish(NpuDocument *self, GError **error);

/* These record a fault at @node and return FALSE. The first puts the node's path, such as
 * "decode.labels", and a space before the message. */
gboolean npu_node_fail(const NpuNode *node, const gchar *format, ...) G_GNUC_PRINTF(2, 3);
gboolean npu_node_fail_error(const NpuNode *node, const GError *error);

/* Counts @bytes that @node makes against NPU_MAX_DATA_BYTES. Past that, it records a fault. */
gboolean npu_node_charge(const NpuNode *node, gsize bytes);

/* "stages[2].inputs", or the document's noun for the root. */
gchar *npu_node_path(const NpuNode *node);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuDocument, npu_document_free)
