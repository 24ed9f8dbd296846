"""The pages that a browser opens through signed links."""
