"""The design track: edit a graph until it runs and meets the stated requirements."""
