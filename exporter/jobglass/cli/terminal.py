"""Text on its way to a terminal."""


def harmless(text: str) -> str:
    """Spells out control characters, with which a job's name could drive the reader's terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text.expandtabs())
