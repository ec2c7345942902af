"""Users' own tables: reading them, encoding their columns, and fitting and comparing models on them."""
