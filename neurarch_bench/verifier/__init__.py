"""One pass over a graph: findings, shapes and counts."""

from .report import Finding, Node, Report, consumers_of
from .verify import count_params, verify, verify_with

__all__ = ["Finding", "Node", "Report", "consumers_of", "count_params", "verify", "verify_with"]
