/* The service's log, on standard error. */
#pragma once

#include <gst/gst.h>

/* Each line starts with the time and @subject, such as a camera's name. It has no secrets, and no
 * control characters. */
void serve_log(const gchar *subject, const gchar *format, ...) G_GNUC_PRINTF(2, 3);

/* The text of an error, a warning or an info message; NULL for any other. */
gchar *serve_message_get_text(GstMessage *message);
