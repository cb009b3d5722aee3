FROM python:3.11.14-slim-bookworm

RUN useradd --uid 10001 --create-home --home-dir /data callproof

COPY . /src
RUN pip install --no-cache-dir -c /src/constraints.txt "/src[server]"

USER 10001
WORKDIR /data
ENV PYTHONUNBUFFERED=1
ENTRYPOINT ["callproof"]
CMD ["--help"]
