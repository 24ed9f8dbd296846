"""Times, in seconds."""

HOUR, DAY = 3600, 86400
# The times that a job can have. One outside them is a scheduler's way to say "unknown".
YEAR_2000, YEAR_2100 = 946_684_800, 4_102_444_800
