"""A batch cluster's jobs, inside the Grafana a site already runs."""

__version__ = "0.1.0"
