# hilum on a CPU. From the repository's root:
#   docker build --file deploy/Dockerfile --tag hilum:cpu .
FROM python:3.11-slim-bookworm

RUN --mount=type=bind,target=/src \
    pip install --no-cache-dir --constraint /src/constraints.txt "/src[flower,postgresql]"
RUN useradd --uid 10001 --user-group --home-dir /var/lib/hilum --shell /usr/sbin/nologin hilum \
    && install --directory --owner hilum --group hilum --mode 700 /var/lib/hilum

USER 10001:10001
WORKDIR /var/lib/hilum
ENTRYPOINT ["hilum"]
CMD ["serve", "--config", "/etc/hilum/hilum.toml"]
