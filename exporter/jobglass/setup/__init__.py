"""Setting a site up: its settings file, Prometheus's scrape jobs, and Grafana."""
