"""Linear algebra, optimisers and samplers, which know nothing of GPs."""
