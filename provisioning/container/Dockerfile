# Build from the repository's root: docker build -f provisioning/container/Dockerfile -t jobglass .
# The image has no scheduler commands. Add a layer with them, or use a scheduler that speaks REST.
FROM python:3.12.11-slim-bookworm AS build
COPY pyproject.toml requirements.lock README.md LICENSE /src/
COPY exporter /src/exporter
COPY dashboards /src/dashboards
RUN python -m venv /opt/jobglass \
 && /opt/jobglass/bin/pip install --no-cache-dir --constraint /src/requirements.lock '/src[postgresql]'

FROM python:3.12.11-slim-bookworm
RUN groupadd --gid 9750 jobglass \
 && useradd --uid 9750 --gid 9750 --create-home --home-dir /var/lib/jobglass \
      --shell /usr/sbin/nologin jobglass
COPY --from=build /opt/jobglass /opt/jobglass
ENV PATH=/opt/jobglass/bin:$PATH PYTHONUNBUFFERED=1
USER 9750:9750
WORKDIR /var/lib/jobglass
EXPOSE 9750
ENTRYPOINT ["jobglass"]
CMD ["serve", "--config", "/etc/jobglass/jobglass.yaml", "--listen", "0.0.0.0:9750", "--data-dir", "/var/lib/jobglass"]
