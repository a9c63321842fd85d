"""Processors: the tables of a store as rows of the inventory."""
