"""Episodes, concurrency and the journal. It knows a Track and a Provider, and no graph."""
