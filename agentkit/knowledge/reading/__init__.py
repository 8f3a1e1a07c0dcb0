"""Reading a question as a walk through the graph, with no language model."""
