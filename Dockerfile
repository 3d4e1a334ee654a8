# The last stage serves and has no torch. `--target training` adds the `train` extra.
FROM python:3.14-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/titra \
    && /opt/titra/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM build AS build-training
# An index that has torch's CPU build saves several gigabytes.
ARG PIP_EXTRA_INDEX_URL
RUN /opt/titra/bin/pip install --no-cache-dir --constraint constraints.txt ".[train]"

FROM python:3.14-slim AS base
RUN useradd --uid 10001 --create-home titra \
    && install --directory --owner titra /models /data /secrets
USER 10001
WORKDIR /data
ENV PATH=/opt/titra/bin:$PATH TITRA_REGISTRY=/models

FROM base AS training
COPY --from=build-training /opt/titra /opt/titra
ENTRYPOINT ["titra"]

FROM base AS serving
COPY --from=build /opt/titra /opt/titra
ENV TITRA_HOST=0.0.0.0
EXPOSE 8000
VOLUME /data
HEALTHCHECK --interval=10s --timeout=3s --start-period=10s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready')"]
ENTRYPOINT ["titra"]
CMD ["serve"]
