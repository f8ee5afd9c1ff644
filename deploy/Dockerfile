# A relay. Build it from the repository's root: docker build -f deploy/Dockerfile -t tieline-relay .
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY proto proto
COPY relay relay
COPY node node
RUN python -m venv /opt/tieline && /opt/tieline/bin/pip install --no-cache-dir '.[postgres]'

FROM python:3.13-slim
COPY --from=build /opt/tieline /opt/tieline
RUN useradd --uid 7447 --create-home tieline && install -d -o tieline -m 700 /state
USER 7447
# Without TIELINE_DATABASE the relay keeps its state in /state: mount a volume there.
ENV PATH=/opt/tieline/bin:$PATH TIELINE_HOME=/state
EXPOSE 7447 9447
ENTRYPOINT ["tieline", "relay", "--listen", "0.0.0.0:7447", "--metrics", "0.0.0.0:9447"]
