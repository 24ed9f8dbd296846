# Turns the demo's Grafana into one for wall screens. From the checkout:
#
#   docker compose -f docker-compose.yml -f provisioning/screens/compose.yml up
#
# Then open http://127.0.0.1:3000/playlists/play/jobglass?kiosk. See docs/noc.md.
services:
  grafana:
    environment:
      # A screen needs no login. Anyone who reaches this port can then query every data source,
      # so a real site should leave these two out and give the screen an account.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      # A screen that has an account stays signed in. So does everyone else.
      GF_AUTH_LOGIN_MAXIMUM_LIFETIME_DURATION: 365d
      # Other pages may show a panel in a frame.
      GF_SECURITY_ALLOW_EMBEDDING: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/jobglass/jobglass-noc.json

  # Grafana does not read playlists from files, so this posts one and ends.
  playlist:
    image: grafana/grafana:13.2.3 # for its curl, with nothing more to download
    entrypoint: [sh, -c]
    command:
      - >-
        curl -fs -o /dev/null -u "admin:$$PASSWORD" "$$PLAYLISTS/jobglass" ||
        curl -fsS -u "admin:$$PASSWORD" -H "Content-Type: application/json"
        --data @/screens/playlist.json "$$PLAYLISTS"
    environment:
      PASSWORD: ${GRAFANA_ADMIN_PASSWORD:-admin}
      PLAYLISTS: http://grafana:3000/apis/playlist.grafana.app/v1/namespaces/default/playlists
    volumes:
      - ./provisioning/screens:/screens:ro,z
    depends_on:
      grafana:
        condition: service_healthy
