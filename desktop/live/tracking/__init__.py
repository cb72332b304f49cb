"""Per-frame classification, temporal smoothing and event detection."""
