"""Questions about graphs, answered with reasons."""
