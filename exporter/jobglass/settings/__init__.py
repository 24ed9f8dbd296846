"""The settings file: its schema, and a loader whose errors name the file, line and key."""

from jobglass.settings.alerts import AlertSettings
from jobglass.settings.cluster import Application, ClusterSettings, Price
from jobglass.settings.schema import (
    AccessSettings,
    AgentSettings,
    FlagSettings,
    HistorySettings,
    LoginSettings,
    MetricsSettings,
    PrometheusSettings,
    Settings,
    TlsSettings,
)
from jobglass.settings.values import Duration

__all__ = [
    "AccessSettings",
    "AgentSettings",
    "AlertSettings",
    "Application",
    "ClusterSettings",
    "Duration",
    "FlagSettings",
    "HistorySettings",
    "LoginSettings",
    "MetricsSettings",
    "Price",
    "PrometheusSettings",
    "Settings",
    "TlsSettings",
]
