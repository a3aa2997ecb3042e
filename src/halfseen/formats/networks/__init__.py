"""Network files, to and from the plain values of `description`."""
