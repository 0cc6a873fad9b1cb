"""The configured job: archiver.toml, and the commands `init` and `sync` that write and run it."""
