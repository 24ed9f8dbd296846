"""The two sides of the recorder: the server's watch on listings, and the child that writes."""
