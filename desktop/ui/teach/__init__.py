"""The Teach page: collect labeled examples, and train a few-shot model on them."""
