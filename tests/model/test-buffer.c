#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/model/helpers.h"

static NpuBufferPool *new_pool(guint max_buffers) {
  NpuBufferPool *pool;
  assert_ok(pool = npu_buffer_pool_new(NPU_MEMORY_HOST, 100, max_buffers, &error));
  return pool;
}

static NpuBuffer *acquire(NpuBufferPool *pool) {
  NpuBuffer *buffer;
  assert_ok(buffer = npu_buffer_pool_acquire(pool, 0, &error));
  return buffer;
}

static void count_call(gpointer counter) {
  ++*(gint *)counter;
}

START_TEST(buffers_are_aligned_zeroed_and_present) {
  const gsize page = sysconf(_SC_PAGESIZE), size = 256 * page + 1;
  g_autoptr(NpuBuffer) buffer = NULL;
  assert_ok(buffer = npu_buffer_new(_i, size, &error));
  guint8 *data = npu_buffer_get_data(buffer), present[257];
  ck_assert_uint_eq((guintptr)data % 64, 0);
  ck_assert_uint_eq(npu_buffer_get_size(buffer), size);
  ck_assert_int_eq(npu_buffer_get_kind(buffer), _i);
  ck_assert_int_eq(npu_buffer_get_fd(buffer) >= 0, _i != NPU_MEMORY_HOST);
  ck_assert_int_eq(mincore(data - (guintptr)data % page, size, present), 0);
  for (gsize i = 0; i < sizeof present; i++)
    ck_assert(present[i] & 1);
  ck_assert(data[0] == 0 && memcmp(data, data + 1, size - 1) == 0);
  assert_ok(npu_buffer_begin_access(buffer, &error) && npu_buffer_end_access(buffer, &error));
}
END_TEST

START_TEST(bad_requests_are_refused) {
  assert_fails(npu_buffer_new(NPU_MEMORY_HOST, 0, &error), NPU_ERROR_INVALID, "one byte");
  assert_fails(npu_buffer_new(NPU_MEMORY_HOST, G_MAXSIZE, &error), NPU_ERROR_LIMIT, "4 GiB");
  assert_fails(npu_buffer_new(7, 1, &error), NPU_ERROR_INVALID, "kind of memory");
  assert_fails(npu_buffer_pool_new(NPU_MEMORY_HOST, 1, 0, &error), NPU_ERROR_INVALID, "one buffer");
}
END_TEST

START_TEST(dmabuf_works_or_says_what_is_missing) {
  if (access("/dev/dma_heap/system", R_OK) != 0 && access("/dev/udmabuf", R_OK | W_OK) != 0) {
    assert_fails(npu_buffer_pool_new(NPU_MEMORY_DMABUF, 100, 2, &error), NPU_ERROR_UNSUPPORTED,
                 "/dev/udmabuf");
    return;
  }
  g_autoptr(NpuBuffer) buffer = NULL;
  g_autoptr(NpuBuffer) view = NULL;
  assert_ok(buffer = npu_buffer_new(NPU_MEMORY_DMABUF, 100, &error));
  assert_ok(view = npu_buffer_import(npu_buffer_get_fd(buffer), 100, &error));
  ck_assert_int_eq(npu_buffer_get_kind(view), NPU_MEMORY_DMABUF);
  assert_ok(npu_buffer_begin_access(buffer, &error));
  *(guint8 *)npu_buffer_get_data(buffer) = 7;
  ck_assert_uint_eq(*(guint8 *)npu_buffer_get_data(view), 7);
  assert_ok(npu_buffer_end_access(buffer, &error));
}
END_TEST

START_TEST(only_memory_that_cannot_shrink_is_imported) {
  g_autoptr(NpuBuffer) buffer = npu_buffer_new(NPU_MEMORY_MEMFD, 100, NULL);
  gint sealed = npu_buffer_get_fd(buffer), unsealed = memfd_create("test", MFD_CLOEXEC);
  ck_assert_int_ne(ftruncate(sealed, 10), 0);
  ck_assert_int_eq(ftruncate(unsealed, 100), 0);
  assert_fails(npu_buffer_import(unsealed, 0, &error), NPU_ERROR_INVALID, "F_SEAL_SHRINK");
  assert_fails(npu_buffer_import(sealed, 101, &error), NPU_ERROR_INVALID, "100 bytes, but 101");
  assert_fails(npu_buffer_import(-1, 0, &error), NPU_ERROR_INVALID, "descriptor -1");
  close(unsealed);
}
END_TEST

START_TEST(a_memfd_that_is_sealed_against_writing_is_imported) {
  gint fd = memfd_create("test", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  gchar first = 0;
  ck_assert_int_eq(write(fd, "frame", 6), 6);
  ck_assert_int_eq(
      fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | (_i ? F_SEAL_FUTURE_WRITE : F_SEAL_WRITE)), 0);

  g_autoptr(NpuBuffer) buffer = npu_buffer_import(fd, 0, NULL);
  ck_assert_ptr_nonnull(buffer);
  ck_assert_str_eq(npu_buffer_get_data(buffer), "frame");
  *(gchar *)npu_buffer_get_data(buffer) = 'x';
  ck_assert(pread(fd, &first, 1, 0) == 1 && first == 'f');
  close(fd);
}
END_TEST

/* Sends @fd, or with -1 receives one. */
static gint pass_fd(gint socket, gint fd) {
  union {
    struct cmsghdr header;
    gchar space[CMSG_SPACE(sizeof fd)];
  } control = {{CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
  gchar byte = 0;
  struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                           .msg_iovlen = 1,
                           .msg_control = &control,
                           .msg_controllen = sizeof control};
  memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
  if ((fd < 0 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0)) != 1)
    return -1;
  memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
  return fd;
}

/* Reads the model's output, and answers by writing into the same memory. */
static int be_the_reader(gint socket) {
  g_autoptr(NpuBuffer) buffer = npu_buffer_import(pass_fd(socket, -1), 0, NULL);
  if (!buffer || npu_buffer_get_size(buffer) != SPY_WIDTH * sizeof(gfloat))
    return 1;
  gfloat *values = npu_buffer_get_data(buffer);
  values[0] += values[1] + values[2] + values[3];
  return 0;
}

START_TEST(a_tensor_reaches_a_second_process_uncopied) {
  gint sockets[2], status;
  ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
  pid_t reader = fork();
  close(sockets[reader == 0]);
  if (reader == 0)
    _exit(be_the_reader(sockets[0]));

  const Spy *spy = use_spy();
  g_autoptr(NpuModel) model = launch_model(NULL, "spy", "");
  gfloat values[] = {1, 2, 3, 4};
  sima_ev_tensor_desc input = WRAP(values, FP32, NULL, 1, 4), output;
  g_autoptr(NpuBuffer) buffer = NULL;
  assert_ok(buffer = npu_model_new_buffer(model, NPU_OUTPUT, 0, input.logical.sizes,
                                          NPU_MEMORY_MEMFD, &output, &error));
  assert_ok(npu_model_infer(model, &input, 1, &output, 1, &error));
  ck_assert_ptr_eq(spy->runs[0].output, npu_buffer_get_data(buffer));
  ck_assert_int_ge(pass_fd(sockets[1], npu_buffer_get_fd(buffer)), 0);
  ck_assert_int_eq(waitpid(reader, &status, 0), reader);
  ck_assert_int_eq(status, 0);
  ck_assert_float_eq(*(gfloat *)npu_buffer_get_data(buffer), 10);
}
END_TEST

START_TEST(a_pool_grows_to_its_bound_and_reuses_the_latest) {
  g_autoptr(NpuBufferPool) pool = new_pool(2);
  npu_buffer_unref(acquire(pool));
  NpuBuffer *first = acquire(pool);
  ck_assert_uint_eq(npu_buffer_pool_get_n_buffers(pool), 1);
  NpuBuffer *second = acquire(pool);
  ck_assert_uint_eq(npu_buffer_pool_get_n_buffers(pool), 2);
  npu_buffer_unref(npu_buffer_ref(first));
  assert_fails(npu_buffer_pool_acquire(pool, 1000, &error), NPU_ERROR_TIMED_OUT, "all 2 buffers");
  npu_buffer_unref(second);
  npu_buffer_unref(first);
  g_autoptr(NpuBuffer) again = acquire(pool);
  ck_assert_ptr_eq(again, first);
}
END_TEST

START_TEST(a_buffer_keeps_its_user_data_and_outlives_its_pool) {
  NpuBufferPool *pool = new_pool(2);
  gint destroyed = 0;
  NpuBuffer *buffer = acquire(pool);
  npu_buffer_set_user_data(buffer, &destroyed, count_call);
  npu_buffer_unref(buffer);
  buffer = acquire(pool);
  ck_assert_ptr_eq(npu_buffer_get_user_data(buffer), &destroyed);
  npu_buffer_unref(acquire(pool));
  npu_buffer_pool_free(pool);
  memset(npu_buffer_get_data(buffer), 1, 100);
  ck_assert_int_eq(destroyed, 0);
  npu_buffer_unref(buffer);
  ck_assert_int_eq(destroyed, 1);
}
END_TEST

static void *wait_for_buffer(void *pool) {
  return npu_buffer_pool_acquire(pool, NPU_FOREVER, NULL);
}

START_TEST(a_return_or_a_flush_releases_a_waiter) {
  g_autoptr(NpuBufferPool) pool = new_pool(1);
  NpuBuffer *buffer = acquire(pool);
  pthread_t waiter;
  void *got;
  pthread_create(&waiter, NULL, wait_for_buffer, pool);
  npu_buffer_unref(buffer);
  pthread_join(waiter, &got);
  ck_assert_ptr_eq(got, buffer);

  pthread_create(&waiter, NULL, wait_for_buffer, pool);
  npu_buffer_pool_set_flushing(pool, TRUE);
  pthread_join(waiter, &got);
  ck_assert_ptr_null(got);
  npu_buffer_unref(buffer);
  assert_fails(npu_buffer_pool_acquire(pool, 0, &error), NPU_ERROR_CANCELLED, "flushing");
  npu_buffer_pool_set_flushing(pool, FALSE);
  npu_buffer_unref(acquire(pool));
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("buffer");
  tcase_add_loop_test(tcase, buffers_are_aligned_zeroed_and_present, NPU_MEMORY_HOST,
                      NPU_MEMORY_MEMFD + 1);
  tcase_add_test(tcase, bad_requests_are_refused);
  tcase_add_loop_test(tcase, a_memfd_that_is_sealed_against_writing_is_imported, 0, 2);
  tcase_add_test(tcase, dmabuf_works_or_says_what_is_missing);
  tcase_add_test(tcase, only_memory_that_cannot_shrink_is_imported);
  tcase_add_test(tcase, a_tensor_reaches_a_second_process_uncopied);
  tcase_add_test(tcase, a_pool_grows_to_its_bound_and_reuses_the_latest);
  tcase_add_test(tcase, a_buffer_keeps_its_user_data_and_outlives_its_pool);
  tcase_add_test(tcase, a_return_or_a_flush_releases_a_waiter);
  return test_run("buffer", tcase);
}
