FROM python:3.11-slim AS build
RUN python -m venv /opt/lorewright
WORKDIR /source
COPY requirements.txt requirements-dev.txt ./
RUN /opt/lorewright/bin/pip install --no-cache-dir -c requirements-dev.txt -r requirements.txt \
    "psycopg[binary]" huggingface-hub onnxruntime tokenizers
COPY . .
RUN /opt/lorewright/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home lorewright && install -d -o lorewright -m 700 /data
COPY --from=build /opt/lorewright /opt/lorewright
ENV PATH=/opt/lorewright/bin:$PATH LOREWRIGHT_DATA_DIR=/data HF_HOME=/data/models
USER lorewright
VOLUME /data
EXPOSE 8484 5555
ENTRYPOINT ["lorewright"]
CMD ["up", "--host", "0.0.0.0"]
