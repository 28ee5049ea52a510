/* Secrets in addresses: hidden where they are shown, and filled in from outside a command line. */
#include "runtime/secrets/secrets.h"

#include "tests/support/support.h"

/* Each checksum is the start of what "printf 'token=S3CRET&' | sha256sum" prints, and so on. */
static const struct {
  const gchar *uri, *shown;
} uris[] = {
    {"rtsp://host:554/a@b", "rtsp://host:554/a@b"},
    {"rtsp://[::1]:554/a", "rtsp://[::1]:554/a"},
    {"rtsp://me:p@ss@host:554/a", "rtsp://host:554/a"},
    {"rtsp://me:p#s/s?@host/a", "rtsp://host/a"},
    {"rtsp://me:two words@host/a", "rtsp://host/a"},
    {"https://S3CRET@host/a", "https://host/a"},
    {"http://host/a?user=me&password=123&b=1", "http://host/a?user=&password=&b=1"},
    {"http://host/a?loginuse=me&LOGINPAS=S3CRET", "http://host/a?loginuse=&LOGINPAS="},
    {"rtsp://host/cam?channel=12&subtype=0", "rtsp://host/cam?channel=12&subtype=0"},
    {"http://host/a?token=S3CRET", "http://host/a?token=#e6f530"},
    {"http://host/a#token=S3CRET", "http://host/a#token=#e6f530"},
    {"http://host/token=S3CRET/a.m3u8", "http://host/token=/a.m3u8#e6f530"},
    {"http://host/a?X-Amz-Signature=S3CRET==", "http://host/a?X-Amz-Signature=#5b1233"},
    {"http://host/a?S3CRET", "http://host/a?#26479a"},
    {"srt://host:7001?passphrase=S3CRET", "srt://host:7001?passphrase="},
    {"rtsp://host/user=admin_password=S3_CRET_channel=1_stream=0.sdp",
     "rtsp://host/user=_password=_channel=1_stream=0.sdp"},
    {"rtsp://host/user=admin&password=S3&CRET&channel=2&stream=0.sdp?",
     "rtsp://host/user=&password=&channel=2&stream=0.sdp?"},
    {"rtsp://host/user=admin_password=S3/CRET_channel=1", "rtsp://host/user=_password=_channel=1"},
    {"rtsp://host/user%3Dadmin%26password%3DS3CRET", "rtsp://host/user="},
    {"rtsp://host/user=admin_password=_channel=1", "rtsp://host/user=_password=_channel=1"},
};

START_TEST(a_uri_loses_its_secrets) {
  g_autofree gchar *shown = npu_uri_hide_secrets(uris[_i].uri);
  g_autofree gchar *again = npu_uri_hide_secrets(shown);
  g_autofree gchar *message = g_strdup_printf("cannot read \"%s\": (%s), ok", uris[_i].uri, shown);
  g_autofree gchar *wanted = g_strdup_printf("cannot read \"%s\": (%s), ok", shown, shown);
  g_autofree gchar *text = npu_text_hide_secrets(message);

  ck_assert_str_eq(shown, uris[_i].shown);
  ck_assert_str_eq(again, shown);
  ck_assert_str_eq(text, wanted);
}
END_TEST

START_TEST(sources_stay_apart) {
  g_autofree gchar *front = npu_uri_hide_secrets("http://host/stream?src=front");
  g_autofree gchar *back = npu_uri_hide_secrets("http://host/stream?src=back");

  ck_assert_str_ne(front, back);
}
END_TEST

START_TEST(a_line_loses_its_secrets) {
  g_autofree gchar *line =
      npu_line_hide_secrets("{endpoints: [me:S3CRET@host:80], token: S3CRET, token-env: A}");

  ck_assert_str_eq(line, "{endpoints: [host:80], token: , token-env: A}");
}
END_TEST

START_TEST(secrets_come_from_the_environment_or_a_file) {
  g_autofree gchar *file = test_write_file("password", "\xef\xbb\xbfp@ss w/rd\r\n", -1);
  g_autoptr(GError) error = NULL;

  g_setenv("NPU_CAMERA_USER", "me", TRUE);
  g_setenv("NPU_CAMERA_PASSWORD_FILE", file, TRUE);
  g_autofree gchar *uri =
      npu_uri_fill_secrets("rtsp://{NPU_CAMERA_USER}:{NPU_CAMERA_PASSWORD}@host/{a}", &error);
  assert_no_error(error);
  ck_assert_str_eq(uri, "rtsp://me:p%40ss%20w%2Frd@host/{a}");

  ck_assert_ptr_null(npu_uri_fill_secrets("rtsp://{NPU_CAMERA_DOOR}@host/", &error));
  assert_contains(error->message, "NPU_CAMERA_DOOR, which is not set");
  g_clear_error(&error);
  g_setenv("OTHER_SECRET", "S3CRET", TRUE);
  ck_assert_ptr_null(npu_uri_fill_secrets("http://host/?{OTHER_SECRET}", &error));
  assert_contains(error->message, "start with NPU_CAMERA_");
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("secrets");

  tcase_add_loop_test(tcase, a_uri_loses_its_secrets, 0, G_N_ELEMENTS(uris));
  tcase_add_test(tcase, sources_stay_apart);
  tcase_add_test(tcase, a_line_loses_its_secrets);
  tcase_add_test(tcase, secrets_come_from_the_environment_or_a_file);
  return test_run("secrets", tcase);
}
