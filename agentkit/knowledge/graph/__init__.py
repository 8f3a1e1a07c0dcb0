"""The graph as arrays, and what one request may see of it."""
