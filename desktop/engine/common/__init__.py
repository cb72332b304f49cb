"""File system, JSONL, concurrency and error types shared by every layer."""
