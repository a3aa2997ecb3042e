"""Exact inference on whole tables.

`factors` lays a network out as arrays. `components` finds the groups of unseen variables that must be summed
together, `compiler` turns each into a flat program, and `machine` runs programs with rows on the vector lanes.
`plans` chooses between one program for all rows and one for each component that occurs. `questions` is the
face of it all.
"""
