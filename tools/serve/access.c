#include "tools/serve/access.h"

#include <gio/gio.h>

gboolean access_knows_host(const SitePage *page, const gchar *header) {
  g_autoptr(GSocketConnectable) place = header ? g_network_address_parse(header, 0, NULL) : NULL;
  const gchar *name = place ? g_network_address_get_hostname(G_NETWORK_ADDRESS(place)) : "";
  g_autoptr(GInetAddress) address = g_inet_address_new_from_string(name);

  if (address)
    return !page->is_loopback || g_inet_address_get_is_loopback(address);
  for (guint i = 0; page->hosts && page->hosts[i]; i++) {
    if (g_ascii_strcasecmp(name, page->hosts[i]) == 0)
      return TRUE;
  }
  return g_ascii_strcasecmp(name, "localhost") == 0 ||
         (!page->is_loopback && g_ascii_strcasecmp(name, g_get_host_name()) == 0);
}

/* By checksums, so that the time taken says nothing of the token. */
static gboolean is_same_secret(const gchar *a, const gchar *b) {
  g_autofree gchar *sum_a = g_compute_checksum_for_string(G_CHECKSUM_SHA256, a, -1);
  g_autofree gchar *sum_b = g_compute_checksum_for_string(G_CHECKSUM_SHA256, b, -1);

  return g_str_equal(sum_a, sum_b);
}

static const gchar *skip_scheme(const gchar *header, const gchar *scheme) {
  return header && g_ascii_strncasecmp(header, scheme, strlen(scheme)) == 0
             ? header + strlen(scheme)
             : NULL;
}

gboolean access_has_token(const SitePage *page, const gchar *header) {
  const gchar *bearer = skip_scheme(header, "Bearer "), *basic = skip_scheme(header, "Basic ");
  gsize size = 0;
  g_autofree guchar *bytes = basic ? g_base64_decode(basic, &size) : NULL;
  g_autofree gchar *pair = g_strndup((const gchar *)bytes, size);
  const gchar *colon = pair ? strchr(pair, ':') : NULL;
  const gchar *given = colon ? colon + 1 : bearer;

  return !page->token || (given && is_same_secret(given, page->token));
}
