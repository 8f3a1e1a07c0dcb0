"""Passage search in several hops: term and dense search, then chains over a graph of mentions."""
