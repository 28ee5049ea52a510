/* Targets for models, packs, caches, annotations, and what servers and properties say. */
#include "config.h"

#include <npu/kv-cache.h>

#include "common/makers.h"
#include "common/onnx/onnx.h"
#include "gst/source/container.h"
#include "gst/source/exif.h"
#include "manifest/pack/pack.h"
#include "runtime/base/python.h"
#include "runtime/cascade/regions.h"
#include "runtime/engines/common/tflite.h"
#include "runtime/engines/remote/protocol.h"
#include "runtime/kv/cache.h"
#include "runtime/kv/summary.h"
#include "runtime/model/info.h"
#include "runtime/model/stated.h"
#include "runtime/secrets/secrets.h"
#include "runtime/tensor/tensor.h"
#include "tests/fuzz/fuzz.h"
#include "tools/accuracy/coco.h"
#include "tools/guess/guess.h"
#include "tools/guess/start.h"
#include "tools/pack/draft.h"
#include "tools/pack/index-write.h"

/* As "gst-npu init" and "gst-npu pack" do. */
static void look_at_model(const gchar *path) {
  GError *error = NULL;
  g_autofree gchar *doubt = NULL;
  g_autofree gchar *manifest = npu_guess_manifest(path, &(NpuGuessOptions){0}, &doubt, &error);
  g_autoptr(NpuModel) model = npu_model_new(path, NULL, NULL, NULL, 0, NULL);

  fuzz_check(manifest != NULL, &error);
  if (model)
    npu_kv_summarise(model, &(NpuKvSummary){0});
}

static void read_node(const NpuOnnx *onnx, const NpuOnnxNode *node) {
  gint64 values[4];

  npu_onnx_read_ints(node, "perm", values, G_N_ELEMENTS(values));
  for (guint i = 0; i < node->n_inputs; i++) {
    g_autoptr(GArray) constant = npu_onnx_read_constant(onnx, node->inputs[i]);
  }
}

static void cut_at(const NpuOnnx *onnx, const NpuOnnxNode *node) {
  g_autoptr(NpuModelInfo) info = npu_model_info_new();
  GError *error = NULL;

  if (fuzz_check(npu_onnx_describe(onnx, node->outputs, info, &error), &error))
    g_bytes_unref(npu_onnx_cut(onnx, node->outputs));
}

static void run_onnx(const guint8 *data, gsize size) {
  const gchar *path = fuzz_write("input.onnx", data, size);
  GError *error = NULL;
  g_autoptr(NpuOnnx) onnx = npu_onnx_open(path, &error);

  if (!fuzz_check(onnx != NULL, &error))
    return;
  fuzz_accept();
  for (guint i = 0; i < npu_onnx_count_nodes(onnx); i++)
    read_node(onnx, npu_onnx_get_node(onnx, i));
  if (npu_onnx_count_nodes(onnx) > 0)
    cut_at(onnx, npu_onnx_get_node(onnx, npu_onnx_count_nodes(onnx) / 2));
  g_ptr_array_unref(npu_onnx_list_external_files(onnx));
  look_at_model(path);
}

static void make_onnx_seeds(GPtrArray *seeds) {
  fuzz_add_files(seeds, FIXTURES, "*.onnx");
}

static void run_tflite(const guint8 *data, gsize size) {
  const gchar *path = fuzz_write("input.tflite", data, size);
  g_autoptr(NpuModelInfo) info = npu_model_info_new();
  GError *error = NULL;
  g_autoptr(GBytes) contents = g_bytes_new(data, size);

  g_bytes_unref(npu_tflite_copy_lists_out(contents));
  NpuStart start = npu_start_read_tflite(contents, 0);
  npu_start_clear(&start);
  g_free(npu_tflite_list_custom_operators(path));
  npu_tflite_multiplies_bytes(path);
  if (!fuzz_check(npu_tflite_describe(path, info, &error), &error))
    return;
  fuzz_accept();
  look_at_model(path);
}

static void make_tflite_seeds(GPtrArray *seeds) {
  fuzz_add_files(seeds, FIXTURES, "*.tflite");
}

static void run_stated(const guint8 *data, gsize size) {
  static const NpuEngine engine = {.list_files = npu_maker_list_metadata_file};
  g_autofree gchar *text = g_strndup((const gchar *)data, size);
  g_autofree gchar *yaml = npu_python_to_yaml(text);
  g_autoptr(NpuModelInfo) info = npu_model_info_new();

  fuzz_write("metadata.yaml", yaml, strlen(yaml));
  npu_model_info_read_stated(info, &engine, fuzz_write("input.xml", "", 0));
  fuzz_remove("metadata.yaml");
  npu_model_info_read_stated(info, &engine, fuzz_write("input.tflite", data, size));
  npu_model_info_get_batch_limit(info);
  if (g_hash_table_size(info->metadata) > 0)
    fuzz_accept();
}

#if HAVE_ARCHIVE

/* Comes before anything is unpacked, and does not trust the pack reader's own rule. */
static void assert_stays_inside(const NpuPackIndex *index) {
  for (guint i = 0; i < index->files->len; i++) {
    const gchar *file = ((const NpuPackSection *)index->files->pdata[i])->file;
    g_autofree gchar *path = g_canonicalize_filename(file, "/inside");

    g_assert_true(g_str_has_prefix(path, "/inside/") &&
                  g_str_equal(path + strlen("/inside/"), file));
  }
}

static void run_pack(const guint8 *data, gsize size) {
  GError *error = NULL;
  g_autoptr(NpuPack) pack = npu_pack_open(fuzz_write("input", data, size), &error);

  if (!fuzz_check(pack != NULL, &error))
    return;
  assert_stays_inside(&pack->index);
  if (fuzz_check(npu_pack_unpack(pack, "unpacked", &error), &error))
    fuzz_accept();
  fuzz_remove("unpacked");
}

static gboolean append_bytes(gpointer sink, gconstpointer data, gsize size, GError **error) {
  return g_byte_array_append(sink, data, size) != NULL;
}

static void make_pack_seeds(GPtrArray *seeds) {
  static const gchar manifest[] = "model: {path: detector.onnx}\n"
                                  "decode: {type: yolov8, labels: colours.txt}\n";
  const gchar *models[] = {fuzz_write("m.yaml", manifest, strlen(manifest)), "llm.onnx"};
  g_autoptr(NpuPackDraft) draft = npu_pack_draft_new();
  GError *error = NULL;

  fuzz_write("colours.txt", "r\ng\nb\n", 6);
  for (guint i = 0; i < G_N_ELEMENTS(models); i++) {
    GByteArray *bytes = g_byte_array_new();

    if (npu_pack_draft_add(draft, models[i], &error))
      npu_pack_draft_write(draft, NULL, append_bytes, bytes, &error);
    g_assert_no_error(error);
    g_ptr_array_add(seeds, g_byte_array_free_to_bytes(bytes));
  }
}

/* A pack's checksums keep changes from reaching this. */
static void run_pack_index(const guint8 *data, gsize size) {
  g_auto(NpuPackIndex) index = {0};
  g_auto(NpuPackIndex) again = {0};
  GError *error = NULL;

  if (!fuzz_check(npu_pack_index_parse(&index, "i", (const gchar *)data, size, &error), &error))
    return;
  fuzz_accept();
  assert_stays_inside(&index);

  g_autofree gchar *text = npu_pack_index_print(index.name, index.models);
  npu_pack_index_parse(&again, "again", text, strlen(text), &error);
  g_assert_no_error(error);
}

static void make_pack_index_seeds(GPtrArray *seeds) {
  make_pack_seeds(seeds);
  for (guint i = 0; i < seeds->len; i++) {
    g_autoptr(GBytes) whole = seeds->pdata[i];
    g_autoptr(NpuPack) pack = npu_pack_open(
        fuzz_write("input", g_bytes_get_data(whole, NULL), g_bytes_get_size(whole)), NULL);

    seeds->pdata[i] =
        g_bytes_new(g_bytes_get_data(pack->index_text, NULL), g_bytes_get_size(pack->index_text));
  }
}

#endif

/* Offsets that docs/kv-cache.md gives. */
#define KV_SIZE_AT 24
#define KV_HEADER_BYTES 64

static NpuKvCache *get_cache(void) {
  static NpuKvCache *cache;

  if (!cache) {
    g_autoptr(NpuModel) model =
        npu_model_new("llm.onnx", NULL, NULL, &(NpuOption){"load", "yes"}, 1, NULL);
    GError *error = NULL;

    if (npu_model_launch(model, &error))
      cache = npu_kv_cache_new(model, 2, 6, &error);
    g_assert_no_error(error);
  }
  return cache;
}

/* The input with the size and the checksum that it should have, as anyone can write them. */
static GBytes *seal(const guint8 *data, guint64 size) {
  g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
  guint8 *dump = g_memdup2(data, size);

  memcpy(dump + KV_SIZE_AT, &size, sizeof size);
  g_checksum_update(checksum, dump, (gssize)size - NPU_KV_DIGEST_SIZE);
  g_checksum_get_digest(checksum, dump + size - NPU_KV_DIGEST_SIZE, &(gsize){NPU_KV_DIGEST_SIZE});
  return g_bytes_new_take(dump, size);
}

static void run_kv_cache(const guint8 *data, gsize size) {
  NpuKvCache *cache = get_cache();
  g_autoptr(GBytes) raw = g_bytes_new_static(data, size);
  g_autoptr(GBytes) sealed = size >= KV_HEADER_BYTES + NPU_KV_DIGEST_SIZE ? seal(data, size) : NULL;
  GError *error = NULL;

  fuzz_check(npu_kv_cache_load(cache, raw, &error), &error);
  if (!fuzz_check(npu_kv_cache_load(cache, sealed, &error), &error))
    return;
  fuzz_accept();

  guint length = npu_kv_cache_get_length(cache);
  fuzz_check(npu_kv_cache_move_tail(cache, length, 1, length / 2, &error) >= 0, &error);
  g_bytes_unref(npu_kv_cache_dump(cache, NULL));
}

static void make_kv_cache_seeds(GPtrArray *seeds) {
  NpuKvCache *cache = get_cache();

  for (guint i = 0; i < cache->n_planes; i++)
    memset(npu_buffer_get_data(cache->planes[i].now), 0,
           npu_kv_plane_measure(&cache->planes[i], cache->max_batch, cache->max_length));
  for (guint batch = 0; batch <= cache->max_batch; batch++) {
    cache->batch = batch;
    cache->length = 3 * batch;
    g_ptr_array_add(seeds, npu_kv_cache_dump(cache, NULL));
  }
}

static void run_coco(const guint8 *data, gsize size) {
  GError *error = NULL;
  g_autoptr(CocoSet) set = coco_read(fuzz_write("input", data, size), &error);

  fuzz_check(set != NULL, &error);
  if (!set)
    return;
  fuzz_accept();
  g_string_free(coco_write_results(set, set->labels), TRUE);
}

static gboolean take_output(const NpuEngineRequest *request, guint index,
                            const sima_ev_tensor_desc *tensor, GError **error) {
  if (tensor->storage.nbytes > 0)
    g_free(g_memdup2(npu_tensor_data(tensor), tensor->storage.nbytes));
  return TRUE;
}

/* A line of JSON, and then raw tensors. The request wants "fixed", two floats, and "free". */
static void run_reply(const guint8 *data, gsize size) {
  const guint8 *end = memchr(data, '\n', size);
  gsize json_size = end ? (gsize)(end + 1 - data) : size;
  g_autoptr(RemoteReply) reply = remote_reply_new();
  g_autoptr(NpuModelInfo) info = npu_model_info_new();
  NpuEngineBinding outputs[] = {{"fixed", .fd = -1}, {"free", .fd = -1}};
  NpuEngineRequest request = {.outputs = outputs, .n_outputs = 2, .deliver = take_output};
  gfloat fixed[2];
  GError *error = NULL;

  npu_tensor_init(&outputs[0].desc, SIMA_EV_DTYPE_FP32, 1, (const gint64[]){2}, NULL, NULL);
  outputs[0].desc.storage.addr = (guintptr)fixed;
  remote_reply_begin(reply);
  remote_reply_add(reply, (const gchar *)data, size / 2, json_size);
  remote_reply_add(reply, (const gchar *)data + size / 2, size - size / 2, json_size);
  if (!fuzz_check(remote_reply_finish(reply, &error) != NULL, &error))
    return;
  if (fuzz_check(remote_read_metadata(reply, info, &error), &error))
    fuzz_accept();
  if (fuzz_check(remote_read_result(reply, &request, &error), &error))
    fuzz_accept();
}

/* An address, a message or a line of a manifest, whose secrets are hidden. */
static void run_secrets(const guint8 *data, gsize size) {
  g_autofree gchar *text = g_utf8_make_valid((const gchar *)data, (gssize)size);
  g_autofree gchar *uri = g_strconcat("http://host/?token=S3CRET-TOKEN&", text, NULL);
  g_autofree gchar *shown = npu_uri_hide_secrets(uri);
  g_autofree gchar *line = npu_line_hide_secrets(text);

  g_assert_true(strstr(text, "S3CRET-TOKEN") || !strstr(shown, "S3CRET-TOKEN"));
  g_assert_true(g_utf8_validate(line, -1, NULL));
  fuzz_accept();
}

static void run_regions(const guint8 *data, gsize size) {
  g_autofree gchar *text = g_strndup((const gchar *)data, size);
  g_autoptr(GArray) regions = g_array_new(FALSE, FALSE, sizeof(NpuRegion));
  GError *error = NULL;
  g_autoptr(GArray) fixed = npu_regions_parse(text, &error);

  if (!fuzz_check(fixed != NULL, &error) ||
      !fuzz_check(npu_regions_add_fixed(regions, (NpuRect){0, 0, 640, 480}, fixed, &error), &error))
    return;
  fuzz_accept();
  for (guint i = 0; i < regions->len; i++) {
    NpuRect rect = g_array_index(regions, NpuRegion, i).rect;

    g_assert_true(rect.x >= 0 && rect.width > 0 && rect.x + rect.width <= 640);
    g_assert_true(rect.y >= 0 && rect.height > 0 && rect.y + rect.height <= 480);
  }
}

static void run_exif(const guint8 *data, gsize size) {
  g_autoptr(GBytes) file = g_bytes_new_static(data, size);
  guint orientation = npu_exif_find_orientation(file);

  g_assert_cmpuint(orientation, <=, 8);
  if (orientation > 0)
    fuzz_accept();
}

static void make_exif_seeds(GPtrArray *seeds) {
  static const gchar png[] = "\x89PNG\r\n\x1a\n\0\0\0\0IHDRsum.\0\0\0\26eXIf"
                             "MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0\6\0\0";
  static const gchar webp[] = "RIFFsizeWEBPVP8X\1\0\0\0..EXIF\34\0\0\0Exif\0\0"
                              "II*\0\10\0\0\0\1\0\22\1\3\0\1\0\0\0\10\0\0\0";
  static const gchar jpeg[] = "\xff\xd8\xff\xe0\0\2\xff\xe1\0\36Exif\0\0"
                              "MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0\6\0\0";

  g_ptr_array_add(seeds, g_bytes_new_static(jpeg, sizeof jpeg));
  g_ptr_array_add(seeds, g_bytes_new_static(png, sizeof png));
  g_ptr_array_add(seeds, g_bytes_new_static(webp, sizeof webp));
}

static void run_container(const guint8 *data, gsize size) {
  if (npu_container_check(data, size) == NPU_CONTAINER_SOUND)
    fuzz_accept();
}

static void make_container_seeds(GPtrArray *seeds) {
  static const gchar mp4[] = "\0\0\0\14ftypisom\0\0\0\1mdat\0\0\0\0\0\0\0\24data";
  static const gchar matroska[] = "\x1a\x45\xdf\xa3\x80\x18\x53\x80\x67\x89"
                                  "\x1f\x43\xb6\x75\xff\xa3\x82..";
  static const gchar avi[] = "RIFF\10\0\0\0AVI dataRIFF\4\0\0\0AVIX";
  static const gchar flv[] = "FLV\1\1\0\0\0\11\0\0\0\0\11\0\0\1time\0\0\0.\0\0\0\14";

  g_ptr_array_add(seeds, g_bytes_new_static(mp4, sizeof mp4 - 1));
  g_ptr_array_add(seeds, g_bytes_new_static(matroska, sizeof matroska - 1));
  g_ptr_array_add(seeds, g_bytes_new_static(avi, sizeof avi - 1));
  g_ptr_array_add(seeds, g_bytes_new_static(flv, sizeof flv - 1));
}

const FuzzTarget fuzz_file_targets[] = {
    {"onnx", run_onnx, make_onnx_seeds},
    {"tflite", run_tflite, make_tflite_seeds},
#if HAVE_ARCHIVE
    {"pack", run_pack, make_pack_seeds},
    {"pack-index", run_pack_index, make_pack_index_seeds},
#endif
    {"stated", run_stated},
    {"kv-cache", run_kv_cache, make_kv_cache_seeds},
    {"coco", run_coco},
    {"secrets", run_secrets},
    {"reply", run_reply},
    {"regions", run_regions},
    {"container", run_container, make_container_seeds},
    {"exif", run_exif, make_exif_seeds},
    {NULL},
};
