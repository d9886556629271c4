"""Consolidation, which sums up entries of one tier in entries of the next."""
