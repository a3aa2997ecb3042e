"""K-medoids for tables with blanks, and scikit-learn's k-means behind the same result."""
