"""The Sortsight app: engine, live station, window and commands."""
