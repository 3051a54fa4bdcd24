"""Messages in, a reply out. Nothing here knows what a task is."""
