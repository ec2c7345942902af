"""The mathematics, on NumPy and SciPy alone. R&W is Rasmussen and Williams, Gaussian Processes for Machine Learning."""
