"""Where each scheduler keeps its jobs on a node. The agent tries them all in every sample."""
