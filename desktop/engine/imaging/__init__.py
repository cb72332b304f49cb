"""Image discovery, decoding, color conversion and resizing."""
