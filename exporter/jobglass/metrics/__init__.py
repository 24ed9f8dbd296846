"""The catalogue of metrics, and the exposition made from it."""
