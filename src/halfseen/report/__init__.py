"""Results for people to read: the terminal, the HTML page, the plot style. Knows no family."""
