"""A tagger behind a server, and inside other tools. Each module needs its own extra."""
