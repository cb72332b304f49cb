"""The camera page, and the live preview that the teach page also records from."""
