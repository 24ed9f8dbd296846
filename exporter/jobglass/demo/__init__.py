"""The server over simulated clusters, with stand-ins for their node agents. See docs/demo.md."""
