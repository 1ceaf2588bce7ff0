"""Searching for the best parameters, and confirming them before they are kept."""
