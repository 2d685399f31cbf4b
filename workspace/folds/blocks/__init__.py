"""Blocks of lines that are the same in another place: moves and copies."""
