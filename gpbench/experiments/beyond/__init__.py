"""Decoupled, deep, implicit and fixed-mean models, scored on held-out rows."""
