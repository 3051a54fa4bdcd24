"""Helpers that know nothing of graphs, tasks or providers."""
