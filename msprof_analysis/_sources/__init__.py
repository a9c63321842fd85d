"""Everything that opens a capture: discovery, metadata and the parser's databases."""
