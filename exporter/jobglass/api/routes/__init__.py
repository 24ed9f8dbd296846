"""The routes. Every module here is imported by itself when the application is made."""
