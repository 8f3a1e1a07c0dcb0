"""Learning from examples. Nothing here runs while a question is answered."""
