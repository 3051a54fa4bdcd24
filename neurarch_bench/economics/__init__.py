"""What a model costs to serve: memory, the roofline, and dollars."""
