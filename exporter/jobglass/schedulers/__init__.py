"""One package for each scheduler, behind one Protocol. No dialect leaks past this folder."""
