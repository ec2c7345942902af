"""Is this Gaussian process's uncertainty right?"""

__version__ = "0.1.0"
