"""The truth: terms, facts and vectors in SQL, with a log of changes."""
