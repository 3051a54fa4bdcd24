"""The intuition track: which recipe will train best. The labels come from real training."""
