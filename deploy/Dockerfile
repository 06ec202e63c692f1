FROM python:3.12-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /src
COPY pyproject.toml uv.lock README.md LICENSE ./
COPY libs libs
COPY services services
# A cluster uses a hosted model or Ollama, so the local model's engine is left out.
RUN UV_PROJECT_ENVIRONMENT=/opt/openher uv sync --frozen --no-dev --no-editable \
    --compile-bytecode --no-install-package mistralrs
RUN HF_HOME=/opt/models /opt/openher/bin/python -c \
    "from openher_models.encoder import Encoder; Encoder()"

FROM python:3.12-slim
RUN useradd --uid 10001 --create-home openher && install -d -o openher -m 700 /data
COPY --from=build /opt/openher /opt/openher
COPY --from=build --chown=openher /opt/models /opt/models
ENV PATH=/opt/openher/bin:$PATH HF_HOME=/opt/models OPENHER_DATA_DIR=/data
USER 10001
WORKDIR /data
ENTRYPOINT ["openher"]
