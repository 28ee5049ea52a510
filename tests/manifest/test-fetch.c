/* A download's limits, which are too large to reach through a manifest. */
#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include "manifest/fetch.h"
#include "tests/support/support.h"

#define ANY_SHA256 "0000000000000000000000000000000000000000000000000000000000000000"

static const struct {
  const gchar *reply; /* after which the server says no more */
  NpuError code;
} cases[] = {
    {"HTTP/1.1 200 OK\r\nContent-Length: 11\r\n\r\n", NPU_ERROR_LIMIT},
    {"HTTP/1.1 200 OK\r\n\r\neleven byte", NPU_ERROR_LIMIT},
    {"", NPU_ERROR_TIMED_OUT},
};

typedef struct {
  gint listener;
  const gchar *reply;
} Server;

static gpointer serve(gpointer data) {
  const Server *server = data;
  gint fd = accept(server->listener, NULL, NULL);
  gchar request[4096];

  if (read(fd, request, sizeof request) > 0 &&
      write(fd, server->reply, strlen(server->reply)) >= 0) {
    while (read(fd, request, sizeof request) > 0)
      continue;
  }
  close(fd);
  return NULL;
}

START_TEST(limits_end_a_download) {
  struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  Server server = {socket(AF_INET, SOCK_STREAM, 0), cases[_i].reply};
  g_autofree gchar *cache = test_tmp_path("cache");
  g_autofree gchar *url = NULL;
  g_autoptr(GError) error = NULL;
  GThread *thread;

  g_setenv("XDG_CACHE_HOME", cache, TRUE);
  g_setenv("no_proxy", "*", TRUE);
  ck_assert_int_eq(bind(server.listener, (struct sockaddr *)&address, size), 0);
  ck_assert_int_eq(listen(server.listener, 1), 0);
  ck_assert_int_eq(getsockname(server.listener, (struct sockaddr *)&address, &size), 0);
  url = g_strdup_printf("http://127.0.0.1:%u/m.onnx", ntohs(address.sin_port));
  thread = g_thread_new("server", serve, &server);
  ck_assert_ptr_null(npu_fetch(url, ANY_SHA256, (NpuFetchLimits){10, 1}, &error));
  ck_assert_msg(error->code == (gint)cases[_i].code, "%s", error->message);
  g_thread_join(thread);
  close(server.listener);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("fetch");

  tcase_add_loop_test(tcase, limits_end_a_download, 0, G_N_ELEMENTS(cases));
  return test_run("fetch", tcase);
}
