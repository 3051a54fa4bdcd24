"""Graphs to and from other forms."""
