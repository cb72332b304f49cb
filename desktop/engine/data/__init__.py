"""Data set layouts, label normalization and near-duplicate detection."""
