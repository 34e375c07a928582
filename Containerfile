# zapbox with Codex, Claude Code and their ACP adapters. docs/container.md explains its use.
#
#   docker build -f Containerfile -t zapbox .

# Both must be Debian or Ubuntu, and Node's no older than Rust's, whose C library zapbox links to.
ARG RUST_IMAGE=rust:1.95-slim-bookworm
ARG NODE_IMAGE=node:24-bookworm-slim

FROM ${RUST_IMAGE} AS build
ARG CARGO_PROFILE=release
WORKDIR /src
COPY . .
# A mirror's settings may hold a password, so they come as optional secrets, which no layer keeps.
RUN --mount=type=secret,id=cargo,target=/.cargo/config.toml \
    cargo build --locked --workspace --bin zapbox --profile "$CARGO_PROFILE" \
    && cp "target/$(echo "$CARGO_PROFILE" | sed 's/^dev$/debug/')/zapbox" /zapbox

FROM ${NODE_IMAGE}

# Node's own user goes, since ssh would look for uid 1000's keys in that user's home.
# libnss-unknown gives every other uid a passwd entry, without which ssh does not start.
# A mounted project often has another owner, and a container has no second user for git to fear.
RUN if grep -q '^node:' /etc/passwd; then userdel --remove node; fi \
    && useradd --uid 1000 --user-group --no-create-home --home-dir /home/zapbox --shell /bin/bash zapbox \
    && install -d -m 1777 /home/zapbox /state /project /projects \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates curl git libnss-unknown openssh-client procps ripgrep \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
    && git config --system safe.directory '*'

# The versions that the tests drive: .ci/check-image compares them with .ci/install-agents.
ARG AGENTS="@openai/codex@0.177.3 @anthropic-ai/claude-code@2.1.358 \
    @agentclientprotocol/codex-acp@2.13.0 @agentclientprotocol/claude-agent-acp@0.101.0"
# The one install script that runs puts Claude Code's own binary in place.
RUN --mount=type=secret,id=npmrc,target=/root/.npmrc \
    npm install --global --prefix /usr/local --ignore-scripts --no-audit --no-fund $AGENTS \
    && node /usr/local/lib/node_modules/@anthropic-ai/claude-code/install.cjs \
    && rm -rf /root/.npm

COPY --from=build /zapbox /usr/local/bin/zapbox

ARG REVISION=unknown
LABEL org.opencontainers.image.title="zapbox" \
    org.opencontainers.image.description="A sandboxing supervisor for coding agents, with Codex and Claude Code" \
    org.opencontainers.image.version="0.1.0" \
    org.opencontainers.image.revision="${REVISION}" \
    org.opencontainers.image.licenses="Apache-2.0 AND LicenseRef-Claude-Code"

ENV HOME=/home/zapbox XDG_STATE_HOME=/state SHELL=/bin/bash LANG=C.UTF-8 DISABLE_AUTOUPDATER=1
# A number, so that Kubernetes can verify runAsNonRoot.
USER 1000:1000
WORKDIR /project
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s CMD ["zapbox", "health"]
# As pid 1, zapbox is its own init.
ENTRYPOINT ["zapbox"]
CMD ["--help"]
