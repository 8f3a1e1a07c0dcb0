"""Finding things by name, by word and by vector."""
