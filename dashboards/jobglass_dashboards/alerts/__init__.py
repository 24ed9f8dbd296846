"""The alert rules: one definition, written out for Prometheus or for Grafana."""

from jobglass_dashboards.alerts.engines import grafana_rules, prometheus_rules

__all__ = ["grafana_rules", "prometheus_rules"]
