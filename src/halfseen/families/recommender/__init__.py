"""A recommender from likes and dislikes: offsets for users and items, and latent taste groups."""
