"""SigLIP's text encoder: its download, its graph and a cache of its embeddings."""
