"""The prediction table, user corrections and CSV export."""
