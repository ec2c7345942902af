"""From a kernel, a likelihood and data to a posterior."""
