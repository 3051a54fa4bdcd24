"""The trained track: a design is really trained, and scored by what it learns."""
