"""One pass over a graph: findings, shapes and counts."""

from .report import Finding, Node, Report
from .verify import verify

__all__ = ["Finding", "Node", "Report", "verify"]
