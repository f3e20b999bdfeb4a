# Not built here: the project is developed without a Docker engine. See docs/operations.md#containers.

FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
# The build brings its own Node to bundle GraphiQL, and none of it reaches the image.
RUN python -m venv /opt/catchment \
    && /opt/catchment/bin/pip install --no-cache-dir --constraint constraints.txt ".[kafka]"

FROM python:3.13-slim
RUN useradd --uid 10001 --user-group --no-create-home catchment \
    && install -d -o catchment -g catchment /data
COPY --from=build /opt/catchment /opt/catchment
ENV PATH=/opt/catchment/bin:$PATH \
    CATCHMENT_HOST=0.0.0.0 \
    CATCHMENT_PORT=8000
USER 10001:10001
# Without CATCHMENT_DATABASE, the SQLite file is made here.
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['CATCHMENT_PORT']), timeout=8); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["catchment"]
CMD ["serve"]
