# The demo, with Prometheus and Grafana: `docker compose up`, then http://127.0.0.1:3000 as
# admin, password admin. Everything in it is simulated, and the default token guards nothing real.
name: jobglass

x-token: &token
  JOBGLASS_GRAFANA_TOKEN: ${JOBGLASS_GRAFANA_TOKEN:-for-the-simulated-demo-only}

x-health: &health
  interval: 10s
  timeout: 5s
  retries: 6
  start_period: 60s

services:
  jobglass:
    build:
      context: .
      dockerfile: provisioning/container/Dockerfile
    command:
      - demo
      - --listen=0.0.0.0:9750
      - --public-url=http://127.0.0.1:9750
      - --grafana-url=http://127.0.0.1:3000
    environment: *token
    init: true
    ports:
      - 127.0.0.1:9750:9750
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:9750/")

  prometheus:
    image: prom/prometheus:v3.13.4
    volumes:
      - ./provisioning/prometheus:/etc/prometheus:ro,z
    ports:
      - 127.0.0.1:9090:9090
    depends_on:
      jobglass:
        condition: service_healthy
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, http://127.0.0.1:9090/-/ready]

  grafana:
    image: grafana/grafana:13.2.3
    environment:
      <<: *token
      GF_PLUGINS_PREINSTALL_SYNC: yesoreyeram-infinity-datasource@3.11.1
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:-admin}
      GF_SERVER_ROOT_URL: http://127.0.0.1:3000
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/jobglass/jobglass-queue.json
    volumes:
      - ./provisioning/grafana/datasources:/etc/grafana/provisioning/datasources:ro,z
      - ./provisioning/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro,z
      - ./provisioning/grafana/dashboards/jobglass:/etc/grafana/dashboards/jobglass:ro,z
      # Prometheus runs the alert rules. To have Grafana run them instead, add this line and
      # empty provisioning/prometheus/rules.yml, or each alert fires twice.
      # - ./provisioning/grafana/alerting:/etc/grafana/provisioning/alerting:ro,z
    ports:
      - 127.0.0.1:3000:3000
    depends_on:
      prometheus:
        condition: service_healthy
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, http://127.0.0.1:3000/api/health]
