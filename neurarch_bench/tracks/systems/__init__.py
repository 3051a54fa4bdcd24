"""The systems track: a graph of components, graded by a simulator under stress."""
