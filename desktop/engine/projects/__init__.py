"""Projects: the examples and the configuration of a taught model, and edits to them."""
