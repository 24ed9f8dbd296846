"""The JSON API, the pages behind signed links, and who may see what."""
