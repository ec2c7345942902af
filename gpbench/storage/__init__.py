"""What is kept on disk: atomic files, the results tree and saved models."""
