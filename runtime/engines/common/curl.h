/* How downloads and the remote engine use libcurl inside somebody else's program. */
#pragma once

#include <curl/curl.h>
#include <glib.h>
#include <signal.h>

/* libcurl reads the proxy variables itself, but leaves these to its caller. */
static inline void npu_curl_trust_environment(CURL *curl) {
  const gchar *bundle = g_getenv("CURL_CA_BUNDLE");
  const gchar *folder = g_getenv("SSL_CERT_DIR");

  bundle = bundle && *bundle ? bundle : g_getenv("SSL_CERT_FILE");
  if (bundle && *bundle) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);
    curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, bundle);
  }
  if (folder && *folder)
    curl_easy_setopt(curl, CURLOPT_CAPATH, folder);
}

static inline void npu_curl_set_up(CURL *curl) {
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  /* Or a time-out waits for a name look-up that is still running. */
  curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
  npu_curl_trust_environment(curl);
}

/* A TLS library that writes to a closed connection raises SIGPIPE, which would end the program.
 * Between these two calls the signal is blocked for this thread, and then it is discarded. The
 * program's own handler is left alone. */
typedef struct {
  sigset_t pipe, before;
} NpuPipeGuard;

static inline NpuPipeGuard npu_pipe_guard_begin(void) {
  NpuPipeGuard guard;

  sigemptyset(&guard.pipe);
  sigaddset(&guard.pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &guard.pipe, &guard.before);
  return guard;
}

static inline void npu_pipe_guard_end(const NpuPipeGuard *guard) {
  if (sigismember(&guard->before, SIGPIPE))
    return;
  sigtimedwait(&guard->pipe, NULL, &(struct timespec){0});
  pthread_sigmask(SIG_UNBLOCK, &guard->pipe, NULL);
}
