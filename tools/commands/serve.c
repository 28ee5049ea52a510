/* gst-npu serve: runs a site's cameras, outputs and page. */
#include "tools/cli.h"
#include "tools/commands/sites.h"
#include "tools/media/feed.h"
#include "tools/serve/service.h"

static const GOptionEntry entries[] = {SITES_OPTIONS, {NULL}};

static CliStatus run_command(gchar **arguments) {
  g_autoptr(GError) error = NULL;

  return feed_init(&error) && service_run(arguments[0], &sites_share, &error) ? CLI_OK
                                                                              : cli_fail(error);
}

const CliCommand cli_serve = {
    .name = "serve",
    .summary = "Run a site's cameras, and send and show their events",
    .arguments = "SITE",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = entries,
    .run = run_command,
};
