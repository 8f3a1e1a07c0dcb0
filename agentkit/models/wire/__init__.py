"""Wire formats. Each has a function that writes a request and a `Turn` that reads the reply, with no I/O."""
