"""The thesis's figures and tables on regression and classification."""
