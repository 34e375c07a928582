# `zapbox serve` under Compose. container.md has the steps.
name: zapbox

services:
  zapbox:
    image: zapbox
    build:
      context: ..
      dockerfile: Containerfile
    command: [serve, --token-file, /run/secrets/telegram-token]
    # Whoever owns the projects and the token's file.
    user: "${ZAPBOX_USER:-1000:1000}"
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    secrets: [telegram-token]
    volumes:
      - ${ZAPBOX_PROJECTS:-~/projects}:/projects
      - state:/state
      # Agents' logins, the git identity, SSH keys and zapbox's configuration.
      - home:/home/zapbox

secrets:
  telegram-token:
    # Keep it out of the projects, where sessions could read it.
    file: ${ZAPBOX_TOKEN_FILE:-~/.config/zapbox/telegram-token}

volumes:
  state:
  home:
