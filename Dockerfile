# Serves the tagger that is mounted at /model. docs/deploying.md has the commands.
FROM python:3.11-slim
COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY modeling /source/modeling
COPY model_cards /source/model_cards
COPY recipes /source/recipes
# Another index may have a build of torch without CUDA, which is much smaller.
ARG PIP_EXTRA_INDEX_URL
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[serve,onnx]' && useradd --create-home tagger
USER tagger
EXPOSE 8000
HEALTHCHECK --start-period=2m CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["localcrf", "serve", "--host", "0.0.0.0"]
CMD ["/model"]
