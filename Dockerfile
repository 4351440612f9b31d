# Serves the export that is mounted at /model, with no torch. docs/deploying.md has the commands.
FROM python:3.11-slim
COPY pyproject.toml constraints.txt requirements-tagging.txt README.md LICENSE /source/
COPY modeling /source/modeling
COPY model_cards /source/model_cards
COPY recipes /source/recipes
WORKDIR /source
# To serve models that are not exports, build with TORCH=yes. Another index may have a torch without CUDA.
ARG TORCH=no
ARG PIP_EXTRA_INDEX_URL
RUN if [ "$TORCH" = yes ]; then pip install --no-cache-dir --constraint constraints.txt '.[serve,onnx]'; \
    else pip install --no-cache-dir --no-deps --requirement requirements-tagging.txt .; fi \
    && useradd --create-home tagger
USER tagger
WORKDIR /
EXPOSE 8000
HEALTHCHECK --start-period=2m CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["localcrf", "serve", "--host", "0.0.0.0"]
CMD ["/model"]
