# From the top of the repository: docker build --file scripts/Dockerfile --tag baton .

FROM rust:1.95-slim-trixie AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

# `--build-context binary=FOLDER` takes FOLDER/baton in place of this stage, and skips the build.
FROM scratch AS binary
COPY --from=build /source/target/release/baton /baton

FROM debian:trixie-slim
# Baton needs only Bash and the certificates. The rest is what models reach for in commands.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates curl file git jq openssh-client patch procps python3 python3-venv ripgrep tzdata unzip \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home --shell /bin/bash baton
COPY --from=binary /baton /usr/local/bin/baton

# A number, which Kubernetes needs for runAsNonRoot. HOME is set so that it holds under `--user` too.
USER 1000:1000
ENV HOME=/home/baton LANG=C.UTF-8
WORKDIR /home/baton
VOLUME /home/baton
ENTRYPOINT ["baton"]
CMD ["gateway"]
