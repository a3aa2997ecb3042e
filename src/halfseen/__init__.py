"""Learn from categorical data of which part is unseen."""
