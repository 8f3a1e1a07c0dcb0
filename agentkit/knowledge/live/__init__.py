"""Immutable snapshots that follow the store."""
