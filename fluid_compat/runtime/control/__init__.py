"""Ops with sub-blocks."""
