"""The manual's pages that are generated from the code."""
