"""A source in a database, of which as little as possible is read."""
