"""The files that other programs write, a module for each."""
