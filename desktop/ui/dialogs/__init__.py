"""Modal dialogs that the pages share, and the native file dialogs."""
