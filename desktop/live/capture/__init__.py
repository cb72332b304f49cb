"""Frame sources and the frame grabber."""
