"""What a graph that runs computes: which values can change which."""
