"""Grafana dashboards and alert rules for jobglass."""
