"""The entity prior: a small adapter that is trained once on public data, and merged into an encoder before a run."""
