"""Processors: the tables of a store as rows of the inventory."""

__all__ = ["alignment", "context", "fields", "ledger", "markers", "memory", "metrics", "registry", "repeats"]
