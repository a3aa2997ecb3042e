"""A fit or a comparison as a `Document`."""
