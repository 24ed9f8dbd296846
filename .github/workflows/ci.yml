name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  # The labs need Debian 12's Slurm and cgroup v1. The runner has neither, hence a virtual machine.
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: lima-vm/lima-actions/setup@v1
      - name: Start Debian 12 with cgroup v1
        run: |
          limactl start --plain --name=default --cpus="$(nproc)" --memory=6 template://debian-12
          lima sudo sh -e <<'END'
          echo 'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX systemd.unified_cgroup_hierarchy=0"' \
            >/etc/default/grub.d/cgroup.cfg
          update-grub
          END
          limactl stop default
          limactl start default
          echo "127.0.1.1 $(lima hostname)" | lima sudo tee -a /etc/hosts
          lima sudo mkdir /src
          tar -c . | lima sudo tar -x --no-same-owner -C /src
      - name: Lint and test
        run: lima sudo /src/.ci/run

  # The only place where jobglass meets a real Grafana and a real Infinity.
  grafana:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Start the demo, Prometheus and Grafana
        run: docker compose up --build --wait --wait-timeout 300
      - name: Make a service account
        run: |
          post() {
            curl -sS --fail-with-body -u admin:admin --json "$2" "http://127.0.0.1:3000/api/$1"
          }
          id=$(post serviceaccounts '{"name": "doctor", "role": "Admin"}' | jq -er .id)
          token=$(post "serviceaccounts/$id/tokens" '{"name": "ci"}' | jq -er .key)
          echo "::add-mask::$token"
          echo "GRAFANA_SERVICE_ACCOUNT_TOKEN=$token" >>"$GITHUB_ENV"
      - name: Wait for the first scrape
        run: |
          for _ in $(seq 60); do
            curl -sS 'http://127.0.0.1:9090/api/v1/query?query=jobglass_cluster_info' |
              jq -e '.data.result != []' && break
            sleep 2
          done
      - name: Check every link
        run: >-
          docker compose exec -T -e GRAFANA_SERVICE_ACCOUNT_TOKEN jobglass
          jobglass doctor --grafana-url http://grafana:3000 --prometheus-url http://prometheus:9090
          --timeout 30
      - name: Logs
        if: failure()
        run: docker compose logs --no-color
