"""A Hugging Face `config.json` as an ordinary graph, with the same weights and the same cache."""

from .importing import Imported, import_config, is_config

__all__ = ["Imported", "import_config", "is_config"]
