/* A dump is a header, the planes as they lie in memory, and the SHA-256 of all that. */
#include "runtime/base/private.h"
#include "runtime/kv/cache.h"

#define MAGIC "NPU-KVC\n"
#define VERSION 1

/* In the machine's byte order, like the tensors. */
typedef struct {
  gchar magic[sizeof MAGIC - 1];
  guint32 version;
  guint32 batch, length;
  guint32 reserved;
  guint64 size; /* of the whole dump */
  guint8 model[NPU_KV_DIGEST_SIZE];
} Header;

G_STATIC_ASSERT(sizeof(Header) == 64);

static gsize measure(const NpuKvCache *cache, guint batch, guint length) {
  gsize size = sizeof(Header) + NPU_KV_DIGEST_SIZE;
  for (guint i = 0; i < cache->n_planes; i++)
    size += npu_kv_plane_measure(&cache->planes[i], batch, length);
  return size;
}

static void sum_up(const guint8 *dump, gsize size, guint8 digest[NPU_KV_DIGEST_SIZE]) {
  g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
  g_checksum_update(checksum, dump, (gssize)(size - NPU_KV_DIGEST_SIZE));
  g_checksum_get_digest(checksum, digest, &(gsize){NPU_KV_DIGEST_SIZE});
}

GBytes *npu_kv_cache_dump(NpuKvCache *cache, GError **error) {
  const guint8 *model = npu_kv_identity_get_digest(cache->identity, error);
  if (!model)
    return NULL;
  gsize size = measure(cache, cache->batch, cache->length);
  guint8 *dump = g_try_malloc(size);
  if (!dump) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_LIMIT, "no memory for a dump of %zu bytes", size);
    return NULL;
  }
  Header header = {{0}, VERSION, npu_kv_cache_get_batch_size(cache), cache->length, .size = size};
  memcpy(header.magic, MAGIC, sizeof header.magic);
  memcpy(header.model, model, sizeof header.model);
  guint8 *end = mempcpy(dump, &header, sizeof header);
  for (const NpuKvPlane *plane = cache->planes; plane < cache->planes + cache->n_planes; plane++)
    end = mempcpy(end, npu_buffer_get_data(plane->now),
                  npu_kv_plane_measure(plane, cache->batch, cache->length));
  sum_up(dump, size, end);
  return g_bytes_new_take(dump, size);
}

static gboolean read_header(const guint8 *dump, gsize size, Header *header, GError **error) {
  if (size == 0 || memcmp(dump, MAGIC, MIN(size, sizeof header->magic)) != 0)
    return npu_fail(error, NPU_ERROR_INVALID, "this is not a dump of a KV cache");
  if (size < sizeof *header + NPU_KV_DIGEST_SIZE)
    return npu_fail(error, NPU_ERROR_INVALID, "the dump is truncated, at %zu bytes", size);
  memcpy(header, dump, sizeof *header);
  if (header->version != VERSION)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "the dump has version %u, and this library reads version %d", header->version,
                    VERSION);
  if (header->size != size)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "the dump is %s: it has %zu bytes, and should have %" G_GUINT64_FORMAT,
                    size < header->size ? "truncated" : "altered", size, header->size);
  guint8 digest[NPU_KV_DIGEST_SIZE];
  sum_up(dump, size, digest);
  return memcmp(digest, dump + size - sizeof digest, sizeof digest) == 0 ||
         npu_fail(error, NPU_ERROR_INVALID, "the dump is altered: its checksum does not match");
}

static gboolean check_fit(NpuKvCache *cache, const Header *header, GError **error) {
  const guint8 *model = npu_kv_identity_get_digest(cache->identity, error);
  if (!model)
    return FALSE;
  if (memcmp(model, header->model, sizeof header->model) != 0)
    return npu_fail(error, NPU_ERROR_INVALID, "the dump is of another model than %s",
                    npu_model_get_path(cache->decode->model));
  if (header->batch > cache->max_batch || header->length > cache->max_length)
    return npu_fail(error, NPU_ERROR_LIMIT,
                    "the dump has %u sequences of %u tokens, but the cache has room for %u of %u",
                    header->batch, header->length, cache->max_batch, cache->max_length);
  if (header->size != measure(cache, header->batch, header->length) ||
      (header->batch == 0) != (header->length == 0))
    return npu_fail(error, NPU_ERROR_INVALID, "the dump's size does not fit %u sequences of %u",
                    header->batch, header->length);
  return TRUE;
}

/* A checksum finds damage, but anyone can write one. */
static gboolean check_entries(const guint8 *positions, gsize n_entries, GError **error) {
  const guint8 *visible = positions + n_entries * sizeof(gint32);
  for (gsize i = 0; i < n_entries; i++) {
    gint32 position;
    memcpy(&position, positions + i * sizeof position, sizeof position);
    if (position < 0 || visible[i] > 1)
      return npu_fail(error, NPU_ERROR_INVALID, "the dump's entry %zu is invalid", i);
  }
  return TRUE;
}

gboolean npu_kv_cache_load(NpuKvCache *cache, GBytes *dump, GError **error) {
  gsize size = 0;
  const guint8 *data = dump ? g_bytes_get_data(dump, &size) : NULL;
  Header header;
  if (!read_header(data, size, &header, error) || !check_fit(cache, &header, error) ||
      !check_entries(data + sizeof header, (gsize)header.batch * header.length, error))
    return FALSE;
  data += sizeof header;
  for (const NpuKvPlane *plane = cache->planes; plane < cache->planes + cache->n_planes; plane++) {
    gsize part = npu_kv_plane_measure(plane, header.batch, header.length);
    memcpy(npu_buffer_get_data(plane->now), data, part);
    data += part;
  }
  cache->batch = header.batch;
  cache->length = header.length;
  return TRUE;
}

/* Reading a pipe could wait for ever, and writing would replace a device. */
static gboolean check_regular(const gchar *path, GError **error) {
  return !g_file_test(path, G_FILE_TEST_EXISTS) || g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
         npu_fail(error, NPU_ERROR_INVALID, "%s: not a regular file", path);
}

gboolean npu_kv_cache_dump_file(NpuKvCache *cache, const gchar *path, GError **error) {
  g_autoptr(GError) cause = NULL;
  g_autoptr(GBytes) dump = check_regular(path, error) ? npu_kv_cache_dump(cache, error) : NULL;
  if (!dump)
    return FALSE;
  return g_file_set_contents_full(
             path, g_bytes_get_data(dump, NULL), (gssize)g_bytes_get_size(dump),
             G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0666, &cause) ||
         npu_fail(error, NPU_ERROR_IO, "%s: %s", path, cause->message);
}

gboolean npu_kv_cache_load_file(NpuKvCache *cache, const gchar *path, GError **error) {
  if (!check_regular(path, error))
    return FALSE;
  g_autoptr(GError) cause = NULL;
  g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &cause);
  if (!file)
    return npu_fail(error, cause->code == G_FILE_ERROR_NOENT ? NPU_ERROR_NOT_FOUND : NPU_ERROR_IO,
                    "%s", cause->message);
  g_autoptr(GBytes) dump = g_mapped_file_get_bytes(file);
  if (npu_kv_cache_load(cache, dump, error))
    return TRUE;
  g_prefix_error(error, "%s: ", path);
  return FALSE;
}
