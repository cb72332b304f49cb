"""The Folder page: classify a directory, review and correct the results, and sort the files."""
