/* Tells ThreadSanitizer of the ordering that GLib and GStreamer give, which it cannot see. */
#pragma once

#ifdef __has_feature
#define RIG_UNDER_TSAN __has_feature(thread_sanitizer)
#elif defined(__SANITIZE_THREAD__)
#define RIG_UNDER_TSAN 1
#else
#define RIG_UNDER_TSAN 0
#endif

/* After gst_init(), and only under ThreadSanitizer. */
void tsan_bridge_start(void);
