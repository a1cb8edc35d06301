"""What a result found, for people: an HTML page, and tables for a terminal."""
