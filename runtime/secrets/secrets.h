/* Keeps passwords and tokens out of results, messages, logs, file names and command lines. */
#pragma once

#include "runtime/base/private.h"

/* @uri as it may be shown or stored. It loses its user name and password, the values in its query
 * and fragment, and the credentials that some cameras take in the path ("/user=a_password=b").
 *
 * Sources stay apart. A number of up to three digits is kept ("channel=2"), and the other values
 * leave six digits of their checksum after a "#". User names and passwords leave nothing, since a
 * checksum would confirm a guess. Hiding a second time changes nothing. */
gchar *npu_uri_hide_secrets(const gchar *uri);

/* @text, such as another library's message, with that done to each URI in it. */
gchar *npu_text_hide_secrets(const gchar *text);

/* A line of a file that a user wrote. It also loses what follows a key such as "token:", and
 * credentials before an address that has no scheme. */
gchar *npu_line_hide_secrets(const gchar *line);

/* @uri with each "{NPU_CAMERA_NAME}" in it replaced by that variable, or else by the file that
 * NPU_CAMERA_NAME_FILE names, escaped for a URI. Give the result to the source element alone, and
 * show @uri. Returns: (transfer full) (nullable) */
gchar *npu_uri_fill_secrets(const gchar *uri, GError **error);
