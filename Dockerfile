FROM python:3.13-slim AS build

RUN pip install --no-cache-dir uv==0.13.15
ENV UV_PROJECT_ENVIRONMENT=/opt/threadtower \
    UV_COMPILE_BYTECODE=1 \
    UV_NO_CACHE=1 \
    UV_PYTHON_DOWNLOADS=never
WORKDIR /source

# Dependencies come first, so that a change to the code does not install them again.
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --no-dev --all-extras --no-install-project

COPY README.md ./
COPY bot bot
COPY graph graph
COPY migrations migrations
RUN uv sync --locked --no-dev --all-extras --no-editable


FROM python:3.13-slim

# Without the font, Chinese, Japanese and Korean labels in charts are boxes.
# Without libseccomp, run_python falls back to a sandbox that has no pandas.
# Versions are not pinned, because Debian keeps only the current one.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-wqy-microhei libseccomp2 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home tower \
    && install --directory --owner tower --group tower --mode 700 /data

COPY --from=build /opt/threadtower /opt/threadtower
ENV PATH=/opt/threadtower/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    TOWER_DATA_DIR=/data \
    TOWER_PORT=3000

USER 10001
WORKDIR /app
VOLUME /data
EXPOSE 3000
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['TOWER_PORT'])); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["threadtower"]
CMD ["serve"]
