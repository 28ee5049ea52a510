manifest_sources = files(
)
