"""scikit-learn estimators, thin over the core."""
