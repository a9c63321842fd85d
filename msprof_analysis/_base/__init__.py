"""What every layer uses. Nothing is imported here, so that `--help` does not wait for Arrow."""

__all__ = [
    "arguments",
    "arrays",
    "chips",
    "clock",
    "csv_cells",
    "folders",
    "groups",
    "index",
    "intervals",
    "lookup",
    "output",
    "paths",
    "problems",
    "progress",
    "records",
    "setup",
    "text",
    "threads",
    "version",
    "wording",
]
