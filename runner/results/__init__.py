"""The tables: one schema, writing and loading."""
