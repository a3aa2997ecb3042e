"""Tables in pieces, categories and their codes, and the sources that hold blocks of rows."""
