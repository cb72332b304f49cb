"""The sorter, the sort journal and undo."""
