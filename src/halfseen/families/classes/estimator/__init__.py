"""The Python face: `LatentClass`, what it infers, and `compare_classes`."""
