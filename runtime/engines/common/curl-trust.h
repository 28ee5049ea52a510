/* The certificates that downloads and the remote engine trust. */
#pragma once

#include <curl/curl.h>
#include <glib.h>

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
