"""The inventory on disk: its manifest, its Parquet files, and how it is published and read."""
