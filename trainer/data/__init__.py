"""Splits, augmentation, batches and data set downloads."""
