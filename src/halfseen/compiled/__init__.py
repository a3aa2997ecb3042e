"""What every kernel stands on: compilation, and a vector of eight doubles."""
