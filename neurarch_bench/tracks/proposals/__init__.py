"""The proposals track: how often whole graphs, written from one sentence, would not run."""
