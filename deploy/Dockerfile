# hilum on a CPU. From the repository's root:
#   docker build --file deploy/Dockerfile --tag hilum:cpu .

# This image has the C++ compiler that pyjpegls needs.
FROM python:3.14-trixie AS build
RUN --mount=type=bind,target=/src \
    python -m venv /opt/hilum \
    && /opt/hilum/bin/pip install --no-cache-dir --constraint /src/constraints.txt "/src[flower,postgresql]"

FROM python:3.14-slim-trixie
COPY --from=build /opt/hilum /opt/hilum
ENV PATH=/opt/hilum/bin:$PATH
RUN useradd --uid 10001 --user-group --home-dir /var/lib/hilum --shell /usr/sbin/nologin hilum \
    && install --directory --owner hilum --group hilum --mode 700 /var/lib/hilum

USER 10001:10001
WORKDIR /var/lib/hilum
ENTRYPOINT ["hilum"]
CMD ["serve", "--config", "/etc/hilum/hilum.toml"]
