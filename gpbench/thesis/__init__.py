"""Leonardo Pulicati's thesis: its reported numbers, its claims, and what its listings compute.

The recipes here keep the listings' slips on purpose. Only experiments and `verify` may import them.
"""
