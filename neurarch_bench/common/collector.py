"""The garbage collector, for processes that are ours alone."""

import gc


def collect_less_often() -> None:
    """Rows pile up and stay, and by default the collector would walk them again and again."""
    gc.set_threshold(30_000, 20, 100)
