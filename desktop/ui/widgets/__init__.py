"""Display-only widgets and layout functions that the pages share."""
