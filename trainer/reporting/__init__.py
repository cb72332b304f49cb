"""Evaluation metrics, charts and the HTML report."""
