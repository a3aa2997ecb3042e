"""The one EM driver: iteration, acceleration, stopping and the search over starts."""
