"""Task definitions: one TOML file for each task, and their schema."""
